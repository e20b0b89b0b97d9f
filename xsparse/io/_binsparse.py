"""Binsparse: a JSON descriptor, and an array laid out as dense and sparse levels."""

from __future__ import annotations

import json
import math

import numpy as np

import array_api as xp
from array_api import Array

from ..sparse import CooArray, CsrArray, SparseArray, coo, to_coo, to_csr
from ._compression import check_expansion
from ._container import Container
from ._duplicates import from_entries
from ._indices import expand_pointers, index_vector
from ._symmetry import SYMMETRIES, mirror
from ._types import DType, Indices, Values

# A level's kind, and how many axes it spans.
_Levels = tuple[tuple[str, int], ...]

_DENSE, _SPARSE = ("dense", 1), ("sparse", 1)
_BY_ROWS: dict[str, _Levels] = {
    "DVEC": (_DENSE,),
    "DMATR": (("dense", 2),),
    "DMAT": (("dense", 2),),
    "CVEC": (_SPARSE,),
    "CSR": (_DENSE, _SPARSE),
    "DCSR": (_SPARSE, _SPARSE),
    "COOR": (("sparse", 2),),
    "COO": (("sparse", 2),),
}
_BY_COLUMNS = {"DMATC": "DMATR", "CSC": "CSR", "DCSC": "DCSR", "COOC": "COOR"}


