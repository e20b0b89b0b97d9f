"""The calls of the everyday sweep, as expressions, and the operands that they name.

Elementwise functions and reductions are taken from the namespace, so a new one is timed unasked.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse

import array_api

from .workload import PeerObject

_SCIPY_NAMES = {"asin": "arcsin", "asinh": "arcsinh", "atan": "arctan", "atanh": "arctanh"}
_SCIPY_NAMES |= {"round": "rint"}
_REDUCTIONS = "sum prod max min mean var std any all argmax argmin count_nonzero"


class Call(NamedTuple):
    """An expression on our arrays, and the peer's if it is spelt differently."""

    ours: str
    peer: str | None = None


def sparse_operands(format: str, dtype: str, size: int) -> dict[str, PeerObject]:
    """Square matrices with about 17 entries a row, in skewed rows, and what goes with them."""
    rng = np.random.default_rng(0)

    def matrix() -> PeerObject:
        weights = rng.pareto(2, size) + 1
        rows = rng.choice(size, 17 * size, p=weights / weights.sum())
        entries = _numbers(rng, rows.size, dtype), (rows, rng.integers(0, size, rows.size))
        summed = scipy.sparse.csr_array(entries, (size, size))
        parts = summed.data, summed.indices.astype(np.int32), summed.indptr.astype(np.int32)
        return scipy.sparse.csr_array(parts, summed.shape).asformat(format)

    return {
        "A": matrix(),
        "B": matrix(),
        "v": _numbers(rng, size, dtype),
        "M": _numbers(rng, (size, 12), dtype),
        "W": _numbers(rng, (12, size), dtype),
        "few": rng.integers(0, size, 40),
        "some": np.sort(rng.choice(size, size // 10, replace=False)),
        "shuffled": rng.permutation(size)[: size // 10],
        "mask": rng.random(size) < 0.5,
        "n": size,
    }


def dense_operands(dtype: str, size: int) -> dict[str, PeerObject]:
    """Square matrices, a row of them, and the same number of elements in a line."""
    rng = np.random.default_rng(0)
    return {
        "x": _numbers(rng, (size, size), dtype),
        "y": _numbers(rng, (size, size), dtype),
        "row": _numbers(rng, size, dtype),
        "line": _numbers(rng, size * size, dtype),
        "mask": rng.random((size, size)) < 0.5,
        "index": rng.integers(0, size, size),
    }


def sparse_calls() -> Iterator[Call]:
    """Every function and form of indexing that SciPy's sparse arrays also have."""
    for name, operands in _elementwise():
        method = _SCIPY_NAMES.get(name, name)
        if hasattr(scipy.sparse.csr_array, method):
            given = ("A", "B")[:operands]
            peer = f"A.{method}({given[-1] * (operands > 1)})"
            yield Call(
                f"xp.{name}({', '.join(given)})", peer + ".copy()" * (name in ("real", "imag"))
            )
    for name in _REDUCTIONS.split():
        if hasattr(scipy.sparse.csr_array, name):
            for axis in (None, 0, 1):
                yield Call(f"xp.{name}(A, axis={axis})", f"A.{name}(axis={axis})")
    alike = """
        A + B; A - B; A * 2; A / 2; -A; abs(A); A ** 2; A > 3; A != B; A + A.T
        A * v; A * v[:, None]; A / v[:, None]
        A @ v; v @ A; A.T @ v; A @ M; W @ A; A.T @ M; A[:n // 50, :] @ B
        A[5, 7]; A[5, :]; A[:, 7]; A[few, few]; A[few[:, None], few]; A[some[:, None], some]
        A[5:50, :]; A[:n // 2, :]; A[::2, :]; A[:, 10:n // 3]; A[10:n // 3, 10:n // 3]; A[:, ::3]
        A[some, :]; A[shuffled, :]; A[mask, :]; A[:, some]; A[:, shuffled]; A[:, mask]
    """
    yield from _expressions(alike)
    yield from map(Call._make, _DIFFERENT)


_DIFFERENT = [
    ("xp.concat([A, B])", "sp.vstack([A, B], format=A.format)"),
    ("xp.concat([A, B], axis=1)", "sp.hstack([A, B], format=A.format)"),
    ("xp.linalg.diagonal(A)", "A.diagonal()"),
    ("xp.linalg.trace(A)", "A.trace()"),
    ("xp.linalg.vector_norm(A)", "sp.linalg.norm(A)"),
    ("xp.tril(A)", "sp.tril(A, format=A.format)"),
    ("xp.triu(A, k=1)", "sp.triu(A, k=1, format=A.format)"),
    ("xp.nonzero(A)", "A.nonzero()"),
    ("xp.reshape(A, (2 * n, -1))", "A.reshape((2 * n, -1)).asformat(A.format)"),
    ("xp.astype(A, xp.complex64)", "A.astype(xp.complex64)"),
    ("xp.asarray(A, copy=True)", "A.copy()"),
    ("xp.asarray(foreign, device=A.device)", "A.copy()"),
    ("xp.to_coo(A)", "A.tocoo()"),
    ("xp.to_csr(A)", "A.tocsr()"),
]


def dense_calls() -> Iterator[Call]:
    """The elementwise functions, the reductions, and the commonest of the rest."""
    for name, operands in _elementwise():
        yield Call(f"xp.{name}({', '.join(('x', 'y')[:operands])})")
    for name in _REDUCTIONS.split():
        yield from (Call(f"xp.{name}(x, axis={axis})") for axis in (None, 0, 1))
    yield from _expressions("""
        x * 2; x > 3; x + row; x - row[:, None]; x + y.T; xp.where(mask, x, y); xp.clip(x, 2, 5)
        xp.astype(x, xp.complex64); xp.asarray(x, copy=True); xp.concat([x, y])
        xp.stack([x, y], axis=2)
        xp.cumulative_sum(line); xp.cumulative_sum(x, axis=0); xp.vecdot(x, y); line @ line; x @ row
        xp.sort(line); xp.sort(x, axis=1); xp.argsort(line, stable=True); xp.unique_counts(line)
        x[mask]; x[index, :]; x[:, index]; xp.nonzero(mask); xp.tril(x); xp.roll(x, 5, axis=1)
    """)


def _expressions(text: str) -> Iterator[Call]:
    return (Call(each.strip()) for each in text.strip().replace("\n", ";").split(";"))


def _elementwise() -> Iterator[tuple[str, int]]:
    for name in array_api.__all__:
        function = getattr(array_api, name)
        if "._elementwise" in getattr(function, "__module__", "") and name not in ("where", "clip"):
            yield name, len(inspect.signature(function).parameters)


def _numbers(rng: np.random.Generator, shape: int | tuple[int, ...], dtype: str) -> PeerObject:
    numbers = rng.uniform(1, 9, shape)
    return (numbers * (1 + 1j) if np.dtype(dtype).kind == "c" else numbers).astype(dtype)
