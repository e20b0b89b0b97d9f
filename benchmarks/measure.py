"""Runs one workload: check that the contenders agree, then time them in turn."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

import xsparse as xs
from array_api.extend import HostArray

from . import libraries, machine
from .workload import PeerObject, Workload

_XPU_OVER_DPNP = 5.0
_CALLS_PER_TURN = 3
# Long enough for a library's idle threads to stop spinning before the next one's turn.
_PAUSE = 0.03


@dataclass
class Timing:
    """A contender's median time, and the range of its middle half as a share of that."""

    seconds: float
    spread: float


@dataclass
class Row:
    """xsparse on one device, in one workload."""

    workload: str
    device: str
    timing: Timing
    peers: dict[str, Timing]
    fastest_peer: str | None
    ratio: float | None
    target: float | None
    peak_bytes: int | None
    data_bytes: int
    share_of_limit: float


@dataclass
class _Contender:
    library: str
    device: xs.Device
    call: Callable[..., PeerObject]
    convert: Callable[[], list[object]]
    fresh: bool
    inputs: list[object] = field(default_factory=list)
    times: list[float] = field(default_factory=list)

    def prepared(self) -> Callable[[], object]:
        if self.fresh or not self.inputs:
            self.inputs = self.convert()
        xs.synchronize()

        def run() -> object:
            result = self.call(*self.inputs)
            if self.library == "dpnp":
                result.sycl_queue.wait()
            elif self.library == "graphblas":
                result.wait()
            elif self.library == "xsparse":
                xs.synchronize(self.device)
            return result

        return run

    def time(self) -> float:
        run = self.prepared()
        start = time.perf_counter()
        result = run()
        self.times.append(time.perf_counter() - start)
        del result
        return self.times[-1]

    def timing(self) -> Timing:
        low, median, high = np.quantile(self.times, [0.25, 0.5, 0.75])
        return Timing(float(median), float((high - low) / median))


def measure(
    workload: Workload,
    limits: dict[xs.Device, machine.Limits],
    rounds: int,
    skipped: dict[str, str],
) -> list[Row]:
    """Return a row for each device in `limits`. Peers that cannot load are added to `skipped`."""
    inputs = workload.make()
    ours = {device: _contender(workload, "xsparse", inputs, device) for device in limits}
    sycl = next((device for device in limits if device.kind == "xpu"), None)
    peers = {}
    for name in workload.calls:
        if name != "xsparse" and (sycl or name != "dpnp"):
            try:
                peers[name] = _contender(workload, name, inputs, sycl or next(iter(limits)))
            except ImportError as error:
                skipped[name.split()[0]] = str(error)
    everyone = {**{f"xsparse on {device}": each for device, each in ours.items()}, **peers}
    _check_agreement(workload.name, everyone)
    _take_turns(list(everyone.values()), rounds)

    rows = []
    for device, contender in ours.items():
        on_dpnp = device.kind == "xpu" and "dpnp" in peers
        rivals = {
            name: peer.timing() for name, peer in peers.items() if (name == "dpnp") == on_dpnp
        }
        fastest = min(rivals, key=lambda name: rivals[name].seconds, default=None)
        timing = contender.timing()
        data = machine.stored_bytes([contender.inputs, contender.prepared()()])
        least = data / limits[device].bandwidth
        if workload.flops:
            least = max(least, workload.flops(*inputs) / limits[device].flops)
        target = workload.target
        if target and device.kind != "cpu":
            target = _XPU_OVER_DPNP if on_dpnp else workload.xpu_target
        ratio = None if fastest is None else rivals[fastest].seconds / timing.seconds
        peak = None if device.is_gpu else machine.peak_bytes(contender.prepared())
        share = least / timing.seconds
        rows.append(
            Row(
                workload.name,
                str(device),
                timing,
                rivals,
                fastest,
                ratio,
                target,
                peak,
                data,
                share,
            )
        )
    return rows


def _contender(
    workload: Workload, name: str, inputs: tuple[object, ...], device: xs.Device
) -> _Contender:
    library = name.split()[0]
    module = libraries.load(library, machine.threads())

    def convert() -> list[object]:
        return [module, *(libraries.give(library, value, device) for value in inputs)]

    return _Contender(library, device, workload.calls[name], convert, workload.fresh)


def _check_agreement(workload: str, contenders: dict[str, _Contender]) -> None:
    expected = None
    for name, contender in contenders.items():
        # spconv's CPU convolution races with more than one thread. It is timed with all of them.
        alone = contender.library == "spconv"
        libraries.load(contender.library, 1 if alone else machine.threads())
        found = libraries.comparable(contender.prepared()())
        libraries.load(contender.library, machine.threads())
        expected = expected or found
        if len(found) != len(expected) or not all(map(_close, found, expected)):
            raise SystemExit(f"{workload}: {name} disagrees with {next(iter(contenders))}")


def _close(found: HostArray, expected: HostArray) -> bool:
    if found.shape != expected.shape or expected.dtype.kind != "f":
        return np.array_equal(found, expected)
    return bool(np.abs(found - expected).max(initial=0) <= 1e-4 * np.abs(expected).max(initial=0))


def _take_turns(contenders: list[_Contender], rounds: int) -> None:
    for _ in range(rounds):
        for contender in contenders:
            best = min(
                (min(c.times) for c in contenders if c.library != "xsparse" and c.times),
                default=None,
            )
            typical = statistics.median(contender.times or [0])
            # A slow peer that is far from being the fastest needs no more precision.
            if (
                contender.library not in ("xsparse", "dpnp")
                and best
                and typical > max(4 * best, 0.25)
            ):
                continue
            time.sleep(_PAUSE)
            for _ in range(_CALLS_PER_TURN):
                if contender.time() > 0.25:
                    break