def to_array(container: Container, dtype: DType | None) -> Array:
    """Read dense levels as a dense array, compressed rows as CSR, and anything else as COO."""
    descriptor = container.descriptor
    levels, order = _parse_layout(descriptor)
    shape = tuple(descriptor["shape"])
    count = descriptor["number_of_stored_values"]
    values = container.array("values")
    if container.is_iso("values") and values.size == 1:
        check_expansion(count * values.itemsize // 8, container.file_size)
        values = np.full(count, values[0])
    if values.size != count:
        raise ValueError(f"the descriptor promises {count:,} values; there are {values.size:,}")
    stored = tuple(shape[axis] for axis in order)
    kinds = [kind for kind, _ in levels]
    if "sparse" not in kinds:
        if "structure" in descriptor or count != math.prod(shape):
            raise ValueError(f"a dense {shape} needs {math.prod(shape):,} values, no structure")
        return xp.asarray(values.reshape(stored).transpose(np.argsort(order)))
    while levels[-1][0] == "dense":
        levels = levels[:-1]
    indices = _coordinates(container, levels, stored)
    fill = container.array("fill_value") if descriptor.get("fill") else np.zeros(1, int)
    block = stored[len(indices) :]
    if count != indices.shape[1] * math.prod(block) or fill.size != 1:
        raise ValueError(
            f"it has {indices.shape[1]:,} coordinates, {count:,} values and {fill.size} fill values"
        )
    values = values.reshape(indices.shape[1], *block)
    x = from_entries(indices, values, stored, dtype=dtype, base=0, fill=fill.item())
    if order != sorted(order) or "structure" in descriptor:
        x = _rearranged(to_coo(x, x.ndim), order, descriptor.get("structure"))
    is_csr = kinds[-1] == "sparse" and levels[-1] == _SPARSE and kinds.count("sparse") == 1
    return to_csr(x) if is_csr and x.ndim in (2, 3) and order == sorted(order) else x


def from_array(x: Array) -> tuple[dict[str, object], dict[str, Values]]:
    """Return the descriptor and the arrays: a predefined format if one fits, else a custom one."""
    if x.dtype == np.float16 or (isinstance(x, CooArray) and x.sparse_dim == 0):
        raise ValueError("Binsparse has neither float16 nor COO without sparse axes; write .npz")
    arrays = {"values": xp.to_numpy(x._values if isinstance(x, SparseArray) else x).ravel()}
    levels: _Levels = (("dense", x.ndim),)
    if isinstance(x, CooArray):
        levels = (("sparse", x.sparse_dim), ("dense", x.ndim - x.sparse_dim))
        arrays |= {f"indices_{axis}": index for axis, index in enumerate(xp.to_numpy(x.indices))}
    elif isinstance(x, CsrArray):
        levels = (("dense", x.ndim - 1), _SPARSE)
        arrays[f"pointers_to_{x.ndim - 1}"] = xp.to_numpy(x.indptr)
        arrays[f"indices_{x.ndim - 1}"] = xp.to_numpy(x.indices)
    descriptor = {
        "version": "0.1.0",
        "shape": x.shape,
        "number_of_stored_values": arrays["values"].size,
        **_describe(tuple(level for level in levels if level[1])),
    }
    if isinstance(x, SparseArray) and x.fill_value != 0:
        descriptor["fill"], arrays["fill_value"] = True, np.array([x.fill_value])
    return descriptor, arrays


def _describe(levels: _Levels) -> dict[str, object]:
    if name := next((name for name, known in _BY_ROWS.items() if known == levels), None):
        return {"format": name}
    level: dict[str, object] = {"level_desc": "element"}
    for kind, rank in reversed(levels):
        level = {"level_desc": kind, "rank": rank, "level": level}
    return {"format": "custom", "custom": {"level": level}}


def _parse_layout(descriptor: dict[str, object]) -> tuple[_Levels, list[int]]:
    """Check the descriptor, and return the levels and the array's axis that each stored one is."""
    version, name, shape = (descriptor.get(key) for key in ("version", "format", "shape"))
    if str(version).split(".")[0] != "0":
        raise ValueError(f"it has Binsparse version {version!r}, and this release reads 0.x")
    sizes = [descriptor.get("number_of_stored_values"), *(shape if type(shape) is list else [None])]
    if not all(type(size) is int and size >= 0 for size in sizes):
        raise ValueError("the descriptor needs sizes in shape and number_of_stored_values")
    order = list(range(len(sizes) - 1))
    if "custom" in descriptor:
        levels, given = _parse_custom(descriptor["custom"], order)
    elif str(name) in _BY_ROWS | _BY_COLUMNS:
        levels = _BY_ROWS[_BY_COLUMNS.get(str(name), str(name))]
        given = order[::-1] if name in _BY_COLUMNS else order
    else:
        known = ", ".join([*_BY_ROWS, *_BY_COLUMNS])
        raise ValueError(f"its format is {name!r}; expected one of {known}, or custom")
    if sum(rank for _, rank in levels) != len(order):
        raise ValueError(f"the levels of the format {name} do not span the shape {shape}")
    if type(given) is not list or sorted(map(repr, given)) != sorted(map(repr, order)):
        raise ValueError(f"transpose is {given}; expected a permutation of {order}")
    return levels, given


def _parse_custom(custom: object, order: list[int]) -> tuple[_Levels, object]:
    levels: list[tuple[str, int]] = []
    level = custom
    while isinstance(level, dict) and isinstance(level := level.get("level"), dict):
        kind, rank = level.get("level_desc"), level.get("rank")
        if kind == "element" and isinstance(custom, dict):
            return tuple(levels), custom.get("transpose", order)
        if kind not in ("dense", "sparse") or type(rank) is not int or rank < 1:
            break
        levels.append((kind, rank))
    raise ValueError(f"a custom level is {json.dumps(level)[:80]}; expected dense, sparse, element")


def _coordinates(container: Container, levels: _Levels, shape: tuple[int, ...]) -> Indices:
    """Walk from the last level up to the root, so that no dense level is ever spelled out."""
    steps: list[tuple[range, Indices | None, Indices | None]] = []
    depth, positions = 0, 1
    for kind, rank in levels:
        axes = range(depth, depth + rank)
        if kind == "dense":
            steps.append((axes, None, None))
            positions *= math.prod(shape[axis] for axis in axes)
        else:
            rows = [index_vector(container.array(f"indices_{a}"), f"indices_{a}") for a in axes]
            if len({len(row) for row in rows}) > 1:
                raise ValueError(f"the indices have unequal lengths {[len(row) for row in rows]}")
            name, count = f"pointers_to_{depth}", len(rows[0])
            pointers = container.array(name) if depth else np.array([0, count])
            steps.append((axes, np.stack(rows), expand_pointers(pointers, positions, count, name)))
            positions = count
        depth += rank
    coordinates = np.empty((depth, positions), np.int64)
    places = np.arange(positions)
    for axes, indices, parents in reversed(steps if positions else []):
        if indices is None or parents is None:
            for axis in reversed(axes):
                places, coordinates[axis] = np.divmod(places, shape[axis])
        else:
            coordinates[axes.start : axes.stop], places = indices[:, places], parents[places]
    return coordinates


def _rearranged(x: CooArray, order: list[int], structure: object) -> CooArray:
    """Put the stored axes in the array's order, and add the entries that a structure implies."""
    axes = np.argsort(order)
    shape = tuple(x.shape[axis] for axis in axes)
    indices, values = xp.to_numpy(x.indices)[axes], xp.to_numpy(x._values)
    if structure is not None:
        symmetry = str(structure).removesuffix("_lower").removesuffix("_upper").replace("_", "-")
        if symmetry not in SYMMETRIES or shape != (shape[0], shape[0]):
            raise ValueError(f"the structure {structure!r} is not a symmetry of shape {shape}")
        indices, values = mirror(indices, values, symmetry, base=0)
    return coo(indices, values, shape, fill_value=x.fill_value.item())
