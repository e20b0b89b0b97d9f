"""NumPy's functions that we answer on any device, each adapted to NumPy's signature."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeGuard

import numpy as np

from . import _numpy_names, _operands, _transfer
from ._array import Array
from ._dtypes import DTypeLike
from ._late import namespace as xp
from ._router import delegate
from ._shapes import as_shape
from ._typing import ArrayLike

_Function: TypeAlias = Callable[..., object]


def _ours(name: str) -> _Function:
    return functools.reduce(getattr, name.split("."), xp)  # type: ignore[return-value]


def _unchanged(name: str) -> _Function:
    return lambda *args, **options: _ours(name)(*args, **options)


def _adapted(name: str, *optional: str, leading: int = 1, **renamed: str) -> _Function:
    """Call ours with NumPy's `optional` positional arguments by keyword, some of them `renamed`."""

    def call(*args: object, **options: object) -> object:
        if len(args) > leading + len(optional):
            raise TypeError(f"xsparse's {name} takes fewer than {len(args)} positional arguments")
        options.update(zip(optional, args[leading:], strict=False))
        options = {renamed.get(key, key): value for key, value in options.items()}
        return _ours(name)(*args[:leading], **options)

    return call


def _moment(name: str) -> _Function:
    def call(
        x: Array, axis: object = None, dtype: DTypeLike | None = None, **options: object
    ) -> object:
        x = x if dtype is None else xp.astype(x, dtype, copy=False)
        return _adapted(name, ddof="correction")(x, axis=axis, **options)

    return call


def _running(name: str) -> _Function:
    def call(x: Array, axis: int | None = None, dtype: object = None) -> object:
        return _ours(name)(xp.reshape(x, -1) if axis is None else x, axis=axis, dtype=dtype)

    return call


def _like(name: str) -> _Function:
    leading = ("fill_value",) if name == "full_like" else ()

    def call(x: Array, *args: object, **options: object) -> object:
        options.update(zip((*leading, "dtype", "order", "subok", "shape"), args, strict=False))
        if (shape := options.get("shape")) is not None:
            if x.format == "dense":
                x = xp.empty(as_shape(shape), dtype=x.dtype, device=x.device)
            else:
                x = delegate("zeros_of_shape", x, as_shape(shape))
        wanted = options.keys() - {"order", "subok", "shape"}
        return _ours(name)(x, **{key: options[key] for key in wanted})

    return call


def _array(
    obj: object, dtype: DTypeLike | None = None, *, copy: bool | None = True, ndmin: int = 0
) -> Array:
    return _at_least(xp.asarray(obj, dtype=dtype, copy=copy), ndim=ndmin)


def _at_least(x: Array, *, ndim: int) -> Array:
    return x if x.ndim >= ndim else xp.reshape(x, (1,) * (ndim - x.ndim) + x.shape)


