"""The sparse array classes: a pattern, a block of values per entry, and a fill value."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple, ParamSpec, TypeVar, cast

import numpy as np
import numpy.typing as npt

import array_api as xp
from array_api import Array
from array_api.extend import DType, HostArray, Scalar, as_array, check_same_device, read_only

from ..ops.gathering import take_rows
from ..ops.selection import keep_rows
from . import _dask_counts, _methods
from ._pattern import CooPattern, CsrPattern, Pattern, check_grid
from ._storage import Storage

_P = ParamSpec("_P")
_Result = TypeVar("_Result", bound=Array)


class Unpruned(NamedTuple):
    """Values for each position of a pattern, of which only those that are `kept` are entries."""

    pattern: Pattern
    values: Array
    kept: Array


class SparseArray(Array):
    """An array that stores some entries; every other element is `fill_value`.

    Its coordinates are always in range, sorted row-major and unique. Make one with `coo`, `csr`,
    `to_coo` or `to_csr`.
    """

    __slots__ = ("_fill", "_pattern", "_source", "_storage", "_unpruned")

    _pattern: Pattern
    _storage: Storage
    _fill: np.generic
    _source: SparseArray | None  # A matrix of which this is the transpose, not yet worked out.
    _unpruned: Unpruned | None  # Its entries and others, which have yet to be dropped.

    if TYPE_CHECKING:

        @property
        def _values(self) -> Array:
            """The values, only to be read. A result that keeps a view of them is a `view_of`."""

    else:
        _values = property(attrgetter("_storage.values"))

    @property
    def dtype(self) -> DType:
        """The type of its elements."""
        return self._fill.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """Its extent along each axis."""
        if (source := self._source) is not None:
            return source._pattern.grid[::-1]
        if (unpruned := self._unpruned) is not None:
            return unpruned.pattern.grid
        return self._pattern.grid + self._values.shape[1:]

    @property
    def nnz(self) -> int:
        """The number of stored entries. In a hybrid array an entry is a whole block."""
        return self._stored._pattern.nnz

    @property
    def _stored(self) -> SparseArray:
        source = self._source  # Read once: another thread may be working the transpose out.
        return self if source is None else source

    @property
    def nbytes(self) -> int:
        """The bytes of its stored values and coordinates."""
        return sum(part.nbytes for part in (self._values, *self._pattern.segments()))

    @property
    def fill_value(self) -> np.generic:
        """The value of every absent element, as a NumPy scalar of the array's dtype."""
        return self._fill

    @property
    def values(self) -> Array:
        """The stored values, a row per entry. Changing them changes the array."""
        return self._storage.expose()

    @values.setter
    def values(self, values: Array) -> None:
        # `x.values *= 2` works in place and then assigns the same object, which must not fail.
        if values is not self._values:
            raise AttributeError("values cannot be replaced; use x.with_values(values)")

    def with_values(self, values: Array) -> SparseArray:
        """Return an array with these coordinates and other values.

        Parameters
        ----------
        values
            Dense, with a row per entry. The dtype may differ, and in COO so may the dense axes.

        Returns
        -------
        SparseArray
            Of the same format and fill value. It shares the coordinates, and the memory of
            `values`.

        Raises
        ------
        TypeError
            If `values` is sparse.
        ValueError
            If `values` has another length or device, or its dtype cannot hold the fill value.

        Notes
        -----
        It takes constant time and memory.

        Examples
        --------
        >>> x = xs.to_coo(xs.asarray([0, 5, 0]))
        >>> xs.to_numpy(x.with_values(x.values + 1))
        array([0, 6, 0])
        """
        values = as_array(values, self._device)
        check_same_device(self._device, values.device)
        if values.format != "dense":
            raise TypeError(f"values must be dense, got {values.format}; call xs.to_dense on it")
        if values.shape[:1] != (self.nnz,) or (self.format == "csr" and values.ndim != 1):
            expected = f"({self.nnz},)" if self.format == "csr" else f"({self.nnz}, ...)"
            raise ValueError(f"values has shape {values.shape}; expected {expected}, one per entry")
        check_grid(self._pattern.grid + values.shape[1:])
        return borrowing(self._pattern, values, as_fill(self._fill, values.dtype))

    def matvec(self, vector: npt.ArrayLike) -> HostArray:
        """Return ``self @ vector`` as a NumPy array. With it, SciPy's solvers take this matrix.

        Parameters
        ----------
        vector
            ``(columns,)`` or ``(columns, k)``.

        Returns
        -------
        numpy.ndarray
            ``(rows,)`` or ``(rows, k)``.

        Raises
        ------
        ValueError
            If the shapes do not multiply.

        Notes
        -----
        Time follows the entries times ``k``, and the vectors travel to and from the device.

        Examples
        --------
        >>> xs.eye(2, k=1, format="csr").matvec([1.0, 2.0])
        array([2., 0.])
        """
        return xp.to_numpy(self @ xp.asarray(vector, device=self._device))

    def rmatvec(self, vector: npt.ArrayLike) -> HostArray:
        """Do `matvec` with the conjugate transpose.

        Parameters
        ----------
        vector
            ``(rows,)`` or ``(rows, k)``, on the host.

        Returns
        -------
        numpy.ndarray
            ``(columns,)`` or ``(columns, k)``.

        Raises
        ------
        ValueError
            If the shapes do not multiply.

        Notes
        -----
        Time follows the entries times ``k``, and the vectors travel to and from the device.

        Examples
        --------
        >>> xs.eye(2, k=1, format="csr").rmatvec([1.0, 2.0])
        array([0., 1.])
        """
        rows = xp.asarray(np.conj(np.transpose(vector)), device=self._device)
        return xp.to_numpy(rows @ self).T.conj()

    # SciPy's names.
    data, row, col = _methods.data, _methods.row, _methods.col
    has_canonical_format = has_sorted_indices = True
    asformat = _methods.asformat
    eliminate_zeros = _methods.eliminate_zeros
    getnnz = _methods.getnnz
    maximum = _methods.maximum
    minimum = _methods.minimum
    multiply = _methods.multiply
    nanmax = _methods.nanmax
    nanmin = _methods.nanmin
    power = _methods.power
    real, imag = _methods.real, _methods.imag
    resize = _methods.resize
    round = _methods.round
    setdiag = _methods.setdiag
    sum_duplicates = sort_indices = _methods.sum_duplicates
    tocoo = _methods.tocoo
    tocsr = _methods.tocsr
    todense = Array.toarray
    sqrt, log1p, expm1, sign = map(_methods.elementwise, ["sqrt", "log1p", "expm1", "sign"])
    ceil, floor, rint, trunc = map(_methods.elementwise, ["ceil", "floor", "round", "trunc"])
    sin, tan, arcsin, arctan = map(_methods.elementwise, ["sin", "tan", "asin", "atan"])
    sinh, tanh, arcsinh, arctanh = map(_methods.elementwise, ["sinh", "tanh", "asinh", "atanh"])

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            if name in ("_pattern", "_storage"):
                _transpose_now(self)
                _prune_now(self)
            elif advice := _methods.ADVICE.get(name):
                raise AttributeError(f"a {self.format} array has no attribute {name!r}: {advice}")
            return object.__getattribute__(self, name)

    def _become(self, other: SparseArray) -> None:
        """Take over the entries of an array of the same format, which is not used again."""
        self._pattern, self._storage, self._fill = other._pattern, other._storage, other._fill
        self._source = self._unpruned = None

    def __reduce__(self) -> tuple[object, ...]:
        # A buffer that travels out of band is copied on arrival only if it is read-only.
        return assemble, (self._pattern, read_only(self._values), self._fill)

    def __repr__(self) -> str:
        return (
            f"<{self.format} array: shape={self.shape}, dtype={self.dtype}, nnz={self.nnz}, "
            f"fill_value={self._fill}, device='{self._device}'>"
        )

    __str__ = __repr__


