"""Whole programs: one text, run on each library's arrays, and on ours under `xs.fuse`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator

import numpy as np
import scipy.sparse

import xsparse as xs

from .data import Data
from .workload import Calls, PeerObject, Workload

_STEPS = 50


def workloads(data: Data) -> Iterator[Workload]:
    """Conjugate gradients on a Poisson problem, and a power iteration on a graph."""
    for edge, *targets in ((74, 1.2, 1.2), (24, 0.9, 0.6)):
        name = f"program: conjugate gradients, {edge**3:,} unknowns"
        calls = _fused_beside(_conjugate_gradients, "scipy", "torch")
        yield Workload(
            name, functools.partial(_poisson, edge), calls, targets[0], xpu_target=targets[1]
        )
    calls = _fused_beside(_power_iteration, "scipy")
    yield Workload(
        "program: x = A.T @ (A @ x)", functools.partial(_graph, data), calls, 1.2, xpu_target=0.6
    )


def _fused_beside(program: Callable[..., object], *peers: str) -> Calls:
    return {"xsparse": xs.fuse(program), **dict.fromkeys(peers, program)}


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
