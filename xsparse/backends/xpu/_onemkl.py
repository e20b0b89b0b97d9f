"""Keeps dpnp's calls of oneMKL from deadlocking.

Some of them wait for the whole in-order queue while they hold the GIL, and the queue may hold a
task that needs the GIL to let go of an array, such as one that came through DLPack.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from dpnp.backend.extensions.fft import _fft_impl
from dpnp.backend.extensions.lapack import _lapack_impl
from dpnp.backend.extensions.vm import _vm_impl
from dpnp.fft import dpnp_utils_fft


def prevent_deadlocks(queue: Any) -> None:
    """Change how dpnp uses oneMKL, for this queue alone."""
    waiting = [(dpnp_utils_fft, "_commit_descriptor")]
    for module in (_fft_impl, _lapack_impl):
        routines = (n for n in dir(module) if n.startswith("_") and not n.startswith("__"))
        waiting += [(module, name) for name in routines]
    for module, name in waiting:
        setattr(module, name, functools.partial(_when_idle, queue, getattr(module, name)))
    if queue.sycl_device.is_cpu:
        # Vector maths is too common to wait for, and dpnp's own kernels can serve in its place.
        for name in dir(_vm_impl):
            if name.endswith("_to_call"):
                setattr(_vm_impl, name, functools.partial(_unless, queue, getattr(_vm_impl, name)))


def _when_idle(queue: Any, function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Wait without the GIL first, and again after: freeing a transform's descriptor waits too."""
    if not any(getattr(each, "sycl_queue", None) == queue for each in args):
        return function(*args, **options)
    queue.wait()
    result = function(*args, **options)
    queue.wait()
    return result


def _unless(declined: Any, test: Callable[..., bool], queue: Any, *arrays: Any) -> bool:
    return queue != declined and test(queue, *arrays)
