"""Calls that between them make each kind of generated kernel, on arrays of a few work-groups."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

import xsparse as xs
from benchmarks.array_programs import PROGRAMS
from xsparse.codegen import functions

_Call = Callable[..., object]
_LINE, _ROWS, _COLUMNS = (1280,), (6, 512), (80, 32)
_BITWISE = ("bitwise", "logical")
_REDUCTIONS = "sum", "mean", "var", "max", "argmin", "any", "count_nonzero"
# The benchmark's extents, cut down to what a simulator runs in a second.
_SMALLER = {4_000_000: 1280, 4000: 6, 1000: 512, 2000: 48, 50_000: 48, 100_000: 80, 40: 32}


class Sample(NamedTuple):
    """A call, and the most cache lines that a sub-group's load in it should touch on average."""

    name: str
    dtype: str
    call: _Call
    shapes: tuple[tuple[int, ...] | range, ...]
    most_lines: float

    def inputs(self) -> list[xs.Array]:
        """Draw numbers from 1 to 4, or for a range as many indices below its stop."""
        rng = np.random.default_rng(0)

        def drawn(shape: tuple[int, ...] | range) -> xs.Array:
            if isinstance(shape, range):
                return xs.asarray(rng.integers(shape.stop, size=len(shape), dtype=np.int32))
            real, imaginary = rng.uniform(1, 4, (2, *shape))
            values = real + 1j * imaginary if "complex" in self.dtype else real
            return xs.asarray(values.astype(self.dtype))

        return [drawn(shape) for shape in self.shapes]


def _sample(
    name: str, dtype: str, call: _Call, *shapes: tuple[int, ...] | range, spread: int = 1
) -> Sample:
    """Allow the lines of 16 items that are `spread` apart, and one more if they are not aligned."""
    lines = min(np.dtype(dtype).itemsize * spread / 4, 16) + 1
    return Sample(f"{name}, {dtype}", dtype, call, shapes, lines)


def _elementwise() -> Iterator[Sample]:
    for name in sorted(functions.NAMES):
        if (function := getattr(xs, name, None)) is None or name == "clip":
            continue
        shapes = [_LINE] * len(inspect.signature(function).parameters)
        for dtype in ("float32", "complex64", "int32"):
            try:
                function(*[xs.ones(1, dtype=getattr(xs, dtype), device="cpu") for _ in shapes])
            except TypeError:  # The standard does not define it for this dtype.
                continue
            if dtype != "int32" or name.startswith(_BITWISE) or name in ("pow", "remainder"):
                yield _sample(name, dtype, function, *shapes)


def _reductions() -> Iterator[Sample]:
    for name in _REDUCTIONS:
        for axis, shape in ((None, (6000,)), (0, _COLUMNS), (1, _ROWS)):
            call = functools.partial(getattr(xs, name), axis=axis)
            yield _sample(f"{name} over axis {axis}", "float32", call, shape)
    for dtype in ("float16", "float64", "complex64", "int8", "int64"):
        yield _sample("sum", dtype, xs.sum, (6000,))
        yield _sample("a row added", dtype, xs.add, _ROWS, _ROWS[1:])


def _shifted(x: xs.Array) -> None:
    x[1:] += x[:-1]


def _movements() -> Iterator[Sample]:
    calls: dict[str, _Call] = {
        "flipped": lambda x: xs.flip(x) * 2,
        "roll": lambda x: xs.roll(x, 3, axis=1),
        "concat": lambda x: xs.concat([x, x], axis=1),
        "tile": lambda x: xs.tile(x, (2, 1)),
        "tril": xs.tril,
        "where": lambda x: xs.where(x > 2, x, 0.0),
        "clip": lambda x: xs.clip(x, 2.0, 3.0),
        "to int64": lambda x: xs.astype(x, xs.int64),
        "overlapping sum in place": _shifted,
        "vecdot": lambda x: xs.vecdot(x, x),
    }
    for name, call in calls.items():
        yield _sample(name, "float32", call, _ROWS)
    yield _sample("every other item", "float32", lambda x: x[::2] + 1, _LINE, spread=2)


def _smaller(shape: tuple[int, ...] | range) -> tuple[int, ...] | range:
    if isinstance(shape, range):
        return range(_SMALLER[shape.stop])
    return tuple(_SMALLER.get(extent, extent) for extent in shape)


def _programs() -> Iterator[Sample]:
    for name, (program, *shapes) in PROGRAMS.items():
        fused, label = xs.fuse(functools.partial(program, xs)), f"fused {name.split(', ')[0]}"
        spread = (
            3 if shapes[0][-1] == 3 else 1
        )  # Points are stored with their coordinates together.
        yield _sample(label, "float32", fused, *map(_smaller, shapes), spread=spread)

    def step(x: xs.Array) -> xs.Array:
        band = xs.to_csr(xs.asarray(sum(np.eye(x.size, k=k, dtype="f4") for k in (-1, 0, 1))))
        return xs.fuse(lambda: xs.vecdot(x, band @ x + x))()

    yield _sample("fused CSR product", "float32", step, (300,), spread=3)


def samples() -> list[Sample]:
    """List the corpus."""
    return [*_elementwise(), *_reductions(), *_movements(), *_programs()]
