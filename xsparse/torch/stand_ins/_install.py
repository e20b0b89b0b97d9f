"""Making ``import spconv`` give these modules."""

from __future__ import annotations

import importlib.util
import os
import sys
from pathlib import Path

_PATH = Path(__file__).with_name("path")


def install_as_spconv() -> None:
    """Make ``import spconv``, ``spconv.pytorch`` and their submodules give xsparse's.

    Under that name spconv's behaviour wins where the two differ, as for duplicate sites.
    `xsparse.torch` itself does not change. Calling it again does nothing.

    It puts a folder at the front of ``sys.path`` and ``PYTHONPATH``, so it holds for the workers
    that this process starts too. If cumm is not installed, a second folder supplies the part of
    ``cumm.tensorview`` that spconv's voxel generators need.

    Raises
    ------
    RuntimeError
        If the real spconv has been imported already.

    Examples
    --------
    >>> install_as_spconv()  # doctest: +SKIP
    >>> import spconv.pytorch as spconv  # doctest: +SKIP
    """
    found = sys.modules.get("spconv")
    if found is not None and not getattr(found, "is_xsparse", False):
        raise RuntimeError(
            f"spconv is already imported, from {getattr(found, '__file__', None)}; call "
            "install_as_spconv() before anything imports it, or run python -m xsparse.torch SCRIPT"
        )
    _put_first(_PATH / "shadowing")
    if "cumm" not in sys.modules and importlib.util.find_spec("cumm") is None:
        _put_first(_PATH / "fallback")
    # At once, since a script may put other folders in front.
    importlib.import_module("spconv")


def _put_first(folder: Path) -> None:
    name, inherited = str(folder), os.environ.get("PYTHONPATH")
    sys.path[:] = [name, *(entry for entry in sys.path if entry != name)]
    others = [entry for entry in inherited.split(os.pathsep) if entry != name] if inherited else []
    os.environ["PYTHONPATH"] = os.pathsep.join([name, *others])
