"""What Python and compiled code agree on: a loop's variant, and the int64 fields they share."""

from __future__ import annotations

from typing import NamedTuple

from array_api.extend import DType

# What a loop's object file exports, what the scheduler's does, and the scheduler's one variable:
# the key to each thread's record of the chunk that it is in.
RUN_CHUNK = "xsparse_run_chunk"
LEAD, SERVE, BREAK_IN = "xsparse_lead", "xsparse_serve", "xsparse_break_in"
ASSIST = "xsparse_assist"
CHUNK_KEY = "xsparse_chunk_key"

# A job starts with what changes as it runs: the next chunk to claim, whether the caller should run
# Python's signal handlers, whether one has raised, and the three parts of what it raised.
NEXT, DUE, CANCELLED, ERROR = range(4)
# On another library's threads: the caller's ID, the free slots, and some other thread's ID.
CALLER, GUEST_SLOTS, GUEST, CHANGING_FIELDS = range(ERROR + 3, ERROR + 7)
# Then comes what is to be done. Each argument takes two fields: an integer or an array's `id`, and
# what to add to its value for each slot. A slot is a thread's number within the job. After them,
# from the place that `THREAD_IDS` gives, is the ID of each slot's thread while that is in a chunk.
CODE, CHUNKS, LENGTH, STEP, THREADS, THREAD_IDS = range(CHANGING_FIELDS, CHANGING_FIELDS + 6)
ARGUMENTS = THREAD_IDS + 1

# The pool's state. One caller at a time owns it, and posts a job. Workers take free slots,
# and are counted as they finish. `POSTED` counts jobs, and `AWAKE` the workers that watch.
OWNED, JOB, FREE_SLOTS, FINISHED, POSTED, AWAKE, STATE_FIELDS = range(7)


class Variant(NamedTuple):
    """What a loop is compiled for: a dtype per array, None per integer, and its constants."""

    kinds: tuple[DType | None, ...]
    constants: tuple[tuple[str, int], ...]
