"""The checks of the committed modules, applied to a corpus of generated ones."""

from __future__ import annotations

import ctypes
import os
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING
from unittest import mock

from xsparse.codegen import Kernel
from xsparse.codegen import Launch as Launcher
from xsparse.codegen.strided import reach

from . import _access, _races, gpu_gate
from ._corpus import Sample
from ._launches import LANES, Argument, Launch, Launches, Span
from ._recording import cpu_backend, recording

if TYPE_CHECKING:
    from xsparse.backends.xpu._runtime.buffers import Buffer


def launches_of(samples: Sequence[Sample]) -> Launches:
    """Run each sample under the GPU's plan, and keep the first launch of each generated module."""
    from xsparse.backends.xpu._runtime.engine import SpirvEngine
    from xsparse.backends.xpu._runtime.spirv_emitter import module_of

    original, stream, launches = SpirvEngine.compile, cpu_backend()._stream, Launches()

    def compile_recording(engine: SpirvEngine, kernel: Kernel) -> Launcher[Buffer]:
        launch, spirv = original(engine, kernel), module_of(kernel, engine.target.group_size)
        name = f"{sample.name} ({len(launches)})"

        def recorded(
            groups: int, buffers: Sequence[Buffer], skips: Sequence[int], numbers: Sequence[int]
        ) -> None:
            spans, ranges = _spans(buffers, skips)
            stream.wait()
            before = [ctypes.string_at(each.start, len(each)) for each in ranges]
            launch(groups, buffers, skips, numbers)
            stream.wait()
            after = [ctypes.string_at(each.start, len(each)) for each in ranges]
            arguments: list[Argument] = [*spans, *numbers]
            made = Launch(name, (0, 0, groups, 1), arguments, before, after, spirv)
            launches.setdefault(name, [made])

        return recorded if engine.target.group_size == LANES else launch

    with mock.patch.object(SpirvEngine, "compile", compile_recording), recording():
        for sample in samples:
            sample.call(*sample.inputs())
    return launches


def _spans(buffers: Sequence[Buffer], skips: Sequence[int]) -> tuple[list[Span], list[range]]:
    """Give each array the memory that its view reaches, and no more. Those that meet share one."""
    from xsparse.backends.xpu._runtime.buffers import address_of, layout_of

    def reached(buffer: Buffer) -> range:
        low, high = (
            address_of(buffer) + buffer.dtype.itemsize * n for n in reach(layout_of(buffer))
        )
        return range(low, high + buffer.dtype.itemsize)

    ranges: list[range] = []
    for each in sorted(map(reached, buffers), key=lambda each: each.start):
        if ranges and each.start < ranges[-1].stop:
            last = ranges.pop()
            each = range(last.start, max(last.stop, each.stop))
        ranges.append(each)
    spans = []
    for buffer, skip in zip(buffers, skips, strict=True):
        start = address_of(buffer) + skip
        memory = next(place for place, each in enumerate(ranges) if address_of(buffer) in each)
        first, stop = ranges[memory].start, ranges[memory].stop
        spans.append(Span(memory, start - first, stop - start, buffer.dtype.name))
    return spans, ranges


def _module_faults(launches: list[Launch], every_gpu: bool) -> list[str]:
    name, spirv = launches[0].module, launches[0].spirv
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, name)).write_bytes(spirv)
        found = gpu_gate.faults(path, "float64" in name, every_gpu=every_gpu)
    if fault := _races.replay(launches):
        return [*found, f"{name} fails in Oclgrind: {fault}"]
    if (caught := _races.deletions_caught(launches)) and not any(caught):
        found.append(f"{name} runs clean without any one of its barriers")
    return found


def faults(samples: Sequence[Sample], every_gpu: bool) -> Iterator[str]:
    """Say which of the samples' modules spill, use float64, race, stray or scatter their loads."""
    launches = launches_of(samples)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for found in pool.map(lambda each: _module_faults(each, every_gpu), launches.values()):
            yield from found
    with _access.traced() as counts:
        for sample in samples:
            inputs = sample.inputs()
            counts.clear()
            sample.call(*inputs)
            own = counts["generated"]
            if (lines := own["load lines"] / (own["loads"] or 1)) > sample.most_lines:
                yield f"a load of {sample.name} touches {lines:.1f} lines, over {sample.most_lines}"
    print(f"{len(samples)} calls generated {len(launches)} modules", flush=True)
