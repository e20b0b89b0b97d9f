"""Putting the stand-ins in place, for this process and those that it starts."""

from __future__ import annotations

import ctypes
import importlib.util
import os
import site
import sys
from pathlib import Path

import torch

from ._catalogue import COMPILED, PACKAGES
from ._finder import StandInFinder, compiled_module
from .cuda import choose_device_type, redirect, skip_builds

_PATH = Path(__file__).with_name("path")
_WATCHED = "XSPARSE_STAND_INS"  # Read by path/workers/sitecustomize.py.


def install() -> None:
    """Let a program that was written for CUDA run unedited. Call it before the program's imports.

    Where PyTorch has no CUDA device, ``cuda`` comes to mean the Intel GPU if PyTorch has one, and
    else the CPU. spconv and the operator packages import under their own names. One line on
    standard error says which device was chosen.

    It holds for this thread, for later threads, and for the Python processes that this one starts,
    by way of ``PYTHONPATH``. It cannot be undone, and calling it again does nothing.

    Raises
    ------
    RuntimeError
        If the real spconv has been imported already.

    Examples
    --------
    >>> install()  # doctest: +SKIP
    >>> torch.ones(2).cuda().device  # doctest: +SKIP
    device(type='cpu')
    """
    if any(isinstance(finder, StandInFinder) for finder in sys.meta_path):
        return
    _check_spconv_is_ours("install")
    if os.environ.get("XSPARSE_DEVICE", "").startswith("xpu"):
        _load_tbb()
    device_type = choose_device_type()
    sys.meta_path.insert(0, StandInFinder(device_type))
    if device_type != "cuda":
        redirect(device_type)
        if builder := sys.modules.get("torch.utils.cpp_extension"):
            skip_builds(builder, compiled_module)
    if _WATCHED not in os.environ:
        print(f"xsparse: {_describe(device_type)}", file=sys.stderr)
    os.environ[_WATCHED] = " ".join([*PACKAGES, *COMPILED])
    _export(_PATH / "workers")


def _load_tbb() -> None:
    """Load the TBB that pip installed for the SYCL CPU device, before Open3D loads its older one.

    A process keeps the first library of a name. Opening the device instead would not survive the
    fork of a data loader.
    """
    for prefix in (sys.prefix, site.getuserbase()):
        if (library := Path(prefix, "lib", "libtbb.so.12")).exists():
            ctypes.CDLL(str(library))
            return


def _describe(device_type: str) -> str:
    if device_type == "cuda":
        return "PyTorch has a CUDA device, so cuda is left alone"
    if device_type == "xpu":
        return f"cuda means the Intel GPU, {torch.xpu.get_device_name()}"
    return f"cuda means the CPU, with kernels on {os.environ.get('XSPARSE_DEVICE') or 'cpu'}"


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
    _check_spconv_is_ours("install_as_spconv")
    _put_first(_PATH / "shadowing")
    if "cumm" not in sys.modules and importlib.util.find_spec("cumm") is None:
        _put_first(_PATH / "fallback")
    # At once, since a script may put other folders in front.
    importlib.import_module("spconv")


def _check_spconv_is_ours(caller: str) -> None:
    found = sys.modules.get("spconv")
    if found is not None and not getattr(found, "is_xsparse", False):
        raise RuntimeError(
            f"spconv is already imported, from {getattr(found, '__file__', None)}; call "
            f"{caller}() before anything imports it, or run python -m xsparse.torch SCRIPT"
        )


def _put_first(folder: Path) -> None:
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
    _export(folder)


def _export(folder: Path) -> None:
    """Put a folder first on the path of the processes that this one starts."""
    name, inherited = str(folder), os.environ.get("PYTHONPATH")
    others = [entry for entry in inherited.split(os.pathsep) if entry != name] if inherited else []
    os.environ["PYTHONPATH"] = os.pathsep.join([name, *others])
