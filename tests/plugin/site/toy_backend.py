"""A third party's backend: a pretend accelerator with its own buffers and no float64.

It borrows the cpu backend's arithmetic, but its buffers offer only what the contract lists, so
any code of ours that takes them for NumPy's arrays, or asks for float64, fails here.
"""

import numpy as np

from array_api.backend import Backend, Overrides, Pairs, Segments, implements, note_transfer
from xsparse.backends.cpu import CpuBackend
from xsparse.ops import (
    convolution,
    gathering,
    merging,
    ordering,
    reductions,
    rulebooks,
    scans,
    selection,
)

DLPACK_DEVICE = (12, 0)  # The number that DLPack keeps for experiments.


class Buffer:
    """Memory on the pretend device."""

    __slots__ = ("_memory", "dtype", "shape", "size")

    def __init__(self, memory):
        if memory.dtype.char in "dD":
            raise AssertionError(f"the toy device was made to hold {memory.dtype}")
        self._memory, self.shape, self.dtype = memory, memory.shape, memory.dtype
        self.size = memory.size

    def reshape(self, shape):
        return Buffer(self._memory.reshape(shape))

    def __getitem__(self, key):
        return Buffer(np.asarray(self._memory[_opened(key)]))

    def __setitem__(self, key, value):
        self._memory[_opened(key)] = _opened(value)

    def __array__(self, dtype=None, copy=None):
        raise AssertionError("a toy buffer was read on the host without a transfer")

    def __dlpack__(self, **options):
        return self._memory.__dlpack__(**options)

    def __dlpack_device__(self):
        return DLPACK_DEVICE


def _mapped(convert, value):
    if isinstance(value, Pairs | Segments):
        return value._make(map(convert, value))
    return type(value)(map(convert, value)) if type(value) in (tuple, list) else value


def _opened(value):
    if isinstance(value, np.ndarray):
        raise AssertionError("host memory was handed to the toy device without a transfer")
    return value._memory if isinstance(value, Buffer) else _mapped(_opened, value)


def _sealed(value):
    return Buffer(value) if isinstance(value, np.ndarray) else _mapped(_sealed, value)


def _on_buffers(function):
    def call(*args, **options):
        return _sealed(function(*_opened(args), **{key: _opened(options[key]) for key in options}))

    return call


_HOST = CpuBackend()
_HOST.mode = "numpy"


def borrow(override, arguments):
    """Give each primitive the host's version of it, where a real backend would give its queue."""
    return _on_buffers(getattr(_HOST.primitives, override.name))


class ToyBackend(Backend):
    name = "a pretend accelerator"
    library = "toy"
    has_float64 = False
    primitives = Overrides(__name__, borrow)

    empty = staticmethod(_on_buffers(_HOST.empty))
    contiguous = staticmethod(_on_buffers(_HOST.contiguous))
    strides = staticmethod(_on_buffers(_HOST.strides))
    read_only = staticmethod(_on_buffers(_HOST.read_only))

    @classmethod
    def discover(cls):
        return [cls()]

    def from_host(self, array):
        note_transfer(array.nbytes)
        return Buffer(array.copy())

    def to_host(self, buffer):
        note_transfer(buffer._memory.nbytes)
        return buffer._memory.copy()

    def adopt(self, obj):
        return obj if isinstance(obj, Buffer) else None

    def function(self, name):
        return _on_buffers(_HOST.function(name))


# Only the primitives, so that every composed form is exercised.


@implements(scans.extrema)
def extrema(borrowed, index):
    return borrowed(index)


@implements(scans.prefix_sum)
def prefix_sum(borrowed, counts):
    return borrowed(counts)


@implements(selection.compact)
def compact(borrowed, rows, mask):
    return borrowed(rows, mask)


@implements(selection.positions)
def positions(borrowed, mask):
    return borrowed(mask)


@implements(gathering.expand)
def expand(borrowed, blocks, counts):
    return borrowed(blocks, counts)


@implements(gathering.gather)
def gather(borrowed, blocks, index, fill=None):
    return borrowed(blocks, index, fill)


@implements(gathering.scatter)
def scatter(borrowed, rows, index, size, fill):
    return borrowed(rows, index, size, fill)


@implements(ordering.sort_keys)
def sort_keys(borrowed, keys, bound):
    return borrowed(keys, bound)


@implements(ordering.search_sorted)
def search_sorted(borrowed, keys, queries):
    return borrowed(keys, queries)


@implements(merging.merge)
def merge(borrowed, left, right):
    return borrowed(left, right)


@implements(reductions.segment_reduce)
def segment_reduce(borrowed, rows, offsets, reduction, initial):
    return borrowed(rows, offsets, reduction, initial)


@implements(rulebooks.neighbour_pairs)
def neighbour_pairs(borrowed, keys, shifts):
    return borrowed(keys, shifts)


@implements(rulebooks.window_pairs)
def window_pairs(borrowed, keys, grid, window, out_grid):
    return borrowed(keys, grid, window, out_grid)


@implements(convolution.gather_multiply_add)
def gather_multiply_add(borrowed, features, weights, bias, pairs, sites):
    return borrowed(features, weights, bias, pairs, sites)
