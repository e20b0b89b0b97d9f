"""What the other packages of xsparse use of this one. It may change in any release."""

from ._arrays import assemble, cast_fill, lazy_copy, view_of
from ._canonical import checked_coo, checked_csr
from ._grouping import group_entries
from ._layout import reordered, same_fill
from ._lookup import blocks_at
from ._pattern import CooPattern, CsrPattern, check_grid, unite
from ._spmm import times_dense
