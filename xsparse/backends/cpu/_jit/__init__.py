"""Runs machine code in chunks, on a pool of threads.

`run_chunks` takes code from any source, and `link_ir` makes such code from LLVM IR. A `Loop` is
written for Numba. Importing Numba takes longer than the whole demo, and its own cache needs that
import, so a loop is compiled to an object file that stands alone, which a later process only links.
"""

from ._deferred import ir, target
from ._limits import thread_count
from ._linker import MachineCode, link_ir
from ._loop import MIN_WORK, Loop, Scratch, Split, chunk_count
from ._pool import run_chunks, run_tasks
from ._source import Pointer, helper, intrinsic

__all__ = [
    "MIN_WORK",
    "Loop",
    "MachineCode",
    "Pointer",
    "Scratch",
    "Split",
    "chunk_count",
    "helper",
    "intrinsic",
    "ir",
    "link_ir",
    "run_chunks",
    "run_tasks",
    "target",
    "thread_count",
]
