"""Whole programs: one text, run on each library's arrays."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import numpy as np
import scipy.sparse

from .data import Data
from .workload import Calls, PeerObject, Workload

_STEPS = 50


def workloads(data: Data) -> Iterator[Workload]:
    """Conjugate gradients on a Poisson problem, and a power iteration on a graph."""
    for edge, *targets in ((74, 1.2, 1), (24, 0.9, 0.4)):
        name = f"program: conjugate gradients, {edge**3:,} unknowns"
        calls: Calls = dict.fromkeys(("xsparse", "scipy", "torch"), _conjugate_gradients)
        yield Workload(
            name, functools.partial(_poisson, edge), calls, targets[0], xpu_target=targets[1]
        )
    calls = dict.fromkeys(("xsparse", "scipy"), _power_iteration)
    yield Workload(
        "program: x = A.T @ (A @ x)", functools.partial(_graph, data), calls, 1.2, xpu_target=0.6
    )


def _poisson(edge: int) -> tuple[object, ...]:
    line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(edge, edge))
    matrix = scipy.sparse.kronsum(scipy.sparse.kronsum(line, line), line, format="csr")
    return matrix, np.random.default_rng(0).random(edge**3)


def _graph(data: Data) -> tuple[object, ...]:
    matrix = data.graph().astype(np.float64)
    return matrix, np.ones(matrix.shape[1])


def _conjugate_gradients(_: PeerObject, a: PeerObject, b: PeerObject) -> PeerObject:
    x, residual, direction, size = b * 0, b, b, b @ b
    for _step in range(_STEPS):
        product = a @ direction
        length = size / (direction @ product)
        x = x + length * direction
        residual = residual - length * product
        size, last = residual @ residual, size
        direction = residual + (size / last) * direction
    return x


def _power_iteration(_: PeerObject, a: PeerObject, x: PeerObject) -> PeerObject:
    for _step in range(_STEPS):
        x = a.T @ (a @ x)
        x = x / (x @ x) ** 0.5
    return x
