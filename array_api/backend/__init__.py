"""What a device must provide. A backend imports from this package and from nothing else of ours."""

from .._profile import note_step, note_transfer
from ._contract import Backend, DeviceUnavailableError, allocation_error, check_allocation
from ._primitives import InvalidCountsError, Pairs, Primitives, Segments, Window

__all__ = [
    "Backend",
    "DeviceUnavailableError",
    "InvalidCountsError",
    "Pairs",
    "Primitives",
    "Segments",
    "Window",
    "allocation_error",
    "check_allocation",
    "note_step",
    "note_transfer",
]
