"""The kinds of NumPy array that the readers pass to one another."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

DType: TypeAlias = np.dtype[np.number]
Stored: TypeAlias = NDArray[np.generic]  # As a file has it: perhaps records or text.
Values: TypeAlias = NDArray[np.number]
Indices: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.floating]
