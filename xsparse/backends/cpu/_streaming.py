"""Large elementwise calls and copies: NumPy's own, on slices, in parallel, into recycled memory."""

from __future__ import annotations

import contextvars
from collections.abc import Callable

import numpy as np

from ._jit import chunk_count, run_tasks
from ._memory import Buffer, empty

MIN_PARALLEL_SIZE = 2**20  # Fewer elements stay in one core's cache, and threads only slow them.
_MIN_SLICE, _MAX_SLICE, _SLICE_COUNT = 2**18, 2**21, 64


def mapped(ufunc: np.ufunc, *operands: Buffer | complex) -> Buffer:
    """Call a ufunc of one result."""
    arrays = [x for x in operands if isinstance(x, np.ndarray)]
    widest = max(arrays, key=np.size, default=None)
    if (
        widest is None
        or widest.size < MIN_PARALLEL_SIZE
        or not all(_is_flat(x, widest) for x in arrays)
    ):
        return ufunc(*operands)  # type: ignore[no-any-return]
    flat = [x.reshape(-1) if isinstance(x, np.ndarray) else x for x in operands]

    def sliced(part: slice) -> list[Buffer | complex]:
        return [x[part] if isinstance(x, np.ndarray) and x.size > 1 else x for x in flat]

    out = empty((widest.size,), ufunc(*sliced(slice(0))).dtype)
    in_slices(lambda part: ufunc(*sliced(part), out=out[part]), out.size)
    return out.reshape(widest.shape)


def copy(target: Buffer, source: Buffer) -> None:
    """Do ``target[...] = source``."""
    is_flat = (
        target.size >= MIN_PARALLEL_SIZE and target.flags.c_contiguous and _is_flat(source, target)
    )
    if is_flat and source.dtype == target.dtype and not np.may_share_memory(target, source):
        to, items = target.reshape(-1), np.broadcast_to(source.reshape(-1), target.size)
        in_slices(lambda part: np.copyto(to[part], items[part]), to.size)
    else:
        target[...] = source


def _is_flat(x: Buffer, widest: Buffer) -> bool:
    fits = x.shape == widest.shape or (x.size == 1 and x.ndim <= widest.ndim)
    return fits and x.flags.c_contiguous


def in_slices(compute: Callable[[slice], object], size: int, step: int = 0) -> None:
    """Call `compute` on the slices of a range, in parallel. They ignore the thread count."""
    # Each slice takes the GIL, so there are few.
    step = step or min(max(size // _SLICE_COUNT // _MIN_SLICE * _MIN_SLICE, _MIN_SLICE), _MAX_SLICE)
    context = contextvars.copy_context()  # It holds NumPy's error state.
    run_tasks(
        lambda number: context.copy().run(compute, slice(number * step, (number + 1) * step)),
        chunk_count(size, step),
    )
