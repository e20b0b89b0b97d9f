"""Cases for `xsparse.ops.segments`."""

import numpy as np

import xsparse as xs
from xsparse.ops.segments import count_up, lengths, numbers_below, ranges, segment_numbers

from ...checks import assert_equal
from ..operands import skewed_offsets
from ..table import case


@case(lengths, numbers_below, segment_numbers, ranges)
def skewed_segments(device, rng):
    for offsets in skewed_offsets(rng):
        counts, placed = np.diff(offsets), xs.asarray(offsets)
        numbers = np.repeat(np.arange(counts.size), counts)
        assert_equal(lengths(placed), counts)
        assert_equal(count_up(counts.size, placed), np.arange(counts.size))
        assert_equal(segment_numbers(placed), numbers)
        starts = rng.integers(0, 2**40, counts.size)
        chained, begins = ranges(xs.asarray(starts), xs.asarray(counts), 3)
        assert_equal(chained, starts[numbers] + 3 * (np.arange(numbers.size) - offsets[numbers]))
        assert_equal(begins, offsets)
