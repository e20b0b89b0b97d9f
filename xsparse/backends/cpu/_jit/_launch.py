"""Calls a loop: finds the machine code for its arguments, and shares its chunks among threads."""

from __future__ import annotations

import ctypes
import os
import threading
import time
from array import array
from collections.abc import Callable
from types import FunctionType
from typing import NamedTuple, cast

import numpy as np

from array_api.extend import DType, DTypeLike

from .._memory import Buffer, empty
from ._job import CHUNKS, LEAD, NEXT, RUN_CHUNK, SERVE, Variant
from ._threads import POOL

# Calls of these types release the GIL.
_Lead = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 4)
_Serve = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_CACHE_LINE = 64
# Work is counted in items that NumPy streams through, at a nanosecond or two each. Below this much
# a call takes a fraction of a millisecond, and a script of such calls should not load a compiler.
MIN_WORK = 2**17
# A long loop runs in rounds, between which Python can see Ctrl-C.
_FIRST_ROUND, _ROUND_SECONDS = 32, 0.1  # The first is counted in chunks per thread.

_linking = threading.RLock()
if hasattr(os, "register_at_fork"):
    # A child must not inherit a compiler that another thread is half way through.
    os.register_at_fork(
        before=_linking.acquire, after_in_parent=_linking.release, after_in_child=_linking.release
    )


class _Linked(NamedTuple):
    code: int
    lead: Callable[[int, int, int, int], None]
    serve: Callable[[int], None]


class Split(NamedTuple):
    """How much work makes a chunk, in bytes moved. It never depends on the thread count."""

    budget: int

    def step(self, cost: int, *, minimum: int = 1) -> int:
        """Return the items in a chunk, a power of two, if each costs `cost` bytes."""
        return max(minimum, self.budget >> (max(cost, 1) - 1).bit_length())


class Scratch(NamedTuple):
    """An argument that is a separate array in each thread, kept from chunk to chunk."""

    length: int
    dtype: DTypeLike = np.int64
    zeroed: bool = False


def chunk_count(length: int, step: int) -> int:
    """Return how many chunks of `step` items cover `length`."""
    return -(-length // step)


class Loop:
    """A function ``body(chunk, start, stop, *arguments, *constants)`` that Numba can compile.

    ``loop(length, step, *arguments, **constants)`` runs it on each chunk of `step` items out of
    `length`. Chunks are begun in order. An argument is an integer, a contiguous array or a
    `Scratch`. Each set of dtypes and constants is compiled on first use.
    """

    def __init__(self, body: Callable[..., None]) -> None:
        self.body = cast("FunctionType", body)
        self._linked: dict[tuple[object, ...], _Linked] = {}

    def __call__(
        self, length: int, step: int, *arguments: int | Buffer | Scratch, **constants: int
    ) -> None:
        chunks = chunk_count(length, step)
        if chunks == 0:
            return
        threads = min(chunks, POOL.size)
        fields = [0, chunks, length, step]
        kinds: list[DType | None] = []
        scratch = []
        for argument in arguments:
            stride = 0
            if isinstance(argument, Scratch):
                padded = (argument.length // _CACHE_LINE + 2) * _CACHE_LINE
                allocate = np.zeros if argument.zeroed else empty
                argument = allocate((threads, padded), argument.dtype)
                scratch.append(argument)
                stride = argument.strides[0]
            if isinstance(argument, np.ndarray):
                kinds.append(argument.dtype)
                fields += argument.ctypes.data, stride
            else:
                kinds.append(None)
                fields += argument, 0
        variant = tuple(kinds), tuple(constants.items())
        code, lead, serve = self._linked.get(variant) or self._link(Variant(*variant))
        job, done, count = array("q", fields), 0, _FIRST_ROUND * threads
        while done < chunks:
            job[NEXT], done = done, min(done + count, chunks)
            job[CHUNKS], began = done, time.perf_counter()
            if threads > 1:
                POOL.wake(serve, threads - 1)
            lead(POOL.state, code, job.buffer_info()[0], threads - 1)
            count = max(int(count * _ROUND_SECONDS / (time.perf_counter() - began + 1e-6)), threads)

    def _link(self, variant: Variant) -> _Linked:
        import llvmlite.binding as llvm

        from . import _target
        from ._cache import cached

        def build() -> bytes:
            from ._server import SERVER

            return SERVER.compile(self.body, variant)

        with _linking:
            if variant not in self._linked:
                stored = cached(self.body, variant, build)
                engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target.machine())
                engine.add_object_file(llvm.ObjectFileRef.from_data(stored))
                engine.finalize_object()
                code, lead, serve = map(engine.get_function_address, (RUN_CHUNK, LEAD, SERVE))
                self._linked[variant] = _Linked(code, _Lead(lead), _Serve(serve))
                # Never free the code: a late worker may be in it even as Python exits.
                engine.detach()
            return self._linked[variant]
