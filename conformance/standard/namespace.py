"""Any Array API namespace, on one of its devices: what it says it has, and how arrays get there."""

import contextlib
import functools
import math

import numpy as np

from ..inputs import DTYPES, backing, viewed
from .requirements import VERSIONS

_INDEX_RESULTS = "argmax argmin argsort count_nonzero nonzero searchsorted"
_WIDENED = "sum prod cumulative_sum cumulative_prod linalg.trace"
_DEFAULT_OF = {"f": "real floating", "c": "complex floating", "i": "integral"}


class Namespace:
    """`device` is one of the library's own objects, or None for its default."""

    def __init__(self, xp, name, device=None):
        self.xp, self.name, self.device = xp, name, device
        declared = str(getattr(xp, "__array_api_version__", VERSIONS[0]))  # The first had none.
        self.version = max([VERSIONS[0], *(each for each in VERSIONS if each <= declared)])
        self._placing = {} if device is None else {"device": device}
        self._info = getattr(xp, "__array_namespace_info__", lambda: None)()
        if self._info is None:
            self._capabilities = {}
            found = {name: getattr(xp, name) for name in DTYPES if hasattr(xp, name)}
        else:
            self._capabilities = self._info.capabilities()
            found = self._info.dtypes(**self._placing)
        self.dtypes = {
            name: found[name]
            for name in DTYPES
            if name in found and name != "float16" and (name[0] != "c" or self.version > "2022")
        }
        self.max_rank = self._capabilities.get("max dimensions") or math.inf
        if self._info is None:
            samples = {"real floating": 1.0, "integral": 1, "indexing": 1}
            samples |= {"complex floating": 1j} if "complex64" in self.dtypes else {}
            defaults = {kind: xp.asarray(each).dtype for kind, each in samples.items()}
        else:
            defaults = self._info.default_dtypes(**self._placing)
        self.defaults = {kind: self.numpy_dtype(dtype) for kind, dtype in defaults.items()}

    def can(self, capability):
        return self._capabilities.get(capability, True)

    def devices(self):
        return list(self._info.devices()) if self._info else []

    @functools.cached_property
    def home(self):
        """The device that its arrays are on."""
        return self.put(np.zeros(1, bool)).device

    @functools.cached_property
    def elsewhere(self):
        """This namespace on another device that holds data, if it has one."""
        for device in self.devices() if self.device is None else ():
            # PyTorch's "meta" device, for one, has shapes but no values.
            with contextlib.suppress(Exception):
                other = Namespace(self.xp, self.name, device)
                if other.home != self.home and other.fetch(other.put(np.ones(2, bool))).all():
                    return other
        return None

    def numpy_dtype(self, dtype):
        """Translate one of its dtypes. One that it does not list is None."""
        found = (name for name, own in self.dtypes.items() if own == dtype)
        return next(map(np.dtype, found), None)

    def result_dtype(self, case, call, dtype):
        """Turn the dtype of NumPy's result into the one that its own defaults lead to."""
        if "dtype" in call.options or case.name == "astype":
            return dtype
        if case.name in _INDEX_RESULTS.split():
            return self.defaults["indexing"]
        if case.name in _WIDENED.split() and dtype.kind in "iu":
            width = max(self.defaults["integral"].itemsize, call.args[0].itemsize)
            return np.dtype(f"{dtype.kind}{width}")
        if case.name == "linalg.matrix_rank" or not call.arrays():
            return self.defaults.get(_DEFAULT_OF.get(dtype.kind), dtype)
        return dtype

    def put(self, array):
        dtype = self.dtypes[array.dtype.name]
        try:
            return self.xp.asarray(array, dtype=dtype, **self._placing)
        except (TypeError, ValueError, BufferError):  # It may not read NumPy's buffers.
            flat = self.xp.asarray(array.ravel().tolist(), dtype=dtype, **self._placing)
            return self.xp.reshape(flat, array.shape)

    def view(self, array, strides):
        """Place `array` with `strides`, or contiguous if the library cannot make such a view.

        That is a failure of subscripts, whose own case finds it, and not of every function.
        """
        whole, key = backing(array, strides)
        if key is None:
            return self.put(whole)
        with contextlib.suppress(Exception):
            x = viewed(self.xp, self.put(whole), key)
            if tuple(x.shape) == array.shape and self.fetch(x).tobytes() == array.tobytes():
                return x
        return self.put(np.array(array))

    def fetch(self, x):
        """Copy an array to NumPy, by whichever protocol the library has."""
        shape, dtype = tuple(x.shape), self.numpy_dtype(x.dtype)
        for read in (np.from_dlpack, functools.partial(np.from_dlpack, device="cpu"), np.asarray):
            with contextlib.suppress(Exception):
                found = read(x)
                if (found.shape, found.dtype) == (shape, dtype):
                    return found.copy()
        number = {"b": bool, "f": float, "c": complex}.get(dtype.kind, int)
        return np.array([number(x[at]) for at in np.ndindex(shape)], dtype).reshape(shape)
