"""Builds and launches generated kernels on one stream."""

from __future__ import annotations

import math
import operator
import os
from collections.abc import Sequence

from array_api.extend import DType

from ....codegen import Engine, Kernel, Launch, Target
from ....codegen.strided import Shape, View
from .buffers import Buffer, address_of, is_writable, kind_of, restrided
from .modules import Modules
from .plans import LaunchPlan
from .spirv_emitter import ENTRY_POINT, module_of
from .stream import Stream
from .submit import Submitter


class SpirvEngine(Engine[Buffer]):
    """Generated kernels under one launch plan."""

    name = "spirv"
    # The SYCL runtime never frees a kernel that it was given, so building one twice would leak.
    max_kernels = math.inf

    def __init__(self, stream: Stream, modules: Modules, plan: LaunchPlan) -> None:
        super().__init__(Target(plan.lanes, plan.min_tile_size, min(plan.max_tiles, 256)))
        self._stream, self._modules, self._most = stream, modules, plan.groups_per_launch

    def compile(self, kernel: Kernel) -> Launch[Buffer]:
        stream, most, lanes = self._stream, self._most, self.target.group_size
        # The SYCL runtime's setting for the kernels that it compiles, which these stand in for.
        options = os.environ.get("SYCL_PROGRAM_APPEND_COMPILE_OPTIONS", "")
        built = self._modules.build(ENTRY_POINT, module_of(kernel, lanes), True, options)
        kinds = "P" * len(kernel.pointers) + "q" * (kernel.integers + 1)
        submit = Submitter(stream.route, built, kinds, lanes)

        def launch(
            groups: int, buffers: Sequence[Buffer], skips: Sequence[int], integers: Sequence[int]
        ) -> None:
            stream.queue  # noqa: B018 (refuses a forked child)
            pointers = list(map(operator.add, map(address_of, buffers), skips))
            for first in range(0, groups, most):
                submit(min(groups - first, most), *pointers, *integers, first)
            stream.note_launch(buffers)

        return launch

    def allocate(self, dtype: DType, shape: Shape, strides: Shape | None) -> Buffer:
        new = self._stream.empty(shape, dtype)
        return (
            new if strides is None or not new.size else self.view(new, View(shape, strides), True)
        )

    describe = staticmethod(kind_of)
    address = staticmethod(address_of)
    view = staticmethod(restrided)
    is_writable = staticmethod(is_writable)
