"""What the other packages of xsparse use of this one. It may change in any release."""

from ._session import unfused
from ._tracing import traced
