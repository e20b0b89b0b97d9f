"""The keys under which a coordinate manager keeps its sets."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Sequence
from typing import Any


class CoordinateMapKey:
    """A tensor stride and a name. Made from a number of columns, it is empty until `set_key`."""

    def __init__(self, tensor_stride: int | Sequence[int], string_id: str = "") -> None:
        self._is_set = not isinstance(tensor_stride, int)
        stride = [0] * (tensor_stride - 1) if isinstance(tensor_stride, int) else tensor_stride
        self._key = tuple(map(int, stride)), string_id

    def is_key_set(self) -> bool:
        return self._is_set

    def set_key(self, *key: Any) -> None:
        vars(self).update(vars(CoordinateMapKey(*(key[0] if len(key) == 1 else key))))

    def get_key(self) -> tuple[list[int], str]:
        return list(self._key[0]), self._key[1]

    def get_tensor_stride(self) -> list[int]:
        return list(self._key[0])

    def get_coordinate_size(self) -> int:
        return len(self._key[0]) + 1

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CoordinateMapKey) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        stride, name = self.get_key()
        return f"coordinate map key:{stride}" + (name and f":{name}")


def unused_key(
    taken: Collection[CoordinateMapKey], stride: list[int], name: str
) -> CoordinateMapKey:
    """Return the key of that name, or of a name made from it if that is taken."""
    names = itertools.chain([name], (f"{name}-{count}" for count in itertools.count(len(taken))))
    return next(key for each in names if (key := CoordinateMapKey(stride, each)) not in taken)
