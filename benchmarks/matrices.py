"""Sparse matrices: masking, arithmetic, construction, products and reductions."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from types import ModuleType

import numpy as np
from scipy.sparse import csr_array

from array_api.extend import HostArray

from .data import Data, floats, grown, uniform_matrix
from .workload import Calls, Workload


def _each(function: Callable[..., object], *libraries: str) -> Calls:
    """The same expression in xsparse and in these libraries."""
    return {name: lambda _, *inputs: function(*inputs) for name in ("xsparse", *libraries)}


def _scipy_coo(function: Callable[..., csr_array]) -> Calls:
    return {"scipy": lambda _, a, b: function(a, b).tocoo()}


def _sum(axis: int) -> Calls:
    return {
        "xsparse": lambda xs, a: xs.sum(a, axis=axis),
        "scipy": lambda _, a: a.sum(axis=axis),
        "torch": lambda _, a: a.sum(dim=axis, keepdim=True).to_dense().ravel(),
    }


def _sorted(matrix: csr_array) -> csr_array:
    matrix.sort_indices()
    return matrix


def _scipy_build(
    scipy: ModuleType, where: HostArray, values: HostArray, shape: tuple[int, int]
) -> object:
    # By way of CSR, which is several times faster than sum_duplicates on COO.
    return scipy.csr_array((values, where), shape).tocoo(copy=False)


_ADD = _each(operator.add, "scipy", "torch", "pydata") | {
    "graphblas": lambda gb, a, b: a.ewise_add(b, gb.monoid.plus).new()
}
_MULTIPLY = _each(operator.mul, "scipy", "torch", "pydata") | {
    "graphblas": lambda gb, a, b: a.ewise_mult(b, gb.binary.times).new()
}
_COO_ADD = _each(operator.add, "torch", "pydata") | _scipy_coo(operator.add)
_COO_MULTIPLY = _each(operator.mul, "torch", "pydata") | _scipy_coo(operator.mul)
_MATMUL = _each(operator.matmul, "scipy", "torch") | {
    "onemkl": lambda mkl, a, b: mkl.dot_product_mkl(a, b)
}
_SQUARE: Calls = _each(operator.matmul, "torch") | {
    "scipy": lambda _, a, b: _sorted(a @ b),
    "onemkl": lambda mkl, a, b: mkl.dot_product_mkl(a, b, reorder_output=True),
    "graphblas": lambda gb, a, b: a.mxm(b).new(),
}
_MASK: Calls = {
    "xsparse": lambda xs, x, mask, *_: xs.sparse_mask(x, mask).values,
    "torch": lambda _, x, mask, *__: x.sparse_mask(mask).values(),
    "numpy": lambda _, x, __, rows, columns: x[rows(), columns()],
}
_BUILD: Calls = {
    "xsparse": lambda xs, *parts: xs.coo(*parts),
    "scipy": _scipy_build,
    "torch": lambda torch, *parts: torch.sparse_coo_tensor(*parts).coalesce(),
}
_TO_CSR: Calls = {
    "xsparse": lambda xs, a: xs.to_csr(a),
    "scipy": lambda _, a: a.tocsr(),
    "torch": lambda _, a: a.to_sparse_csr(),
}


def workloads(data: Data) -> Iterator[Workload]:
    """Yield the sparse matrix rows, each on uniform rows and on a power-law graph."""
    yield Workload("sparse_mask, 4096^2, 10^6 entries, COO", lambda: _masked("coo"), _MASK, 1.5)
    yield Workload("sparse_mask, 4096^2, 10^6 entries, CSR", lambda: _masked("csr"), _MASK, 1.5)

    def uniform(seed: int = 0) -> csr_array:
        return uniform_matrix(32_768, 4_000_000, seed)

    yield from _rows("32768^2, 4 million entries", uniform, lambda: uniform(1), (2.5, 2))
    yield from _rows(data.source("graph"), data.graph, lambda: grown(data.graph()), (1.5, 1.5))

    for name, make in [
        ("32768^2, 400,000 entries", lambda: uniform_matrix(32_768, 400_000)),
        (data.source("graph"), data.graph),
    ]:
        yield Workload(f"CSR times CSR, {name}", lambda m=make: (m(), m()), _SQUARE, 1.5)  # type: ignore[misc]


def _rows(
    name: str,
    first: Callable[[], csr_array],
    second: Callable[[], csr_array],
    targets: tuple[float, float],
) -> Iterator[Workload]:
    def both() -> tuple[object, object]:
        return first(), second()

    def both_coo() -> tuple[object, object]:
        return first().tocoo(), second().tocoo()

    def with_dense(*columns: int) -> Callable[[], tuple[object, object]]:
        return lambda: (first(), floats(first().shape[1], *columns))

    yield Workload(f"CSR add, {name}", both, _ADD, targets[0])
    yield Workload(f"CSR multiply, {name}", both, _MULTIPLY, targets[1])
    yield Workload(f"COO add, {name}", both_coo, _COO_ADD, 1.5)
    yield Workload(f"COO multiply, {name}", both_coo, _COO_MULTIPLY, 1.5)
    yield Workload(f"COO from unsorted entries, {name}", lambda: _shuffled(first()), _BUILD, 1.5)
    yield Workload(f"COO to CSR, {name}", lambda: (first().tocoo(),), _TO_CSR, 1.5)
    yield Workload(f"CSR times a vector, {name}", with_dense(), _MATMUL, 1.3)
    yield Workload(
        f"CSR times 64 columns, {name}", with_dense(64), _MATMUL, 1.3, lambda a, _: 128.0 * a.nnz
    )
    yield Workload(f"CSR row sums, {name}", lambda: (first(),), _sum(1), 1.5)
    yield Workload(f"CSR column sums, {name}", lambda: (first(),), _sum(0), 1.5)


def _masked(format: str) -> tuple[object, ...]:
    mask = uniform_matrix(4096, 1_000_000)
    rows, columns = (part.astype(np.int64) for part in mask.tocoo().coords)
    # Behind functions, so that only NumPy is handed the coordinates as arrays.
    return floats(4096, 4096), mask.asformat(format), lambda: rows, lambda: columns


def _shuffled(matrix: csr_array) -> tuple[object, ...]:
    coo, order = matrix.tocoo(), np.random.default_rng(0).permutation(matrix.nnz)
    return np.stack(coo.coords)[:, order].astype(np.int64, order="C"), coo.data[order], coo.shape
