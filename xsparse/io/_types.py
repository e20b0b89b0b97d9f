"""What the readers pass to one another: kinds of NumPy array, and an error."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

DType: TypeAlias = np.dtype[np.number]
Stored: TypeAlias = NDArray[np.generic]  # As a file has it: perhaps records or text.
Values: TypeAlias = NDArray[np.number]
Indices: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.floating]


class EntryError(ValueError):
    """A fault in one of a file's entries, counted from zero, whose line a text reader can find."""

    def __init__(self, message: str, entry: int = 0) -> None:
        super().__init__(message)
        self.entry = entry
