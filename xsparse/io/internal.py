"""What the other packages of xsparse use of this one. It may change in any release."""

from ._atomic import replacing
from ._cloud import Cloud
from ._either import read_either
from ._formats import format_to_write
from ._source import naming
