"""Builds the kernels of fused functions with LLVM, and runs them on our threads."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from array_api.extend import DType

from ...codegen import Engine, Kernel, Launch, Target
from ...codegen.functions import TRANSCENDENTAL
from ...codegen.graph import ArrayType
from ...codegen.strided import Shape, View
from ._jit import link_ir, run_chunks, thread_count
from ._llvm_emitter import ENTRY_POINT, source_of
from ._memory import Buffer, empty

TARGET = Target(group_size=1, tile_size=2**14, busy_groups=128)
FORCED_TARGET = Target(group_size=1, tile_size=256, busy_groups=16)  # So that tests cross edges.
MIN_SIZE = 2**13  # Below it NumPy is done before a kernel would have been launched.


class LlvmEngine(Engine[Buffer]):
    """Generated kernels on NumPy's arrays."""

    name = "llvm"

    def __init__(self, is_forced: bool) -> None:
        super().__init__(FORCED_TARGET if is_forced else TARGET)
        self.min_size = 0 if is_forced else MIN_SIZE

    def compile(self, kernel: Kernel) -> Launch[Buffer]:
        code = link_ir(source_of(kernel), ENTRY_POINT, passes=1)

        def launch(
            groups: int, buffers: Sequence[Buffer], skips: Sequence[int], integers: Sequence[int]
        ) -> None:
            fields: list[int | Buffer] = [*buffers, *skips, *integers]
            run_chunks(code.addresses[ENTRY_POINT], groups, fields, thread_count(groups))

        return launch

    def declines(self, name: str, dtype: DType) -> bool:
        """Keep NumPy's special values of complex functions, and its faster float64 powers."""
        if dtype.kind == "c":
            return name in TRANSCENDENTAL or name in ("sqrt", "sign")
        return name == "pow" and dtype == np.float64

    def allocate(self, dtype: DType, shape: Shape, strides: Shape | None) -> Buffer:
        new = empty(shape, dtype)
        return new if strides is None else self.view(new, View(shape, strides), True)

    def describe(self, buffer: Buffer) -> ArrayType:
        strides, size = buffer.strides, buffer.itemsize
        if strides == (size,):
            return buffer.dtype, buffer.shape, (1,)
        if any([stride % size for stride in strides]):  # noqa: C419 (a list is quicker)
            raise BufferError("a field of a record array has strides that are not whole elements")
        return buffer.dtype, buffer.shape, tuple([stride // size for stride in strides])

    def address(self, buffer: Buffer) -> int:
        return int(buffer.__array_interface__["data"][0])

    def overlap(self, first: Buffer, second: Buffer) -> bool | None:
        if first is not second and not np.may_share_memory(first, second):
            return None
        return super().overlap(first, second)

    def view(self, buffer: Buffer, view: View, may_write: bool) -> Buffer:
        size, memory = buffer.itemsize, buffer.ravel("K")
        strides = [stride * size for stride in view.strides]
        seen: Buffer = np.ndarray(view.shape, buffer.dtype, memory, view.offset * size, strides)
        seen.flags.writeable = may_write
        return seen

    def is_writable(self, buffer: Buffer) -> bool:
        return buffer.flags.writeable
