"""The standard's dense functions from NumPy, with fixes where NumPy departs from it."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np


@functools.cache
def function(name: str) -> Callable[..., Any]:
    """Return the function `name`, giving arrays rather than scalars and no arithmetic warnings."""
    native = operator.attrgetter(name)(np)

    @np.errstate(all="ignore")
    def call(*args: Any, **kwargs: Any) -> Any:
        result = native(*args, **kwargs)
        return np.asarray(result) if isinstance(result, np.generic) else result

    return call
