"""SpGEMM: compressed rows times compressed rows."""

from __future__ import annotations

import array_api as xp
from array_api import Array
from array_api.backend import Segments, operation

from .gathering import repeat_rows, take_rows
from .keys import split_keys
from .ordering import group_keys
from .products import slabs
from .reductions import reduce_segments
from .scans import prefix_sum
from .segments import count_up, lengths, ranges


@operation
def spgemm(
    left: Segments[Array],
    left_values: Array,
    right: Segments[Array],
    right_values: Array,
    width: int,
) -> tuple[Segments[Array], Array]:
    """Multiply two matrices of compressed rows, at the stored entries only.

    Parameters
    ----------
    left
        Any number of runs, any of them empty. Its keys number the runs of `right`.
    left_values
        1-D, one per key: int64, uint64, float32, float64 or complex. Integers wrap.
    right
        Likewise, with keys below `width`, perhaps in the other index dtype.
    right_values
        1-D, one per key, of the same dtype as `left_values`.
    width
        The number of columns, perhaps zero. The left's ``runs * width`` fits in int64.

    Returns
    -------
    pattern
        Segments: A run for each of the left's, with keys of the right's dtype. A column is kept
        if it has any term, even if its sum is zero.
    values
        Array: A sum for each key, in the values' dtype.
    """
    counts = take_rows(lengths(right.offsets), left.keys)
    work = take_rows(prefix_sum(counts), left.offsets)
    keys, values = [count_up(0, counts)], [left_values[:0]]
    for start, stop, first, last in slabs(left.offsets, work):
        terms, _ = ranges(take_rows(right.offsets, left.keys[first:last]), counts[first:last])
        bases = repeat_rows(count_up(stop - start, work) * width, lengths(work[start : stop + 1]))
        groups = group_keys(bases + take_rows(right.keys, terms), (stop - start) * width)
        products = repeat_rows(left_values[first:last], counts[first:last])
        products *= take_rows(right_values, terms)
        keys.append(groups.keys + start * width)
        values.append(reduce_segments(take_rows(products, groups.order), groups.offsets, "sum"))
    product = split_keys(xp.concat(keys), left.offsets.size - 1, width, right.keys.dtype)
    return product, xp.concat(values)
