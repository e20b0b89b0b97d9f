"""Keeps dpnp from using oneMKL's vector maths on the CPU device, where that deadlocks.

There oneMKL waits for the whole in-order queue while it holds the GIL, and the queue may hold a
task that needs the GIL to let go of an array. dpnp's own kernels serve in its place.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from dpnp.backend.extensions.vm import _vm_impl


def decline_on(queue: Any) -> None:
    """Make dpnp's tests of whether oneMKL can take a call say no, for this queue alone."""
    for name in dir(_vm_impl):
        if name.endswith("_to_call"):
            setattr(_vm_impl, name, functools.partial(_unless, queue, getattr(_vm_impl, name)))


def _unless(declined: Any, test: Callable[..., bool], queue: Any, *arrays: Any) -> bool:
    return queue != declined and test(queue, *arrays)
