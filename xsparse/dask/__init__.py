"""Arrays larger than one process, on Dask: what Dask cannot derive from the chunks alone."""

try:
    import dask.array as _dask_array  # noqa: F401
except ModuleNotFoundError as _error:
    raise ModuleNotFoundError(
        f"xsparse.dask needs Dask ({_error}); in a clone of xsparse, run `pip install '.[dask]'`"
    ) from _error

from ._convolution import conv3d, subm_conv3d
from ._files import read, write
from ._moments import std, var
from ._selection import masked_select, repeat_interleave, sparse_mask
from ._tiled import TiledArray
from ._tiling import from_tiles, tiled
from ._workers import assign_xpus

__all__ = [
    "TiledArray",
    "assign_xpus",
    "conv3d",
    "from_tiles",
    "masked_select",
    "read",
    "repeat_interleave",
    "sparse_mask",
    "std",
    "subm_conv3d",
    "tiled",
    "var",
    "write",
]
