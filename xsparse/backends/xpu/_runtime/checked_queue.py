"""A SYCL queue whose waits and copies raise if the device fails.

dpctl's own wait for a queue aborts the process then, and its wait for an event returns as if all
were well. Only the event's status tells.
"""

from __future__ import annotations

import functools
from typing import NoReturn

import dpctl
from dpctl.memory import MemoryUSMDevice

_COMPLETE = dpctl.event_status_type.complete
# A failure stands for good: any array may be the output of a kernel that never finished.
_lost_devices: set[dpctl.SyclDevice] = set()


class CheckedQueue(dpctl.SyclQueue):  # type: ignore[misc]
    """An in-order queue. Arrays carry theirs, so dpnp's waits for our arrays come here too."""

    def wait(self) -> None:
        """Wait for everything that is queued."""
        if self._spare_bytes:
            # On the CPU device a thread that waits for a copy works on the queue meanwhile. One
            # that waits for a barrier does not, which costs a core.
            self.memcpy(self._spare_bytes[0], self._spare_bytes[1], 1)
        else:
            self.wait_for(self.submit_barrier())

    def memcpy(self, target: object, source: object, nbytes: int) -> None:
        """Copy bytes, and wait for that."""
        self.wait_for(self.memcpy_async(target, source, nbytes))

    def submit_barrier(self, events: list[dpctl.SyclEvent] | None = None) -> dpctl.SyclEvent:
        """Return an event that follows everything that is queued, or `events`."""
        try:
            return super().submit_barrier(events)
        except dpctl.SyclKernelSubmitError:
            self._fail()

    def wait_for(self, event: dpctl.SyclEvent) -> None:
        """Wait for an event of this device."""
        event.wait()
        if not (has_happened := self.has_happened(event)):
            # A wait can return early, if just then a host task hands the command to the driver.
            event.wait()
            has_happened = self.has_happened(event)
        if not has_happened or (_lost_devices and self.sycl_device in _lost_devices):
            self._fail()

    def has_happened(self, event: dpctl.SyclEvent) -> bool:
        """Tell whether an event is complete, without waiting."""
        try:
            return bool(event.execution_status == _COMPLETE)
        except ValueError:  # dpctl has no name for the status of one that failed.
            self._fail()

    @functools.cached_property
    def _spare_bytes(self) -> list[MemoryUSMDevice]:
        return [MemoryUSMDevice(1, queue=self) for _ in range(2) if self.sycl_device.is_cpu]

    def _fail(self) -> NoReturn:
        _lost_devices.add(self.sycl_device)
        raise RuntimeError(
            f"{self.sycl_device.name.strip()} did not finish its work, so the arrays on it are "
            "lost. A driver resets a GPU after a fault, or after some seconds in one kernel. The "
            "cpu device still works; start a new process to use this one again"
        ) from None
