"""What the other packages of xsparse use of this one. It may change in any release."""

from ._filters import Filters, Layout, axis_names, check_layout, matching_layouts, permutation
from ._floats import LINEAR, Activation, as_float, check_input, on_sites, widened
from ._geometry import (
    Geometry,
    PerAxis,
    centred,
    check_nnz,
    make_window,
    output_grid,
    per_axis,
    reached_grid,
    transposed,
)
from ._mixing import site_by_site
from ._pointwise import Norm, total_per_channel
from ._pooling import item_offsets, pool_geometry, pool_segments, unpool_segments
from ._rulebook import find_link, same_sites
from ._vjp import private_copy
