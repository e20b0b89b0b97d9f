"""Floating products that overflow or underflow only if the exact product does.

NumPy multiplies first. If the processor's flags show that a partial product left the range, the
work is done again on mantissas in 64 bits, with the exponents added up apart.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from array_api.extend import DType

from ._memory import Buffer

_MAX_MANTISSAS = 512  # A product of so many can neither overflow nor underflow.
_BLOCK_FACTORS = 16  # A product of so many factors seldom overflows or underflows.


def product(x: Buffer, axis: tuple[int, ...], dtype: DType, out: None, keepdims: bool) -> Buffer:
    """Do ``numpy.multiply.reduce``, with its positional arguments."""
    result, is_exact = _watched(np.multiply.reduce, x, axis, dtype, out, keepdims)
    if is_exact or _is_monotonic(x):
        return result
    rows = np.moveaxis(x, axis, range(len(axis))).reshape(-1, result.size)
    whole = len(rows) - len(rows) % _BLOCK_FACTORS
    blocks = rows[:whole].reshape(_BLOCK_FACTORS, -1, result.size)
    fewer, is_exact = _watched(np.multiply.reduce, blocks, 0, _wide(dtype))
    rows = np.concat([fewer, rows[whole:]]) if is_exact else rows
    parts = _multiply_pieces(*_frexp(rows), np.array([0, len(rows)]))
    return _ldexp(*parts).astype(dtype).reshape(result.shape)


def running(x: Buffer, axis: int, dtype: DType, include_initial: bool) -> Buffer:
    """Do ``numpy.cumulative_prod``."""
    out, is_exact = _watched(
        lambda: np.cumulative_prod(x, axis=axis, dtype=dtype, include_initial=include_initial)
    )
    if not is_exact and not _is_monotonic(x):
        parts = _accumulate(*_frexp(np.moveaxis(x, axis, 0)))
        np.moveaxis(out, axis, 0)[int(include_initial) :] = _ldexp(*parts)
    return out


def of_segments(
    rows: Buffer, offsets: Buffer, mantissas: Buffer | None = None, exponents: Buffer | None = None
) -> Buffer:
    """Do the operation `multiply_segments`."""
    result, is_exact = _watched(_fold, np.multiply, rows, offsets)
    if is_exact and mantissas is None:
        return result
    partial, total = _frexp(result) if is_exact else _multiply_pieces(*_frexp(rows), offsets)
    if mantissas is not None and exponents is not None:
        initial, excess = _frexp(mantissas[:, None])
        partial, total = partial * initial, total + (excess + exponents[:, None])
    return _ldexp(partial, total).astype(rows.dtype, copy=False)


def by_index(column: Buffer, index: Buffer, size: int) -> Buffer:
    """Multiply each number into place ``index[i]`` of a table of ones."""
    table = np.ones(size, _wide(column.dtype))
    if not _watched(np.multiply.at, table, index, column.astype(table.dtype, copy=False))[1]:
        offsets = np.cumulative_sum(np.bincount(index, minlength=size), include_initial=True)
        table = of_segments(column[index.argsort(stable=True), None], offsets)[:, 0]
    return table.astype(column.dtype, copy=False)


def _watched(multiply: Callable[..., Buffer | None], *arguments: object) -> tuple[Buffer, bool]:
    """Return a function's result, and whether nothing overflowed or underflowed in it."""
    flags: list[object] = []
    with np.errstate(over="call", under="call", call=lambda *flag: flags.append(flag)):
        return np.asarray(multiply(*arguments)), not flags


def _is_monotonic(x: Buffer) -> bool:
    """Tell whether partial products only grow or only shrink, and so never come back."""
    return x.dtype.kind != "c" and bool((least := x.min()) >= 1 or (least >= 0 and x.max() <= 1))


def _wide(dtype: DType) -> DType:
    return np.promote_types(dtype, np.float64)


def _frexp(x: Buffer) -> tuple[Buffer, Buffer]:
    x = x.astype(_wide(x.dtype), copy=False)
    if x.dtype.kind == "f":
        mantissas, exponents = np.frexp(x)
        return mantissas, exponents.astype(np.int64)
    exponents = _frexp(np.maximum(abs(x.real), abs(x.imag)))[1]
    return _ldexp(x, -exponents), exponents


def _ldexp(mantissas: Buffer, exponents: Buffer) -> Buffer:
    out, narrow = np.empty_like(mantissas), exponents.clip(-(2**15), 2**15).astype(np.int32)
    np.ldexp(mantissas.real, narrow, out=out.real)
    if out.dtype.kind == "c":
        np.ldexp(mantissas.imag, narrow, out=out.imag)
    return out


def _fold(ufunc: np.ufunc, rows: Buffer, offsets: Buffer) -> Buffer:
    out = np.full((len(offsets) - 1, rows.shape[1]), ufunc.identity, rows.dtype)
    (occupied,) = (offsets[1:] != offsets[:-1]).nonzero()
    out[occupied] = ufunc.reduceat(rows, offsets[occupied])
    return out


def _multiply_pieces(
    mantissas: Buffer, exponents: Buffer, offsets: Buffer
) -> tuple[Buffer, Buffer]:
    """Return the mantissas and exponents of the segments' products."""
    if np.diff(offsets).max(initial=0) <= _MAX_MANTISSAS:
        partial, excess = _frexp(_fold(np.multiply, mantissas, offsets))
        return partial, _fold(np.add, exponents, offsets) + excess
    cuts = np.union1d(offsets, np.arange(0, len(mantissas), _MAX_MANTISSAS))
    parts = _multiply_pieces(mantissas, exponents, cuts)
    return _multiply_pieces(*parts, cuts.searchsorted(offsets))


def _accumulate(mantissas: Buffer, exponents: Buffer) -> tuple[Buffer, Buffer]:
    """Return the mantissas and exponents of the running products along the first axis."""
    partial, totals = np.empty_like(mantissas), exponents.cumsum(axis=0)
    carried, shift = mantissas.dtype.type(1), np.zeros((), np.int64)
    for start in range(0, len(mantissas), _MAX_MANTISSAS):
        piece = slice(start, start + _MAX_MANTISSAS)
        partial[piece] = np.multiply.accumulate(mantissas[piece]) * carried
        totals[piece] += shift
        carried, excess = _frexp(partial[piece][-1:])
        shift = shift + excess
    return partial, totals
