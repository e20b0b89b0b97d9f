"""Solve Poisson's equation in a cube with fixed boundary values, by multigrid and CG.

python examples/poisson.py [--points 48] [--device xpu]
"""

from __future__ import annotations

import functools
from typing import Annotated

import numpy as np
import pyamg
import scipy.sparse
import scipy.sparse.linalg
import typer

import xsparse as xs


def assemble(points: int) -> tuple[xs.Array, xs.Array, xs.Array]:
    """Return the matrix, the right side and the exact solution, on a grid of ``points**3``."""
    line = xs.diags([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(points, points))
    one = xs.eye(points, format="csr")
    plane = xs.kron(line, one) + xs.kron(one, line)
    matrix = xs.kron(plane, one) + xs.kron(xs.kron(one, one), line)

    ticks = xs.linspace(0, 1, points)
    x, y, z = (each.ravel() for each in xs.meshgrid(ticks, ticks, ticks, indexing="ij"))
    bump = xs.sin(xs.pi * x) * xs.sin(xs.pi * y) * xs.sin(xs.pi * z)
    exact = bump + x * y * z
    source = 3 * xs.pi**2 * bump / (points - 1) ** 2

    is_inside = xs.ones((points,) * 3, dtype=xs.bool)
    is_inside[[0, -1], :, :] = is_inside[:, [0, -1], :] = is_inside[:, :, [0, -1]] = False
    is_inside = is_inside.ravel()
    (boundary,) = (~is_inside).nonzero()
    # The known values move to the right side, so that the matrix stays symmetric.
    right = xs.where(is_inside, source - matrix[:, boundary] @ exact[boundary], exact)
    matrix[boundary, :] = 0
    matrix[:, boundary] = 0
    matrix[boundary, boundary] = 1
    return matrix, right, exact


def with_scipy(points: int) -> np.ndarray:
    """Solve the same problem with SciPy alone, for the inner points."""
    line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(points, points))
    matrix = functools.reduce(scipy.sparse.kronsum, [line] * 3).tocsr()
    grid = np.mgrid[:points, :points, :points].reshape(3, -1) / (points - 1)
    inner = ((grid > 0) & (grid < 1)).all(axis=0)
    u = np.where(inner, 0, grid.prod(axis=0))
    right = 3 * np.pi**2 * np.sin(np.pi * grid).prod(axis=0) / (points - 1) ** 2 - matrix @ u
    u[inner] = scipy.sparse.linalg.cg(matrix[inner][:, inner], right[inner], rtol=1e-12)[0]
    return u


def main(
    points: Annotated[int, typer.Option(min=3, help="Grid points along each edge.")] = 48,
    device: Annotated[str, typer.Option(help="Where the arrays live.")] = "cpu",
) -> dict[str, float]:
    """Assemble and solve on the device. Only PyAMG's setup needs the matrix on the host."""
    with xs.default_device(device), xs.profile() as assembly:
        matrix, right, exact = assemble(points)
    hierarchy = pyamg.smoothed_aggregation_solver(xs.to_scipy(matrix))
    multigrid = xs.solvers.from_pyamg(hierarchy, device=device)

    steps: list[None] = []
    rtol = xs.finfo(right.dtype).eps ** 0.75
    with xs.profile() as solving:
        u, info = xs.solvers.cg(
            matrix, right, rtol=rtol, M=multigrid, callback=lambda _: steps.append(None)
        )
    if info:
        raise RuntimeError(f"CG did not converge in {info} steps")

    report = {
        "unknowns": u.size,
        "steps": len(steps),
        "error against the exact solution": float(abs(u - exact).max()),
        "difference from SciPy": abs(xs.to_numpy(u) - with_scipy(points)).max(),
        "bytes of the matrix": matrix.nbytes,
        "bytes to or from the host": sum(call.host_bytes for call in assembly + solving),
    }
    for name, figure in report.items():
        print(f"{name:34}{figure:,.9g}")
    return report


if __name__ == "__main__":
    typer.run(main)
