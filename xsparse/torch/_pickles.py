"""Lets the models and tensors that version 0.1 pickled find their classes, which have moved."""

from __future__ import annotations

import functools
import importlib
import sys
from types import ModuleType
from typing import Any

from . import _tensor
from ._indice_data import IndiceData
from ._indices import Snapshot


class _Route(tuple[object, ...]):
    def __new__(cls, *parts: object) -> Any:
        return parts


class _Partner:
    def __new__(cls, route: tuple[Any, ...], indices: Any, out_indices: Any) -> Any:
        inputs, outputs, geometry, _ = route
        return IndiceData(inputs, outputs, geometry, indices, out_indices)


def _find(module: str, name: str) -> object:
    if not name[:1].isupper():  # Tools that walk all modules must not import the stand-ins.
        raise AttributeError(name)
    return getattr(importlib.import_module(f"{__package__}.stand_ins.{module}"), name)


def _alias(old: str, new: str | None = None, **names: object) -> None:
    module = sys.modules[f"{__package__}.{old}"] = ModuleType(f"{__package__}.{old}")
    vars(module).update(names | ({"__getattr__": functools.partial(_find, new)} if new else {}))


vars(_tensor)["Partner"] = _Partner
_alias("_routes", Route=_Route, Snapshot=Snapshot)
_alias("_spconv")
_alias("_spconv.conv", "spconv.layers")
_alias("_spconv.pool", "spconv.layers")
_alias("_spconv.modules", "spconv.modules")
_alias("_spconv.core", "spconv.core", IndiceData=_Partner)
_alias("_spconv.voxels", "spconv.voxels")
_alias("_spconv.names", "spconv.names")
_alias("_spconv.tensorview", "cumm")
