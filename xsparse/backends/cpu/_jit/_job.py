"""What Python and compiled code agree on: a loop's variant, and the int64 fields they share."""

from __future__ import annotations

from typing import NamedTuple

from array_api.extend import DType

# What a loop's object file exports.
RUN_CHUNK, LEAD, SERVE = "xsparse_run_chunk", "xsparse_lead", "xsparse_serve"

# A job: the next chunk to claim, then what is to be done. Each argument takes two fields: its
# value, and what to add to that for each slot. A slot is a thread's number within the job.
NEXT, CHUNKS, LENGTH, STEP, ARGUMENTS = range(5)

# The pool's state. One caller at a time owns it, and posts a job and its code. Workers take free
# slots, and are counted as they finish. `POSTED` counts jobs, and `AWAKE` the workers that watch.
OWNED, JOB, CODE, FREE_SLOTS, FINISHED, POSTED, AWAKE, STATE_FIELDS = range(8)


class Variant(NamedTuple):
    """What a loop is compiled for: a dtype per array, None per integer, and its constants."""

    kinds: tuple[DType | None, ...]
    constants: tuple[tuple[str, int], ...]