def _unravel_index(indices: Array, shape: int | Sequence[int]) -> tuple[Array, ...]:
    shape = as_shape(shape)
    _check_within(indices, math.prod(shape))
    flat = xp.astype(indices, xp.int64, copy=False)
    return tuple(flat // math.prod(shape[at + 1 :]) % n for at, n in enumerate(shape))


def _ravel_multi_index(multi_index: Sequence[ArrayLike], dims: tuple[int, ...]) -> Array | int:
    flat: Array | int = 0
    for index, extent in zip(_operands.promoted(*multi_index), dims, strict=True):
        _check_within(index, extent)
        flat = xp.astype(index, xp.int64) + flat * extent
    return flat


def _check_within(index: Array, extent: int) -> None:
    _operands.check_kind("an index", index.dtype, "iu", "integers")
    for value in (int(xp.min(index)), int(xp.max(index))) if index.size else ():
        if not 0 <= value < extent:
            raise ValueError(f"index {value} is out of range for size {extent}")


def _isclose(
    a: Array, b: Array, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Array:
    a, b = (xp.multiply(each, 1.0) for each in _operands.promoted(a, b))
    close = ((xp.abs(a - b) <= atol + rtol * xp.abs(b)) & xp.isfinite(b)) | (a == b)
    return close | (xp.isnan(a) & xp.isnan(b)) if equal_nan else close


def _allclose(
    a: Array, b: Array, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    return bool(xp.all(_isclose(a, b, rtol, atol, equal_nan)))


def _array_equal(a: Array, b: Array, equal_nan: bool = False) -> bool:
    if np.shape(a) != np.shape(b):
        return False
    same = xp.equal(a, b)
    return bool(xp.all(same | (xp.not_equal(a, a) & xp.not_equal(b, b)) if equal_nan else same))


def _may_share_memory(a: object, b: object) -> bool:
    """Compare addresses on the host. Elsewhere, as NumPy's contract allows, only the devices."""
    away = [x._device if _is_away(x) else None for x in (a, b)]
    if any(away):
        return away[0] == away[1]
    return np.may_share_memory(np.asarray(a), np.asarray(b))


def _is_away(x: object) -> TypeGuard[Array]:
    return isinstance(x, Array) and not _transfer.is_host(x._device)


_SAME_SIGNATURE = """
    arange astype bincount broadcast_arrays broadcast_to can_cast cumulative_prod cumulative_sum
    einsum expand_dims median nanmedian nanquantile pad quantile
    isin matrix_transpose meshgrid moveaxis nonzero reshape result_type tile unique_all
    unique_counts unique_inverse unique_values unstack where linalg.cholesky linalg.det linalg.eigh
    linalg.eigvalsh linalg.inv linalg.matrix_norm linalg.matrix_power linalg.qr linalg.slogdet
    linalg.solve linalg.svd linalg.svdvals linalg.vector_norm
""".split()  # noqa: SIM905
_ALONG_AXIS = """
    all any argmax argmin count_nonzero flip max min nanargmax nanargmin nanmax nanmin stack
    sort argsort
""".split()  # noqa: SIM905
_BY_N_AND_AXIS = "diff", "fft.fft", "fft.ifft", "fft.rfft", "fft.irfft"

FUNCTIONS: dict[str, _Function] = {
    **{name: _unchanged(name) for name in _SAME_SIGNATURE},
    **{name: _adapted(name, "axis") for name in _ALONG_AXIS},
    **{name: _adapted(name, "axis", "dtype") for name in ("sum", "prod", "nansum", "nanprod")},
    **{name: _moment(name) for name in ("mean", "std", "var", "nanmean", "nanstd", "nanvar")},
    **{f"{name}_like": _like(f"{name}_like") for name in ("empty", "full", "ones", "zeros")},
    **{name: _adapted(name, "n", "axis") for name in _BY_N_AND_AXIS},
    "allclose": _allclose,
    **{name: _adapted(name, "dtype") for name in ("asarray", "empty", "ones", "zeros")},
    "array": _array,
    "asanyarray": _adapted("asarray", "dtype"),
    "amax": _adapted("max", "axis"),
    "amin": _adapted("min", "axis"),
    "around": Array.round,
    "array_equal": _array_equal,
    "atleast_1d": functools.partial(_at_least, ndim=1),
    "atleast_2d": functools.partial(_at_least, ndim=2),
    "clip": _adapted("clip", "min", "max", a_min="min", a_max="max"),
    "concatenate": _adapted("concat", "axis"),
    "copy": lambda x, order=None: _transfer.copied(x),
    "cumprod": _running("cumulative_prod"),
    "cumsum": _running("cumulative_sum"),
    "diagonal": Array.diagonal,
    "dot": lambda a, b: _operands.promoted(a, b)[0].dot(b),
    "imag": lambda x: x.imag,
    "isclose": _isclose,
    "iscomplexobj": lambda x: x.dtype.kind == "c",
    "lib.stride_tricks.sliding_window_view": _numpy_names.sliding_window_view,
    "may_share_memory": _may_share_memory,
    "nancumprod": _running("nancumprod"),
    "nancumsum": _running("nancumsum"),
    "ndim": lambda x: x.ndim,
    "ravel": Array.ravel,
    "ravel_multi_index": _ravel_multi_index,
    "real": lambda x: x.real,
    "repeat": _adapted("repeat", "axis", leading=2),
    "roll": _adapted("roll", "shift", "axis"),
    "round": Array.round,
    "searchsorted": _adapted("searchsorted", "side", "sorter", leading=2),
    "shape": lambda x: x.shape,
    "size": lambda x, axis=None: x.size if axis is None else x.shape[axis],
    "squeeze": Array.squeeze,
    "swapaxes": Array.swapaxes,
    "take": Array.take,
    "take_along_axis": _adapted("take_along_axis", "axis", leading=2),
    "tensordot": _adapted("tensordot", "axes", leading=2),
    "trace": Array.trace,
    "transpose": lambda x, axes=None: x.T if axes is None else xp.permute_dims(x, axes),
    "tril": _adapted("tril", "k"),
    "triu": _adapted("triu", "k"),
    "unravel_index": _unravel_index,
}
