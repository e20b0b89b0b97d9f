"""Runs a plan, in such a way that running out of memory or Ctrl-C loses as little as it can."""

from __future__ import annotations

import functools

from array_api import Device
from array_api.extend import Buffer, open_profiles, record_kernel

from ..codegen import Engine
from ..codegen.program import Step, run_step
from ._planning import Plan

INTERRUPTED = "the computation of this array was interrupted inside xs.fuse"


class Run:
    """A plan that has been started.

    Attributes
    ----------
    lost
        The slots that will never be filled, because of `error`.
    """

    __slots__ = ("done", "error", "lost", "plan", "slots")

    def __init__(self, plan: Plan, slots: list[Buffer | complex | None]) -> None:
        self.plan, self.slots, self.done = plan, slots, 0
        self.lost: set[int] = set()
        self.error: BaseException | None = None

    def resume(self, engine: Engine[Buffer], recorded_on: Device | None, reason: str) -> None:
        """Run the steps that are left. One that lacks memory is lost, with all that needs it."""
        for step in self.plan.program.steps[self.done :]:
            try:
                if self.lost and not self.lost.isdisjoint(step.buffers):
                    self._lose(step, self.error)
                elif recorded_on is not None and open_profiles():
                    launch = functools.partial(run_step, engine, step, self.slots)
                    record_kernel(recorded_on, step.calls, reason, launch)
                else:
                    run_step(engine, step, self.slots)
            except MemoryError as error:
                self._lose(step, error)
            except BaseException:
                if len(step.written) > len(step.allocations):  # It must not be done twice.
                    self._lose(step, RuntimeError(INTERRUPTED))
                    self.done += 1
                raise
            self.done += 1

    def _lose(self, step: Step[Buffer], error: BaseException | None) -> None:
        self.lost.update(slot for slot, *_ in step.allocations)
        self.error = self.error or error