class CooArray(SparseArray):
    """A sparse array in coordinate format. Axes after `sparse_dim` are dense."""

    __slots__ = ()
    format = "coo"
    _pattern: CooPattern

    @property
    def sparse_dim(self) -> int:
        """The number of leading axes that are sparse."""
        return len(self._stored._pattern.grid)

    @property
    def indices(self) -> Array:
        """The read-only int64 coordinates, ``(sparse_dim, nnz)``."""
        return self._pattern.indices


class CsrArray(SparseArray):
    """A matrix, or a batch of them, in compressed sparse row format."""

    __slots__ = ()
    format = "csr"
    _pattern: CsrPattern

    @property
    def indptr(self) -> Array:
        """The read-only int64 place where each row starts, then `nnz`. Batches run on."""
        return read_only(self._pattern.segments().offsets)

    @property
    def indices(self) -> Array:
        """The read-only column of each entry: int32, or int64 from 2**31 columns."""
        return read_only(self._pattern.segments().keys)


def assemble(pattern: Pattern, values: Array, fill: np.generic) -> SparseArray:
    """Make an array from parts that agree, and new values. Pickles name this function."""
    return _from_storage(pattern, Storage(values, values, False), fill)


def borrowing(pattern: Pattern, values: Array, fill: np.generic) -> SparseArray:
    """Do `assemble` with values that somebody else holds, and may write to."""
    return _from_storage(pattern, Storage(values, values, True), fill)


