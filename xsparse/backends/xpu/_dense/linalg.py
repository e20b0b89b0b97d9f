"""Products, factorisations and transforms that dpnp answers differently, or not on the device."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import dpnp
import dpnp.tensor
import numpy as np

from array_api.backend import note_step, note_transfer

from .._runtime.buffers import wrap

_PRODUCTS = ("matmul", "tensordot", "vecdot")


def is_onemkl(name: str) -> bool:
    """Tell whether dpnp may pass a function's operands on to oneMKL."""
    return name.startswith(("fft.", "linalg.")) or name in _PRODUCTS


def _product(name: str, x1: dpnp.ndarray, x2: dpnp.ndarray, **options: Any) -> dpnp.ndarray:
    """Multiply in the operands' dtype. oneMKL saturates integers and lacks most of float16."""
    if x1.dtype.kind in "biu":
        return wrap(getattr(dpnp.tensor, name)(x1.get_array(), x2.get_array(), **options))
    if x1.dtype == dpnp.float16:
        wide = x1.astype(dpnp.float32), x2.astype(dpnp.float32)
        return _product(name, *wide, **options).astype(dpnp.float16)
    if name == "vecdot" and x1.dtype.kind == "c" and x1.ndim + x2.ndim > 2:
        # dpnp's puts the sums of several long complex vectors in the wrong places.
        return dpnp.matmul(dpnp.conj(x1)[..., None, :], x2[..., None])[..., 0, 0]
    return getattr(dpnp, name)(x1, x2, **options)


def _with_numpy_error(name: str, *args: Any, **options: Any) -> Any:
    try:
        return getattr(dpnp.linalg, name)(*args, **options)
    except dpnp.linalg.LinAlgError as error:
        raise np.linalg.LinAlgError(str(error)) from None


def _solve(x1: dpnp.ndarray, x2: dpnp.ndarray) -> dpnp.ndarray:
    """Report a singular matrix in a stack, which dpnp passes over or calls a runtime error."""
    if x1.ndim > 2 and not dpnp.all(dpnp.linalg.slogdet(x1).sign):
        raise np.linalg.LinAlgError("Singular matrix")
    return _with_numpy_error("solve", x1, x2)


def _det(x: dpnp.ndarray) -> dpnp.ndarray:
    """Go through logarithms, as NumPy does, where the product of the pivots left the range."""
    product = dpnp.linalg.det(x)
    in_range = dpnp.isfinite(product) & (dpnp.abs(product) >= np.finfo(x.dtype).tiny)
    if dpnp.all(in_range):
        return product
    sign, logarithm = dpnp.linalg.slogdet(x)
    return dpnp.where(in_range, product, sign * dpnp.exp(logarithm))


def _on_host(name: str, x: dpnp.ndarray) -> Any:
    """Find the eigenvalues of general matrices with NumPy, as dpnp itself does."""
    note_step("numpy", f"linalg.{name}")
    found = getattr(np.linalg, name)(dpnp.asnumpy(x))
    dtype = np.promote_types(x.dtype, np.complex64)
    parts = [part.astype(dtype) for part in (found if name == "eig" else [found])]
    note_transfer(x.nbytes + sum(part.nbytes for part in parts))
    results = tuple(dpnp.asarray(part, sycl_queue=x.sycl_queue) for part in parts)
    return results if name == "eig" else results[0]


def _to_real(name: str, x: dpnp.ndarray, **options: Any) -> dpnp.ndarray:
    """Transform a copy, because dpnp overwrites an operand that it has had to shorten."""
    return getattr(dpnp.fft, name)(x.copy(), **options)


_MAY_FAIL = ("cholesky", "eigh", "inv", "svd", "svdvals")

REPLACEMENTS: dict[str, Callable[..., Any]] = {
    **{name: functools.partial(_product, name) for name in _PRODUCTS},
    **{f"linalg.{name}": functools.partial(_with_numpy_error, name) for name in _MAY_FAIL},
    **{f"linalg.{name}": functools.partial(_on_host, name) for name in ("eig", "eigvals")},
    **{f"fft.{name}": functools.partial(_to_real, name) for name in ("hfft", "irfft", "irfftn")},
    "linalg.det": _det,
    # dpnp takes any matrix that is not row-major for column-major, and hands it to LAPACK as it is.
    "linalg.eigvalsh": lambda x: _with_numpy_error("eigvalsh", x.copy(order="C")),
    "linalg.solve": _solve,
}
