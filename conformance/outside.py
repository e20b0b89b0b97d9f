"""Host memory as other libraries and files leave it, which an array may be made to share."""

import numpy as np

ODD_BYTES = "with true bytes other than 1"
OUTSIDE = ["misaligned", "a field of records", "byte-swapped", "reversed on the host"]


def with_odd_bytes(array):
    """Copy an array. Booleans get true bytes such as Pillow's 255, no two neighbours alike."""
    if array.dtype != bool:
        return np.array(array)
    truths = np.resize(np.uint8([255, 2, 1, 128, 4]), array.shape)
    return np.asarray(np.where(array, truths, np.uint8(0))).view(bool)


def from_outside(array, way, writable=False):
    """Return a NumPy array that equals `array`, and lies in one of the ways of `OUTSIDE`."""
    array = with_odd_bytes(np.asarray(array))
    if way == "misaligned":
        lent = np.ndarray(array.shape, array.dtype, bytearray(array.nbytes + 1), offset=1)
    elif way == "a field of records":
        lent = np.zeros(array.shape, [("tag", np.uint8), ("field", array.dtype)])["field"]
    elif way == "byte-swapped":
        lent = np.empty(array.shape, array.dtype.newbyteorder())
    elif way == "reversed on the host":
        lent = np.empty(array.shape, array.dtype)[*[slice(None, None, -1)] * array.ndim, ...]
    else:
        lent = array
    lent[...] = array
    lent.flags.writeable = writable
    return lent
