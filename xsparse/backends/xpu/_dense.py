"""The standard's dense functions from dpnp, with fixes where dpnp departs from it."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import dpnp

from array_api.backend import note_step

from ._stream import Stream

_CREATION = frozenset(
    {"arange", "empty", "eye", "full", "linspace", "ones", "zeros", "fft.fftfreq", "fft.rfftfreq"}
)


def function(name: str, stream: Stream) -> Callable[..., Any]:
    """Return the function `name`. One that takes no array creates its result on `stream`."""
    native = operator.attrgetter(name)(dpnp)
    creates = name in _CREATION

    def call(*args: Any, **kwargs: Any) -> Any:
        queue = stream.queue
        if creates:
            kwargs["sycl_queue"] = queue
        note_step("dpnp", name)
        return native(*args, **kwargs)

    return call
