"""Launching a kernel: checking its arguments against the manifest and queueing it."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from dpctl.memory import MemoryUSMDevice

from array_api.backend import note_step
from array_api.extend import DType

from ....codegen.eager import Eager
from .buffers import Buffer, Pooled, view
from .engine import SpirvEngine
from .modules import Modules, manifest
from .plans import FORCED_PLANS, SUB_GROUP_WIDTH, LaunchPlan, Tiling
from .stream import Stream
from .submit import Submitter

_INT32, _INT64 = np.dtype(np.int32), np.dtype(np.int64)

# Which of the kernel's own arguments are pointers, for each kind that is not just one pointer.
_PARTS = {"int": [False], "divisor": [False] * 3, "index": [True, False]}


class _Parameter(NamedTuple):
    label: str
    kind: str
    dtypes: tuple[DType, ...]  # If there are none, any array that is aligned to `word` bytes.
    word: int


class _Prepared(NamedTuple):
    name: str
    parameters: list[_Parameter]
    submit: Submitter


class Launcher:
    """Launches kernels on one stream under one plan."""

    def __init__(self, stream: Stream, modules: Modules, plan: LaunchPlan) -> None:
        self.stream = stream
        self.plan = plan
        self.empty = stream.empty
        self.tile = plan.tile
        self._modules = modules
        self._ready: dict[str | tuple[str, ...], _Prepared] = {}
        self.generated = Eager(SpirvEngine(stream, modules, plan))
        self._nothing = MemoryUSMDevice(8, queue=stream.queue)
        self._nowhere = self._nothing._pointer

    def __call__(
        self, kernel: str | tuple[str, ...], tiling: Tiling, *arguments: Buffer | int | None
    ) -> None:
        """Queue a kernel, named alone or with its build's dtypes, as in ``("gather", "u4")``.

        An array that the kernel will not touch may be None.
        """
        groups = tiling.tiles * tiling.layers
        if not groups:
            return
        stream = self.stream
        stream.queue  # noqa: B018 (refuses a forked child)
        name, parameters, submit = self._ready.get(kernel) or self._prepare(kernel)
        if len(arguments) != len(parameters):
            raise TypeError(f"{name} takes {len(parameters)} arguments, not {len(arguments)}")

        packed: list[int] = []
        arrays: list[Buffer] = []
        value: Any
        for (label, kind, dtypes, word), value in zip(parameters, arguments):  # noqa: B905
            if kind == "int":
                packed.append(value)
            elif kind == "divisor":
                packed += divisor(value)
            elif value is None:
                packed += (self._nowhere, 0) if kind == "index" else (self._nowhere,)
            else:
                if type(value) is Pooled:
                    address, is_contiguous = value.address, True
                else:
                    array = value.get_array()
                    address, is_contiguous = array._pointer, array.flags.c_contiguous
                suits = value.dtype in dtypes if dtypes else not (address % word and value.size)
                if not (suits and is_contiguous):
                    raise TypeError(
                        f"{name} needs contiguous {kind} for {label}, got {value.dtype} of shape "
                        f"{value.shape} and strides {value.get_array().strides}"
                    )
                packed.append(address)
                arrays.append(value)
                if kind == "index":
                    packed.append(value.itemsize == 8)

        note_step("spirv", name)
        most, (size, span, tiles, _) = self.plan.groups_per_launch, tiling
        for first in range(0, groups, most):
            submit(min(groups - first, most), size, span, tiles, first, *packed)
        stream.note_launch(arrays)

    @functools.cached_property
    def grouped(self) -> Launcher:
        """The launcher for a kernel that has only a "groups" build.

        On the CPU device a work-group is then one sub-group, which runs as one vector.
        """
        if self.plan.lanes > 1:
            return self
        plan = replace(self.plan, name="groups", lanes=SUB_GROUP_WIDTH)
        return Launcher(self.stream, self._modules, plan)

    def module_name(self, kernel: str | tuple[str, ...]) -> str:
        """Name the module that is this plan's build of a kernel."""
        shared = kernel if isinstance(kernel, str) else "_".join(kernel)
        own = f"{shared}_{self.plan.name}"
        return own if own in manifest() else shared

    def _prepare(self, kernel: str | tuple[str, ...]) -> _Prepared:
        key = (kernel,) if isinstance(kernel, str) else kernel
        module, lanes = self._modules.load(self.module_name(kernel)), self.plan.lanes
        per_group, per_lane = module.scratch
        are_pointers = [each for _, kind in module.arguments for each in _PARTS.get(kind, [True])]
        # The size, span and tiles of a tiling, and the launch's first work-group, come first.
        kinds = "qqqqL" + "".join("P" if is_pointer else "q" for is_pointer in are_pointers)
        scratch = per_group + per_lane * lanes
        submit = Submitter(self.stream.route, module.kernel, kinds, lanes, scratch)
        parameters = [_parameter(*argument) for argument in module.arguments]
        self._ready[kernel] = _Prepared(key[0], parameters, submit)
        return self._ready[kernel]

    def usage(self) -> dict[str, bool]:
        """Name the modules that this plan has on this device, and tell whether each has run."""
        others = tuple(f"_{name}" for name in FORCED_PLANS if name != self.plan.name)
        return {
            name: self._modules.is_loaded(name)
            for name, entry in manifest().items()
            if not name.endswith(others)
            and (self.stream.has_float64 or not entry["float64"])
            and ("_xmx" not in name or f"_xmx{self.plan.xmx_width}_" in name)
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


def _parameter(label: str, kind: str) -> _Parameter:
    if kind.startswith("words"):
        return _Parameter(label, kind, (), int(kind[5:]))
    dtypes = (_INT32, _INT64) if kind in _PARTS else (np.dtype(kind),)
    return _Parameter(label, kind, dtypes, 1)


@functools.lru_cache(maxsize=256)
def divisor(value: int) -> tuple[int, int, int]:
    """Return the fields of a kernel's `Divisor`. Zero, which divides nothing, stands as one.

    With ``2**shift >= value``, rounding ``2**(63 + shift) / value`` up errs by at most one, which
    is too little to change the quotient of any dividend below ``2**63``.
    """
    value = max(value, 1)
    shift = (value - 1).bit_length()
    return value, (1 << 63 + shift) // value + 1 - (1 << 64), shift


FLOATS = np.float32, np.float64


def bits(value: object, dtype: DType) -> int:
    """Return a real scalar's bits in `dtype`, as the int64 that a kernel's `from_bits` takes."""
    return int.from_bytes(np.asarray(value, dtype).tobytes().ljust(8, b"\0"), "little", signed=True)


def build_of(buffer: Buffer) -> str:
    """Name the build of a kernel for an array's dtype, as in ``"f4"``."""
    return f"{buffer.dtype.kind}{buffer.dtype.itemsize}"
