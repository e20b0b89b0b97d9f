"""Shares a target's trials among a few workers, and replaces any that is lost."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from ._results import Result
from ._worker import CannotRunError, Message, Target, Worker, WorkerLostError

_MAX_WORKERS = 4  # Each holds a compiler, and on a GPU its own share of the memory.
# The kit meets hundreds of generated kernels once each, and the SYCL CPU device compiles them three
# times faster unoptimised. Built modules do not read this setting, and a GPU is not given it.
_UNOPTIMISED = {"SYCL_PROGRAM_APPEND_COMPILE_OPTIONS": "-cl-opt-disable"}


class Run:
    """The check of one target. Entering it starts a worker, which lists the trials."""

    def __init__(self, target: Target, timeout: float) -> None:
        self._target, self._timeout = target, timeout
        self._settings: dict[str, str] = {}
        self._lock = threading.Lock()
        self._idle: list[Worker] = []
        self._started: list[Worker] = []
        self._is_closed = self._is_unreachable = False

    def __enter__(self) -> Self:
        try:
            worker, self.handshake = self._start()
        except BaseException:
            self.close()
            raise
        self._idle.append(worker)
        self._functions = {t["id"]: t["functions"] for t in self.handshake.get("trials", ())}
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End every worker."""
        with self._lock:
            self._is_closed = True
        for worker in self._started:
            worker.close()

    def trials(self, only: Sequence[str]) -> list[Message]:
        """List the trials. A name in `only` is a function, a trial, or the start of a trial's."""

        def is_chosen(trial: Message) -> bool:
            return trial["id"] in only or any(
                name in trial["functions"] or trial["id"].startswith(f"{name}/")
                for name in only
                if name not in self._functions
            )

        return [trial for trial in self.handshake["trials"] if not only or is_chosen(trial)]

    def check(self, trials: Iterable[Message], advance: Callable[[], None]) -> Result:
        """Run `trials`, and call `advance` after each."""
        handshake, start = self.handshake, time.perf_counter()
        result = Result(self._target, handshake["facts"], handshake["kernel_modules"])
        if result.modules and not result.facts["is_gpu"]:
            self._settings = _UNOPTIMISED
            self._idle.pop().close()
        groups: dict[str, list[str]] = {}
        for trial in trials:
            groups.setdefault(trial["group"], []).append(trial["id"])
        pool = ThreadPoolExecutor(min(_cores(), _MAX_WORKERS))
        try:
            list(pool.map(lambda group: self._run_group(group, result, advance), groups.values()))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        order = {trial["id"]: place for place, trial in enumerate(handshake["trials"])}
        for findings in (result.failures, result.inaccuracies):
            findings.sort(key=lambda finding: order[finding.case])
        result.seconds = time.perf_counter() - start
        return result

    def time(self, advance: Callable[[], None]) -> Result:
        """Time a few everyday operations, in one worker."""
        result = Result(self._target, self.handshake["facts"], {})
        self._run_group(self.handshake["timings"], result, advance)
        return result

    def _start(self) -> tuple[Worker, Message]:
        with self._lock:
            if self._is_closed:
                raise CannotRunError("the check was stopped")
            self._started.append(worker := Worker(self._target, self._timeout, self._settings))
        return worker, worker.handshake()

    def _run_group(self, group: list[str], result: Result, advance: Callable[[], None]) -> None:
        hung = set()
        for trial in group:
            # A function's other dtypes would each cost as long a wait.
            function = trial.partition("/")[0]
            is_futile = function in hung and self._functions.get(trial) == [function]
            outcome: Message = {"skipped": f"{function} hung in another case"}
            if not is_futile:
                outcome = self._run(trial)
            if outcome.get("failure", {}).get("kind") == "hang":
                hung.add(function)
            with self._lock:
                result.add(trial, outcome)
            advance()

    def _run(self, trial: str) -> Message:
        with self._lock:
            worker = self._idle.pop() if self._idle else None
        last: Message = {"function": trial.partition("/")[0], "call": f"the case {trial}"}
        if worker is None and self._is_unreachable:
            return {"skipped": "no new process could start on the device"}
        try:
            worker = worker or self._start()[0]
        except CannotRunError as error:
            # A crash may leave a GPU unusable, and then the findings so far matter most.
            self._is_unreachable = True
            return {"failure": last | {"kind": "crash", "message": str(error), "script": None}}
        worker.send(trial)
        try:
            while "done" not in (message := worker.receive()):
                last = message
            outcome: Message = message["done"]
        except WorkerLostError as error:
            failure = last | {"kind": error.kind, "message": str(error), "script": None}
            outcome = {"failure": failure, "retire": True}
        if outcome["retire"]:
            worker.close()
        else:
            with self._lock:
                self._idle.append(worker)
        return outcome


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
