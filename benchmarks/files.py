"""Reading files, from the operating system's cache."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator

import numpy as np
import scipy.io
from scipy.sparse import coo_array

from .data import Data, uniform_matrix
from .workload import Calls, Workload

_READ: Calls = {
    "xsparse": lambda xs, path, here, _: xs.io.read(path, device=here.device),
    # By way of CSR, which is its fastest way to sort the entries and sum duplicates.
    "scipy": lambda _, path, *__: scipy.io.mmread(path, spmatrix=False).tocsr(),
}


def workloads(data: Data) -> Iterator[Workload]:
    """Yield a row for a file of doubles, and one for a file of counts."""
    kinds = {"real": lambda: _by_columns(np.float64) / 3, "integer": lambda: _by_columns(np.int64)}
    for field, make in kinds.items():
        yield Workload(f"read Matrix Market, {field}, 2 million entries", _saved(make), _READ, None)


def _by_columns(dtype: type[np.number]) -> coo_array:
    """Return entries in the order that the SuiteSparse collection and 10x write them in."""
    return (100 * uniform_matrix(200_000, 2_000_000)).tocsc().astype(dtype).tocoo()


def _saved(make: Callable[[], coo_array]) -> Callable[[], tuple[object, ...]]:
    def inputs() -> tuple[object, ...]:
        folder = tempfile.TemporaryDirectory()
        path = f"{folder.name}/matrix.mtx"
        scipy.io.mmwrite(path, make())
        # The empty array shows the device, and the folder lasts as long as the inputs.
        return path, np.empty(0), folder

    return inputs
