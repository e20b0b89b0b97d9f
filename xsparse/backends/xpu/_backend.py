"""A SYCL device as a backend."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Self

from array_api.backend import Backend, Overrides
from array_api.extend import DType

from ._runtime.discovery import open_devices
from ._runtime.plans import FORCED_PLANS, natural_plan, with_xmx

if TYPE_CHECKING:
    from dpctl import SyclDevice
    from numpy.typing import NDArray

    from ...codegen import Engine
    from ._runtime.buffers import Buffer
    from ._runtime.sharing import SharedSyclQueue


class XpuBackend(Backend["Buffer"]):
    """dpnp arrays in the memory of one SYCL device, on one in-order queue."""

    library = "dpnp"
    modes = ("chunks", "groups")

    def __init__(self, device: SyclDevice) -> None:
        # These import dpctl, which may be absent and must wait until `open_devices` has set it up.
        from . import _dense
        from ._runtime import buffers, launch, modules, stream, words

        self.is_gpu = device.is_gpu
        self.name = device.name.strip() + ("" if self.is_gpu else " (SYCL CPU device, not a GPU)")
        self.driver = f"{device.backend.name} {device.driver_version}"
        self.has_float64 = device.has_aspect_fp64 and os.environ.get("XSPARSE_XPU_FLOAT64") != "0"
        self._stream = stream.Stream(device, self.has_float64)
        self._dense, self._contiguous, self._view = _dense, words.contiguous, buffers.view
        self._buffers, self._pooled = buffers, buffers.Pooled
        loaded = modules.Modules(self._stream)
        plans = [(None, with_xmx(natural_plan(device), device)), *FORCED_PLANS.items()]
        self._launchers = {
            mode: launch.Launcher(self._stream, loaded, plan) for mode, plan in plans
        }
        self.kernel_functions = _dense.KERNEL_FUNCTIONS
        self.default_mode = self._launchers[None].plan.name
        self.primitives = Overrides(
            f"{__package__}.ops", lambda *_: self._launchers[self.mode], self
        )

    @classmethod
    def discover(cls) -> Sequence[Self]:
        return open_devices(cls)

    def empty(self, shape: tuple[int, ...], dtype: DType) -> Buffer:
        return self._stream.empty(shape, dtype)

    def from_host(self, array: NDArray[Any]) -> Buffer:
        return self._stream.upload(array)

    def to_host(self, buffer: Buffer) -> NDArray[Any]:
        return self._stream.download(self.contiguous(buffer))

    def adopt(self, obj: object) -> Buffer | None:
        import dpnp

        from ._runtime.buffers import wrap
        from ._runtime.dlpack import view_foreign

        queue = self._stream.queue
        if isinstance(obj, dpnp.ndarray | dpnp.tensor.usm_ndarray):
            array = dpnp.get_usm_ndarray(obj)
        elif (array := view_foreign(obj, queue)) is None:
            return None
        if array.sycl_device != queue.sycl_device or array.sycl_context != queue.sycl_context:
            return None
        if array.sycl_queue != queue:
            # Our queue knows nothing of the work that fills it.
            queue.wait_for(array.sycl_queue.submit_barrier())
            array = array.to_device(queue)
        else:
            self._stream.move_to(queue)
        return wrap(array[...])

    def to_dlpack(self, buffer: Buffer, copy: bool | None, **options: object) -> object:
        from ._runtime.dlpack import export

        if copy:
            source, buffer = buffer, self.empty(buffer.shape, buffer.dtype)
            self.assign(buffer, ..., source)
        self.synchronize()
        return export(buffer, **options)

    def share_queue(self, address: int) -> SharedSyclQueue | None:
        from ._runtime.sharing import share_queue

        return share_queue(self._stream, address)

    def contiguous(self, buffer: Buffer) -> Buffer:
        if type(buffer) is self._pooled:
            return buffer
        return self._contiguous(self._launchers[self.mode], buffer)

    def reshape(self, buffer: Buffer, shape: tuple[int, ...]) -> Buffer:
        return self._view(buffer, shape, buffer.dtype)

    def strides(self, buffer: Buffer) -> tuple[int, ...]:
        return self._buffers.kind_of(buffer)[2]

    def read_only(self, buffer: Buffer) -> Buffer:
        return self._buffers.restrided(buffer, self._buffers.layout_of(buffer), may_write=False)

    def part(self, buffer: Buffer, name: str) -> Buffer:
        return self._buffers.part_of(buffer, name)

    def function(self, name: str) -> Callable[..., Any]:
        return self._dense.function(name, lambda: self._launchers[self.mode])

    def assign(
        self, buffer: Buffer, key: EllipsisType | tuple[Buffer, ...], value: Buffer | complex
    ) -> None:
        self._dense.assign(self._launchers[self.mode], buffer, key, value)

    def update(self, name: str, buffer: Buffer, other: Buffer | complex) -> bool:
        return self._dense.update(self._launchers[self.mode], name, buffer, other)

    @property
    def engine(self) -> Engine[Buffer]:
        """What runs the kernels of `xs.fuse`."""
        return self._launchers[self.mode].generated.engine

    def check_result(self, name: str, size: int) -> None:
        self._dense.check_size(name, size)

    def kernel_modules(self) -> dict[str, bool]:
        """Name the modules that the current plan can launch, and tell whether it has."""
        return self._launchers[self.mode].usage()

    def synchronize(self) -> None:
        self._stream.wait()

    def release_memory(self) -> None:
        """Hand the memory that is cached for reuse back to the driver."""
        from ._runtime.dlpack import wait_for_consumers

        self._stream.wait()
        wait_for_consumers()
        self._stream.pool.clear()
