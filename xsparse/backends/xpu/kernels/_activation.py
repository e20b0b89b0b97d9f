"""The leaky ReLU that kernels apply, to floats or to vectors of them."""

from __future__ import annotations

from typing import Any

from ._pointers import builtin


@builtin
def activated(_: Any, value: Any, gate: Any, slope: Any) -> Any:
    """Multiply `value` by `slope` unless `gate` is positive or NaN. Zero clears even NaN."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        given, test, factor = args
        zero = given.type(None)
        clears = builder.fcmp_ordered("==", factor, zero)
        scaled = builder.select(clears, zero, builder.fmul(given, factor))
        return builder.select(builder.fcmp_ordered("<=", test, zero), scaled, given)

    return value(value, value, value), emit
