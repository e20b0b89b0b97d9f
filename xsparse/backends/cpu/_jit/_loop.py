"""Calls a loop: finds the machine code for its arguments, and shares its chunks among threads."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import NamedTuple, cast

import numpy as np

from array_api.backend import note_launch
from array_api.extend import DTypeLike

from .._memory import Buffer, empty
from ._deferred import uninterrupted
from ._limits import thread_count
from ._linker import MachineCode
from ._pool import run_chunks
from ._source import RUN_CHUNK, Kind, PerThread, source_files

_CACHE_LINE = 64
_NUMBA_SETTING = re.compile("NUMBA_(?!CACHE_DIR|NUM_THREADS|THREADING|CUDA)")
# Work is counted in items that NumPy streams through, at a nanosecond or two each. Below this much
# a call takes a fraction of a millisecond, and a script of such calls should not load a compiler.
MIN_WORK = 2**17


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
    `length`. An argument is an integer, a contiguous array or a `Scratch`. Each set of dtypes and
    constants is compiled on first use.

    Chunks are begun in order. Ctrl-C waits for those that have begun, so choose `step` by work.
    """

    def __init__(self, body: Callable[..., None]) -> None:
        self.body = cast("FunctionType", body)
        self._linked: dict[tuple[object, ...], MachineCode] = {}

    def __call__(
        self, length: int, step: int, *arguments: int | Buffer | Scratch, **constants: int
    ) -> None:
        chunks = -(-length // step)
        if chunks == 0:
            return
        threads = thread_count(chunks)
        fields: list[int | Buffer] = [length, step]
        kinds: list[Kind] = []
        for argument in arguments:
            if isinstance(argument, np.ndarray):
                flags, dtype = argument.flags, argument.dtype
                if not (flags.c_contiguous and flags.aligned and dtype.isnative):
                    raise ValueError(
                        f"argument {len(kinds)} of the loop {self.body.__name__} is a strided, "
                        "misaligned or byte-swapped view; pass a contiguous copy"
                    )
                kinds.append(dtype)
                fields.append(argument)
            elif type(argument) is Scratch:
                padded = (argument.length // _CACHE_LINE + 2) * _CACHE_LINE
                rows = (np.zeros if argument.zeroed else empty)((threads, padded), argument.dtype)
                kinds.append(PerThread(rows.dtype))
                fields += rows, rows.strides[0]
            else:
                kinds.append(None)
                fields.append(argument)  # type: ignore[arg-type]
        key = (*kinds, *constants.items())
        if (code := self._linked.get(key)) is None:
            code = self._linked[key] = uninterrupted(lambda: self._link(kinds, constants))
        note_launch()
        run_chunks(code.addresses[RUN_CHUNK], chunks, fields, threads)

    def _link(self, kinds: list[Kind], constants: dict[str, int]) -> MachineCode:
        from ._cache import cached

        def build() -> bytes:
            from ._compiler import compile_loop

            return compile_loop(self.body, kinds, constants)

        # What is compiled under a user's settings for debugging must not serve other programs.
        settings = sorted(each for each in os.environ.items() if _NUMBA_SETTING.match(each[0]))
        label = f"{self.body.__module__.rpartition('.')[2]}.{self.body.__name__}"
        sources = ["_compiler", *(Path(file).stem for file in source_files(self.body))]
        return MachineCode(cached(label, (kinds, constants, settings), sources, build), RUN_CHUNK)
