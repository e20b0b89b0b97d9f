"""Every operation that a backend may override, a module for each family.

An operation is declared once, with its signature, its contract and its composed form. The
primitives are public. The optional operations, and the plain functions beside them, may change in
any release.
"""

from __future__ import annotations

import importlib
import pkgutil

from array_api.backend import OPERATIONS, Operation

__all__ = ["registry"]


def registry() -> dict[str, Operation[..., object]]:
    """List the operations.

    Returns
    -------
    dict
        Each `array_api.backend.Operation` by its name, family by family.

    Examples
    --------
    >>> from xsparse.ops import registry
    >>> registry()["gather"].family, registry()["gather"].is_required
    ('gathering', True)
    """
    for family in pkgutil.iter_modules(__path__, f"{__name__}."):
        importlib.import_module(family.name)
    return dict(sorted(OPERATIONS.items(), key=lambda item: item[1].family))