def view_of(x: SparseArray, pattern: Pattern, values: Array) -> SparseArray:
    """Make an array whose values may be a view of those of `x`. Users get a `lazy_copy` of it."""
    return _from_storage(pattern, x._storage.view(values), x._fill)


def lazy_copy(x: SparseArray) -> SparseArray:
    """Return a copy, which reads the same values as `x` until either is about to change them."""
    if (source := x._source) is not None:
        return transpose_later(source)
    return _from_storage(x._pattern, x._storage.copy(), x._fill)


def returns_copy(function: Callable[_P, _Result]) -> Callable[_P, _Result]:
    """Give users a `lazy_copy` of a sparse result that may be an operand, or a `view_of` one."""

    @functools.wraps(function)
    def call(*arguments: _P.args, **options: _P.kwargs) -> _Result:
        result = function(*arguments, **options)
        return cast("_Result", lazy_copy(result)) if isinstance(result, SparseArray) else result

    return call


def _from_storage(pattern: Pattern, storage: Storage, fill: np.generic) -> SparseArray:
    if sys.modules.get("dask.array"):
        _dask_counts.register(CooArray, CsrArray)
    array: SparseArray = object.__new__(CsrArray if isinstance(pattern, CsrPattern) else CooArray)
    array._device = storage.values._device
    array._pattern = pattern
    array._storage = storage
    array._fill = fill
    array._source = array._unpruned = None
    return array


def transpose_later(source: SparseArray) -> SparseArray:
    """Return the transpose of a matrix that nothing else can change.

    Products and reductions read `source`. Anything else sorts it, by asking for a part.
    """
    array: SparseArray = object.__new__(type(source))
    array._device, array._fill, array._source = source._device, source._fill, source
    array._unpruned = None
    return array


def prune_later(unpruned: Unpruned, fill: np.generic) -> SparseArray:
    """Return an array that drops entries when it is first asked for a part.

    Counting them takes their values, which under `xs.fuse` would end a kernel at every call.
    """
    kind = CsrArray if isinstance(unpruned.pattern, CsrPattern) else CooArray
    array: SparseArray = object.__new__(kind)
    array._device, array._fill = unpruned.values._device, fill
    array._source, array._unpruned = None, unpruned
    return array


def _prune_now(array: SparseArray) -> None:
    if (unpruned := array._unpruned) is not None:
        pattern, values, kept = unpruned
        if not xp.all(kept):
            pattern, values = pattern.keep(kept), keep_rows(values, kept)
        storage = Storage(values, values, False)
        if array._unpruned is not None:  # Another thread may have handed out its values by now.
            array._pattern, array._storage, array._unpruned = pattern, storage, None


def _transpose_now(array: SparseArray) -> None:
    if (source := array._source) is not None:
        pattern, order = cast("CooPattern | CsrPattern", source._pattern).transposed()
        values = take_rows(source._values, order)
        storage = Storage(values, values, False)
        if array._source is not None:  # Another thread may have handed out its values by now.
            array._pattern, array._storage, array._source = pattern, storage, None


def as_fill(value: object, dtype: DType) -> np.generic:
    """Return `value` as a scalar of `dtype`, refusing any loss beyond a float's rounding."""
    if isinstance(value, Array | np.ndarray | np.generic) and value.ndim == 0:
        value = _PYTHON_TYPES.get(value.dtype.kind, type(None))(value)
    if not isinstance(value, int | float | complex):
        raise TypeError(f"fill_value must be a number, got {value!r}")
    try:
        fill = cast_fill(value, dtype)
        if dtype.kind in "fc":
            lost = np.isinf(fill) > np.isinf(complex(value)) or (dtype.kind == "f" and value.imag)
        else:
            lost = fill.item() != value
    except (OverflowError, ValueError):
        lost = True
    if lost:
        raise ValueError(f"fill_value {value!r} cannot be held in {dtype}; use a wider dtype")
    return fill


def cast_fill(value: Scalar, dtype: DType) -> np.generic:
    """Convert a scalar as ``astype`` would, dropping the sign of zero."""
    if value == 0:
        return cast("np.generic", dtype.type(0))
    if dtype.kind not in "cb":
        value = value.real
    with np.errstate(all="ignore"):
        fill: np.generic = np.asarray(value).astype(dtype).flat[0]
        return fill + dtype.type(0) if dtype.kind in "fc" else fill


_PYTHON_TYPES: dict[str, type] = {"b": bool, "i": int, "u": int, "f": float, "c": complex}
