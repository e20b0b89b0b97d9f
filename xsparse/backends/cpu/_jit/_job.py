"""What Python and compiled code agree on: a loop's variant, and the int64 fields they share."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

LEAD, SERVE = "xsparse_lead", "xsparse_serve"

# A job: the next chunk to claim, the helpers that it wants, then what is to be done.
# Each argument takes two fields: its value, and what to add to that for each thread.
NEXT, HELPERS, CHUNKS, LENGTH, STEP, ARGUMENTS = range(6)

# The board, where one caller at a time posts a job and its code. Helpers take seats at the job, and
# are counted as they leave it. `NOTICES` counts the jobs announced, and `AWAKE` those who watch.
TAKEN, JOB, CODE, SEATS, LEFT, NOTICES, AWAKE, BOARD_FIELDS = range(8)


class Variant(NamedTuple):
    """What a loop is compiled for: a dtype per array, None per integer, and its constants."""

    kinds: tuple[np.dtype[Any] | None, ...]
    constants: tuple[tuple[str, int], ...]
