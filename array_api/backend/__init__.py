"""What a device must provide. A backend imports only this package and `xsparse.ops`."""

from .._device import DeviceUnavailableError
from .._profile import note_launch, note_step, note_transfer, note_wait
from .._shapes import allocation_error, check_allocation
from ._contract import Backend
from ._operation import OPERATIONS, Operation, Override, implements, operation, primitive
from ._overrides import Overrides
from ._structures import InvalidCountsError, Pairs, Segments, Window

__all__ = [
    "OPERATIONS",
    "Backend",
    "DeviceUnavailableError",
    "InvalidCountsError",
    "Operation",
    "Override",
    "Overrides",
    "Pairs",
    "Segments",
    "Window",
    "allocation_error",
    "check_allocation",
    "implements",
    "note_launch",
    "note_step",
    "note_transfer",
    "note_wait",
    "operation",
    "primitive",
]
