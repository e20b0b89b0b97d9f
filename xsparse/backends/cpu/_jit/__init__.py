"""Runs loops written for Numba as cached machine code, in chunks, on a pool of threads.

Importing Numba and filling its registries takes longer than the whole demo, and Numba's own cache
needs both. So a loop is compiled to an object file that stands alone, and a later process links
that with llvmlite. Nothing but `_compiler` imports Numba, and it runs in a child process.
"""

from ._deferred import ir, target
from ._launch import MIN_WORK, Loop, Scratch, Split, chunk_count
from ._linker import has_started
from ._source import Pointer, helper, intrinsic

__all__ = [
    "MIN_WORK",
    "Loop",
    "Pointer",
    "Scratch",
    "Split",
    "chunk_count",
    "has_started",
    "helper",
    "intrinsic",
    "ir",
    "target",
]
