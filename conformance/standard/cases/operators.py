"""The array's operators, plain, reflected and in place, and its conversions to Python numbers."""

import dataclasses
import operator

import numpy as np

from ..table import ALL, CASES, INTEGER, Sparse, call, cases
from . import elementwise, linalg  # noqa: F401 (the operators borrow these modules' cases)

_UNARY = {"abs": "abs", "invert": "bitwise_invert", "neg": "negative", "pos": "positive"}
_COMPARISONS = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}
_ARITHMETIC = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "pow": "pow",
    "matmul": "matmul",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "lshift": "bitwise_left_shift",
    "rshift": "bitwise_right_shift",
}


def _borrow(name, function, method, wanted, **traits):
    """Give the operator `name` those calls of `function` that are `wanted`."""
    source = CASES[function]

    def generate(draw):
        return [each for each in source.generate(draw) if wanted(*each.args)]

    CASES[name] = dataclasses.replace(
        source, name=name, generate=generate, method=method, stands_for=function, **traits
    )


def _starts_with_array(first, *_):
    return isinstance(first, np.ndarray)


def _ends_with_array(_, second):
    return isinstance(second, np.ndarray)


def _reflected(name):
    def method(first, second):
        """Python reflects by itself only if the first operand is not an array."""
        if hasattr(first, "shape"):
            return getattr(second, f"__r{name}__")(first)
        return getattr(operator, f"__{name}__")(first, second)

    return method


def _fits_in_place(function):
    def wanted(first, second):
        if not isinstance(first, np.ndarray):
            return False
        try:
            with np.errstate(all="ignore"):
                result = getattr(np, function)(first, second)
        except (TypeError, ValueError):
            return True
        return (result.shape, result.dtype) == (first.shape, first.dtype)

    return wanted


for _name, _function in (_UNARY | _COMPARISONS | _ARITHMETIC).items():
    _borrow(f"__{_name}__", _function, getattr(operator, f"__{_name}__"), _starts_with_array)
for _name, _function in _ARITHMETIC.items():
    _borrow(f"__r{_name}__", _function, _reflected(_name), _ends_with_array)
    _in_place = getattr(operator, f"__i{_name}__")
    _borrow(f"__i{_name}__", _function, _in_place, _fits_in_place(_function), mutates=True)


@cases("__bool__", ALL, method=bool)
@cases("__complex__", ALL, method=lambda x: repr(complex(x)))
@cases("__float__", "biuf", method=lambda x: repr(float(x)))
@cases("__index__", INTEGER, method=operator.index)
def _conversion(draw, keep=np.asarray):
    for value in keep(draw.edges()):
        yield call(np.asarray(value))


@cases("__int__", "biuf", method=int)
def _truncation(draw):
    yield from _conversion(draw, lambda values: values[np.isfinite(values)])
    if draw.kind == "f":
        yield call(np.array(np.nan, draw.dtype)).raising(ValueError)
        yield call(np.array(np.inf, draw.dtype)).raising(OverflowError)


@cases("T", ALL, method=operator.attrgetter("T"), sparse=Sparse.KEEPS)
@cases("mT", ALL, method=operator.attrgetter("mT"), sparse=Sparse.KEEPS)
def _transposes(draw):
    yield call(draw.wide(15, 71))
    yield call(draw.wide(0, 3))
