"""Step a nonlinear heat equation in time, with scikit-fem's elements and a matrix for each step.

python examples/heat.py [--refinements 6] [--steps 10] [--device xpu]
"""

from __future__ import annotations

from typing import Annotated

import numpy as np
import scipy.sparse.linalg
import skfem
import typer
from skfem.helpers import dot, grad
from skfem.models import laplace, mass

import xsparse as xs

TIME_STEP = 0.002


def conductivity(corners: xs.Array | np.ndarray) -> xs.Array | np.ndarray:
    """Return that of each triangle, from the temperatures at its corners."""
    return 1 + 4 * corners.mean(axis=0) ** 2


def with_scipy(basis: skfem.Basis, u: np.ndarray, steps: int) -> np.ndarray:
    """Take the same steps with scikit-fem's assembly and SciPy's direct solver."""
    stiffness = skfem.BilinearForm(lambda u, v, w: w.k * dot(grad(u), grad(v)))
    capacity = mass.assemble(basis)
    for _ in range(steps):
        k = conductivity(u[basis.element_dofs])[:, None]
        matrix = capacity + TIME_STEP * stiffness.assemble(basis, k=k)
        u = scipy.sparse.linalg.spsolve(matrix, capacity @ u)
    return u


def main(
    refinements: Annotated[int, typer.Option(min=0, help="How often to halve the mesh.")] = 6,
    steps: Annotated[int, typer.Option(min=1, help="Implicit Euler steps.")] = 10,
    device: Annotated[str, typer.Option(help="Where the arrays live.")] = "cpu",
) -> dict[str, float]:
    """Send the element matrices once. Every step is assembled and solved on the device."""
    basis = skfem.Basis(skfem.MeshTri.init_lshaped().refined(refinements), skfem.ElementTriP1())
    start = np.exp(-20 * ((basis.doflocs + 0.4) ** 2).sum(axis=0))
    masses, stiffnesses = mass.elemental(basis), laplace.elemental(basis)

    with xs.default_device(device):
        real = xs.ones(()).dtype
        u, corners = xs.asarray(start, dtype=real), xs.asarray(basis.element_dofs)
        # The last axis is that of the triangles.
        unit = xs.asarray(TIME_STEP * stiffnesses.data, dtype=real).reshape(9, -1)
        capacity, places = xs.coo(
            masses.indices, masses.data, masses.shape, dtype=real, return_inverse=True
        )

        def assemble(u: xs.Array) -> xs.Array:
            entries = (unit * conductivity(u[corners])).ravel()
            flow = xs.scatter_reduce(entries, places, capacity.nnz)
            return capacity.with_values(capacity.values + flow)

        # The matrix changes slowly, so one hierarchy serves all steps.
        multigrid, iterations = xs.solvers.multigrid(assemble(u)), []
        options = {"M": multigrid, "callback": lambda _: iterations.append(None)}
        rtol = xs.finfo(real).eps ** (2 / 3)
        with xs.profile() as calls:
            for step in range(steps):
                u, info = xs.solvers.cg(assemble(u), capacity @ u, x0=u, rtol=rtol, **options)
                if info:
                    raise RuntimeError(f"CG did not converge at time step {step}")

    report = {
        "unknowns": u.size,
        "CG steps for each time step": len(iterations) / steps,
        "highest temperature": float(u.max()),
        "difference from SciPy": abs(xs.to_numpy(u) - with_scipy(basis, start, steps)).max(),
        "bytes of the matrix": capacity.nbytes,
        "bytes to or from the host": sum(call.host_bytes for call in calls),
    }
    for name, figure in report.items():
        print(f"{name:34}{figure:,.9g}")
    return report


if __name__ == "__main__":
    typer.run(main)
