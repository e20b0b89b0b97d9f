"""Launching a kernel: checking its arguments against the manifest and queueing it."""

from __future__ import annotations

import functools
from ctypes import c_longlong
from typing import cast

import dpctl
import numpy as np
from dpctl.memory import MemoryUSMDevice
from dpnp.tensor import usm_ndarray

from array_api.backend import note_step
from array_api.extend import DType

from .buffers import Buffer, memory_of, view
from .modules import Module, Modules, manifest
from .plans import FORCED_PLANS, LaunchPlan, Tiling
from .pool import Lease
from .stream import Stream

_INT32, _INT64 = np.dtype(np.int32), np.dtype(np.int64)


class Launcher:
    """Launches kernels on one stream under one plan."""

    def __init__(self, stream: Stream, modules: Modules, plan: LaunchPlan) -> None:
        self.stream = stream
        self.plan = plan
        self.empty = stream.empty
        self.tile = plan.tile
        self._modules = modules
        self._ready: dict[tuple[str, ...], tuple[Module, dpctl.LocalAccessor]] = {}
        self._nothing = MemoryUSMDevice(8, queue=stream.queue)

    def __call__(
        self, kernel: str | tuple[str, ...], tiling: Tiling, *arguments: Buffer | int | None
    ) -> None:
        """Queue a kernel, named alone or with its build's dtypes, as in ``("gather", "u4")``.

        An array that the kernel will not touch may be None.
        """
        groups, lanes = tiling.groups, self.plan.lanes
        if not groups:
            return
        key = (kernel,) if isinstance(kernel, str) else kernel
        queue = self.stream.queue
        module, scratch = self._ready.get(key) or self._prepare(key)
        if len(arguments) != len(module.arguments):
            raise TypeError(
                f"{key[0]} takes {len(module.arguments)} arguments, not {len(arguments)}"
            )

        packed = [*map(c_longlong, tiling[:3]), None, scratch]
        unpooled: list[object] = []
        for (label, kind), value in zip(module.arguments, arguments, strict=True):
            if kind == "int":
                packed.append(c_longlong(value))  # type: ignore[arg-type]
            elif kind == "divisor":
                packed += _packed_divisor(value)  # type: ignore[arg-type]
            elif value is None:
                packed += [self._nothing, c_longlong(0)] if kind == "index" else [self._nothing]
            else:
                array = (buffer := cast("Buffer", value)).get_array()
                if not _suits(array, kind):
                    raise TypeError(
                        f"{key[0]} needs contiguous {kind} for {label}, got "
                        f"{array.dtype} of shape {array.shape} and strides {array.strides}"
                    )
                packed.append(memory_of(buffer))
                if kind == "index":
                    packed.append(c_longlong(array.itemsize == 8))
                if not isinstance(array.usm_data, Lease):
                    unpooled.append(array)

        note_step("spirv", key[0])
        for first in range(0, groups, self.plan.groups_per_launch):
            packed[3] = c_longlong(first)
            count = min(groups - first, self.plan.groups_per_launch)
            event = queue.submit_async(module.kernel, packed, [count * lanes], [lanes])
        self.stream.last_launch = event
        if unpooled:
            self.stream.keep_until(event, unpooled)

    def _prepare(self, key: tuple[str, ...]) -> tuple[Module, dpctl.LocalAccessor]:
        shared = "_".join(key)
        own = f"{shared}_{self.plan.name}"
        module = self._modules.load(own if own in manifest() else shared)
        per_group, per_lane = module.scratch
        words = per_group + per_lane * self.plan.lanes
        self._ready[key] = module, dpctl.LocalAccessor("i8", (words,))
        return self._ready[key]

    def usage(self) -> dict[str, bool]:
        """Name the modules that this plan has on this device, and tell whether each has run."""
        others = tuple(f"_{name}" for name in FORCED_PLANS if name != self.plan.name)
        return {
            name: self._modules.is_loaded(name)
            for name, entry in manifest().items()
            if not name.endswith(others) and (self.stream.has_float64 or not entry["float64"])
        }

    def totals(self, tiling: Tiling) -> Buffer:
        """Allocate a count per work-group, with room for `scan_totals` to add their sum."""
        return self.empty((tiling.groups + 1,), _INT64)

    def scan_totals(self, totals: Buffer) -> None:
        """Replace the work-groups' counts by where each one's output starts, and then their sum."""
        self("scan_tiles", self.plan.whole(totals.size - 1), totals, None, totals, 0)

    def running_totals(self, counts: Buffer, out: Buffer, checked: bool = False) -> Buffer:
        """Write the running totals of `counts` to `out`, and return it."""
        tiling, bases = self.tile(counts.size), None
        if tiling.tiles > 1:
            bases = self.totals(tiling)
            self("tile_sums", tiling, counts, bases)
            self.scan_totals(bases)
        else:
            tiling = self.plan.whole(counts.size)
        self("scan_tiles", tiling, counts, bases, out, checked)
        return out

    def output_size(self, totals: Buffer) -> int:
        """Do `scan_totals`, and wait for the sum."""
        self.scan_totals(totals)
        return self.last(totals)

    def last(self, totals: Buffer) -> int:
        """Wait for the last of some int64 totals."""
        return int(self.stream.download(view(totals, (1,), _INT64, totals.size - 1))[0])


def _suits(array: usm_ndarray, kind: str) -> bool:
    if not array.flags.c_contiguous:
        return False
    if kind == "index":
        return array.dtype in (_INT32, _INT64)
    if kind.startswith("words"):
        return not array.size or array._pointer % int(kind[5:]) == 0
    return bool(array.dtype == kind)


def divisor(value: int) -> tuple[int, int, int]:
    """Return the fields of a kernel's `Divisor`. Zero, which divides nothing, stands as one.

    With ``2**shift >= value``, rounding ``2**(63 + shift) / value`` up errs by at most one, which
    is too little to change the quotient of any dividend below ``2**63``.
    """
    value = max(value, 1)
    shift = (value - 1).bit_length()
    return value, (1 << 63 + shift) // value + 1 - (1 << 64), shift


@functools.lru_cache(maxsize=256)
def _packed_divisor(value: int) -> tuple[c_longlong, ...]:
    return tuple(map(c_longlong, divisor(value)))


FLOATS = np.float32, np.float64


def bits(value: object, dtype: DType) -> int:
    """Return a real scalar's bits in `dtype`, as the int64 that a kernel's `from_bits` takes."""
    return int.from_bytes(np.asarray(value, dtype).tobytes().ljust(8, b"\0"), "little", signed=True)


def build_of(buffer: Buffer) -> str:
    """Name the build of a kernel for an array's dtype, as in ``"f4"``."""
    return f"{buffer.dtype.kind}{buffer.dtype.itemsize}"
