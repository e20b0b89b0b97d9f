"""What Python and compiled code agree on: a loop's variant, and the int64 fields of a job."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

ENTRY = "xsparse_loop"

# Counters of threads that joined, and of chunks claimed and finished, then what is to be done.
# Each argument takes two fields: its value, and what to add to that for each thread.
THREADS, NEXT, FINISHED, CHUNKS, LENGTH, STEP, ARGUMENTS = range(7)


class Variant(NamedTuple):
    """What a loop is compiled for: a dtype per array, None per integer, and its constants."""

    kinds: tuple[np.dtype[Any] | None, ...]
    constants: tuple[tuple[str, int], ...]
