"""Recording the launches of the GPU's plan, as tests make them on the SYCL CPU device.

Usage: ``python -m tools._recording FILE``.
"""

from __future__ import annotations

import ctypes
import os
import subprocess
import sys
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING
from unittest import mock

import numpy as np

import xsparse as xs
from array_api.extend import resolve_device
from xsparse.backends.xpu._backend import XpuBackend
from xsparse.backends.xpu._runtime.plans import FORCED_PLANS, LaunchPlan, Tiling

from . import _manifest
from ._launches import LANES, Argument, Launch, Launches, Span, save

if TYPE_CHECKING:
    from xsparse.backends.xpu._runtime.buffers import Buffer
    from xsparse.backends.xpu._runtime.launch import Launcher

_LARGE, _TOO_LARGE = 1 << 13, 1 << 19  # The bytes of a launch's arrays.
_WORD = 8
_READING_ADDRESSES = ("concat_pieces",)  # From a table, which a replay cannot relocate.
_GROUPS = replace(FORCED_PLANS["groups"], lanes=LANES, min_tile_size=LANES)


class _FewTiles(LaunchPlan):
    """Two tiles soon need several rounds, without which many barriers do nothing."""

    def tile(self, size: int, *arguments: int, **options: int) -> Tiling:
        # What is too large to record is cut as usual, which keeps its sums accurate.
        plan = self if size < _TOO_LARGE // 2 else _GROUPS
        return LaunchPlan.tile(plan, size, *arguments, **options)


PLAN = _FewTiles(**asdict(replace(_GROUPS, max_tiles=2)))


def gpu_modules() -> list[str]:
    """Name the modules that a GPU runs, and whose launches can be replayed."""
    names = (name for name in _manifest.read()["modules"] if not name.endswith("_chunks"))
    return [name for name in names if not name.startswith(_READING_ADDRESSES)]


def cpu_backend() -> XpuBackend:
    """Return the SYCL CPU device's backend."""
    backend = resolve_device("xpu")._backend
    if not isinstance(backend, XpuBackend) or backend.is_gpu:
        sys.exit("this needs the SYCL CPU device: set ONEAPI_DEVICE_SELECTOR=opencl:cpu")
    return backend


def record(path: Path) -> None:
    """Write launches of every module to a file."""
    command = [sys.executable, "-m", "tools._recording", str(path)]
    if subprocess.run(command, cwd=_manifest.TOOLS.parent, check=False).returncode:
        sys.exit("a test failed while its launches were recorded")


@contextmanager
def recording() -> Iterator[Launches]:
    """Run on `PLAN`, and of a module's launches with each trait, keep the smallest."""
    from xsparse.backends.xpu._runtime.launch import Launcher

    original, launches = Launcher.__call__, Launches()
    smallest: dict[tuple[str, Hashable], tuple[int, Launch]] = {}

    def call(
        run: Launcher, kernel: str | tuple[str, ...], tiling: Tiling, *given: Buffer | int | None
    ) -> None:
        if run.plan.lanes != LANES or not tiling.groups:
            return original(run, kernel, tiling, *given)
        name = run.module_name(kernel)
        kinds = [kind for _, kind in run._modules.load(name).arguments]
        arguments, ranges = _describe(kinds, given)
        size = sum(map(len, ranges))
        traits = [(name, trait) for trait in _traits(tiling, arguments, size)]
        better = [each for each in traits if size < smallest.get(each, (_TOO_LARGE,))[0]]
        before = _read(run, ranges) if better else []
        original(run, kernel, tiling, *given)
        if better:
            launch = Launch(
                name, (*tiling[:3], tiling.layers), arguments, before, _read(run, ranges)
            )
            smallest.update(dict.fromkeys(better, (size, launch)))
        return None

    backend = cpu_backend()
    own = Launcher(backend._stream, backend._launchers[None]._modules, PLAN)
    with (
        mock.patch.dict(backend._launchers, dict.fromkeys(backend._launchers, own)),
        mock.patch.object(Launcher, "__call__", call),
        backend.forcing("groups"),
        xs.default_device("xpu"),
    ):
        yield launches
    kept = {id(launch): (size, launch) for size, launch in smallest.values()}
    for _, launch in sorted(kept.values(), key=lambda each: each[0]):
        launches.setdefault(launch.module, []).append(launch)


def _describe(
    kinds: list[str], given: Sequence[Buffer | int | None]
) -> tuple[list[Argument], list[range]]:
    """Return the arguments, and the addresses of the memories that their arrays are in."""
    from xsparse.backends.xpu._runtime.buffers import address_of
    from xsparse.backends.xpu._runtime.launch import divisor

    arrays: dict[int, Buffer] = {}
    arguments: list[Argument] = []
    for place, (kind, value) in enumerate(zip(kinds, given, strict=True)):
        if kind in ("int", "divisor"):
            number = int(value)  # type: ignore[arg-type]
            arguments.append(number if kind == "int" else divisor(number))
        else:
            arguments.append(None)
            if value is not None and value.size:  # type: ignore[union-attr]
                arrays[place] = value  # type: ignore[assignment]
    ranges: list[range] = []
    for place, array in sorted(arrays.items(), key=lambda each: address_of(each[1])):
        start = address_of(array)
        first, stop = start - start % _WORD, start + array.nbytes
        if ranges and first < ranges[-1].stop:
            first, stop = ranges[-1].start, max(stop, ranges.pop().stop)
        ranges.append(range(first, stop))
        arguments[place] = Span(len(ranges) - 1, start - first, array.nbytes, array.dtype.name)
    return arguments, ranges


def _traits(tiling: Tiling, arguments: list[Argument], size: int) -> Iterator[Hashable]:
    """Tell apart the launches that may take other branches, and among them the busy ones."""
    is_large = size >= _LARGE
    yield "tiles", tiling.tiles > 1, tiling.layers > 1, is_large
    yield "rounds", (min(tiling.span, tiling.size) // LANES).bit_length() // 2, tiling.tiles > 1
    for place, value in enumerate(arguments):
        if isinstance(value, Span):
            yield place, value.dtype[-2:], is_large
        else:
            number = value[0] if isinstance(value, tuple) else value
            yield place, number if number in (None, 0, 1) else 2, is_large


def _read(run: Launcher, ranges: list[range]) -> list[bytes]:
    """The CPU device's memory is the host's."""
    run.stream.wait()
    return [ctypes.string_at(each.start, len(each)) for each in ranges]


def main(path: str) -> None:
    """Run the cases of every operation, and then the tests of the kernels that none reaches."""
    import pytest

    from conformance.ops.trial import CASES, settings_of  # type: ignore[attr-defined]

    os.environ.setdefault("SYCL_PROGRAM_APPEND_COMPILE_OPTIONS", "-cl-opt-disable")  # As tests do.
    tests = sorted(map(str, Path("tests/xpu").glob("test_*_kernels.py")))
    with recording() as launches:
        for function in dict.fromkeys(each for own in CASES.values() for each in own):
            for settings in settings_of(function):  # type: ignore[no-untyped-call]
                function(resolve_device("xpu"), np.random.default_rng(0), **settings)
        status = pytest.main(["-q", "-k", "not chunks and not gives_way", *tests])
    save(Path(path), launches)
    sys.exit(status)


if __name__ == "__main__":
    main(*sys.argv[1:])
