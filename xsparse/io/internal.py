"""What the other packages of xsparse use of this one. It may change in any release."""

from ._atomic import replacing
from ._cloud import Cloud
from ._formats import ARRAY_FORMATS, NPY, format_to_write
from ._identify import Wanted, identify
from ._npy import holds_records
from ._points import read_cloud
from ._source import naming, opened
