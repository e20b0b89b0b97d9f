"""What the other packages of xsparse use of this one. It may change in any release."""

from ._docstrings import documented_like
from ._driver import convolution_gradients, convolve
from ._floats import LINEAR, Activation, as_float, check_input, on_sites, widened
from ._geometry import (
    RANKS,
    Geometry,
    PerAxis,
    centred,
    check_nnz,
    listed,
    make_window,
    output_grid,
    per_axis,
    reached_grid,
    transposed,
)
from ._global_pooling import item_gradient, pool_items
from ._graph import EDGES, SOURCES, TARGETS, Graph
from ._mixing import site_by_site
from ._normalization import Norm, norm_gradients, normalize
from ._pooling import pool, pool_gradient
from ._rulebook import find_pairs, reached_sites, same_sites
from ._sites import KernelMap, Sites
from ._vjp import private_copy
from ._weights import WeightLayout, axis_names, check_layout, matching_layouts, permutation
