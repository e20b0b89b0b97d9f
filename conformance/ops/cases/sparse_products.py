"""Cases for `xsparse.ops.sparse_products`."""

import numpy as np
import scipy.sparse

import xsparse as xs
from array_api.backend import Segments
from xsparse.ops.sparse_products import rows_times_rows

from ...checks import assert_equal
from ..operands import summed, whole
from ..table import case, varying


@case(rows_times_rows)
@varying("width", over=[1, 65, 9000])
def what_cancels_is_dropped(device, rng, width):
    for dtype in summed(device):
        left, right = (
            scipy.sparse.csr_array(whole(rng, shape, dtype) * (rng.random(shape) < density))
            for shape, density in [((70, 40), rng.random((70, 1)) ** 4), ((40, width), 0.1)]
        )
        factors = [
            (
                Segments(xs.asarray(m.indptr, dtype=xs.int64), xs.asarray(m.indices)),
                xs.asarray(m.data),
            )
            for m in (left, right)
        ]
        rows, values = rows_times_rows(*factors[0], *factors[1], width)
        expected = scipy.sparse.csr_array(left.toarray() @ right.toarray())
        assert_equal(rows.offsets, expected.indptr.astype(np.int64))
        assert_equal(rows.keys, expected.indices)
        assert_equal(values, expected.data)
