"""The rule for products, as arithmetic: NumPy multiplies objects, and an absent zero is no term."""

import numpy as np

from .checks import coordinates


class _Absent:
    """It swallows any factor, even NaN, and vanishes from a sum."""

    __array_ufunc__ = None

    def __mul__(self, other):
        return self

    def __add__(self, other):
        return other

    __rmul__, __radd__ = __mul__, __add__

    def conjugate(self):
        return self


_ABSENT = _Absent()


def as_objects(host, operand):
    """Return the NumPy array `host` as Python numbers, but for the absent zeros of `operand`."""
    objects = np.asarray(host).astype(object)
    if operand.format != "dense" and operand.fill_value == 0:
        is_absent = np.ones(objects.shape, bool)
        if operand.nnz:
            is_absent[tuple(coordinates(operand))] = False
        objects[is_absent] = _ABSENT
    return objects


def as_numbers(objects, dtype):
    """Turn a product of `as_objects` into an array of `dtype`."""
    objects = np.asarray(objects, object)
    numbers = [0 if each is _ABSENT else each for each in objects.flat]
    return np.array(numbers, dtype).reshape(objects.shape)
