"""The little of ``cumm.tensorview`` that users of spconv's voxel generators and layers need."""

from __future__ import annotations

from types import SimpleNamespace

from array_api.extend import HostArray

from .._conventions import Activation
from ._publishing import Modules


class Tensor:
    """A NumPy array behind cumm's methods."""

    def __init__(self, array: HostArray) -> None:
        self._array = array
        self.shape, self.ndim, self.size = list(array.shape), array.ndim, array.size

    def dim(self, axis: int) -> int:
        return int(self.shape[axis])

    def cpu(self) -> Tensor:
        return self

    def clone(self) -> Tensor:
        return Tensor(self.numpy())

    def numpy(self) -> HostArray:
        return self._array.copy()

    def numpy_view(self) -> HostArray:
        return self._array


def from_numpy(arr: HostArray) -> Tensor:
    """Wrap an array without copying it."""
    return Tensor(arr)


MODULES: Modules = {
    "cumm": {},
    "cumm.tensorview": {
        "Tensor": Tensor,
        "from_numpy": from_numpy,
        "gemm": SimpleNamespace(Activation=Activation),
    },
}
