"""Views, and the dense functions that take several generated kernels."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable

import numpy as np

from array_api.extend import DType

from ....codegen import strided
from ....codegen.parsing import PARSERS
from ....codegen.strided import Shape, View, row_major
from .._runtime.buffers import Buffer, address_of, layout_of, restrided, view
from .._runtime.launch import Launcher
from .._runtime.words import contiguous, converted, copied

# From so many pieces, of at most this average size, one launch with a table beats one for each.
_MIN_TABLED_PIECES = 16
_MAX_TABLED_SIZE = 2**12


def _reshape(run: Launcher, x: Buffer, shape: Shape, copy: bool | None) -> Buffer:
    if (same := strided.reshaped(layout_of(x), shape)) is not None:
        return restrided(x, same)
    if copy is False:
        raise ValueError(f"this view of shape {x.shape} cannot become {shape} without a copy")
    return view(copied(run, x), shape, x.dtype)


def _concat(run: Launcher, arrays: list[Buffer], *, axis: int) -> Buffer:
    first, total = arrays[0].shape, sum(x.shape[axis] for x in arrays)
    out = run.empty((*first[:axis], total, *first[axis + 1 :]), arrays[0].dtype)
    if len(arrays) >= _MIN_TABLED_PIECES and 0 < out.size <= len(arrays) * _MAX_TABLED_SIZE:
        _join_by_table(run, arrays, axis, out)
        return out
    strides, skip = row_major(out.shape), 0
    for x in arrays:
        if x.size:
            run.generated.write("assign", (restrided(out, View(x.shape, strides, skip)), x))
        skip += x.shape[axis] * strides[axis]
    return out


def _join_by_table(run: Launcher, arrays: list[Buffer], axis: int, out: Buffer) -> None:
    pieces = [contiguous(run, x) for x in arrays if x.size]
    addresses = [address_of(x) for x in pieces]
    word, height = math.gcd(8, out.itemsize, *addresses), math.prod(out.shape[:axis])
    starts = [*itertools.accumulate((x.nbytes // word // height for x in pieces), initial=0)]
    # A GPU's addresses have their top bit set.
    table = run.stream.table(np.array(addresses + starts, np.uint64).view(np.int64))
    tiling = run.tile(out.nbytes // word)
    run(("concat_pieces", f"u{word}"), tiling, table, len(pieces), starts[-1], out)
    run.stream.note_launch(pieces)


def _stack(run: Launcher, arrays: list[Buffer], *, axis: int) -> Buffer:
    key = (*[slice(None)] * axis, None)
    return _concat(
        run, [restrided(x, strided.subscripted(layout_of(x), key)) for x in arrays], axis=axis
    )


def _tile(run: Launcher, x: Buffer, counts: Shape) -> Buffer:
    own = layout_of(x)
    shape = tuple([n for pair in zip(counts, own.shape, strict=True) for n in pair])
    repeating = restrided(x, View(shape, tuple([n for step in own.strides for n in (0, step)])))
    return view(
        copied(run, repeating), tuple(map(math.prod, zip(counts, own.shape, strict=True))), x.dtype
    )


def _linspace(
    run: Launcher, first: complex, last: complex, count: int, *, dtype: DType, endpoint: bool
) -> Buffer:
    """Compute as NumPy does, in the device's widest float."""
    call, real = run.generated.call, np.dtype("f8" if run.stream.has_float64 else "f4")
    wide = np.promote_types(real, np.complex64) if dtype.kind == "c" else real
    places, steps = call("arange", (0, 1), (count, wide)), max(count - endpoint, 1)
    step = (last - first) / steps
    spread = call(
        "multiply", (places, step) if step else (call("divide", (places, steps)), last - first)
    )
    values = call("add", (spread, first))
    if endpoint and count > 1:
        run.generated.write("assign", (values[-1:], last))
    return converted(run, call("floor", (values,)) if dtype.kind in "iu" else values, dtype)


def _pow(run: Launcher, x: Buffer | complex, y: Buffer) -> Buffer:
    """Look at signed exponents first, which waits for the device."""
    if y.size and getattr(x, "size", 1):
        least = PARSERS["min"](y, axis=tuple(range(y.ndim)), keepdims=False)
        if least is not None and run.stream.download(run.generated.call(*least)) < 0:
            raise ValueError("Integers to negative integer powers are not allowed.")
    return run.generated.call("pow", (x, y))


FUNCTIONS: dict[str, Callable[..., Buffer | None]] = {
    "broadcast_to": lambda _, x, shape: restrided(x, strided.broadcast(layout_of(x), shape)),
    "concat": _concat,
    "linspace": _linspace,
    "permute_dims": lambda _, x, axes: restrided(x, strided.permuted(layout_of(x), axes)),
    "pow": _pow,
    "reshape": _reshape,
    "stack": _stack,
    "tile": _tile,
}
