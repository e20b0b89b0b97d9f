"""Running recorded launches in Oclgrind, a simulator that reports races and stray accesses.

Usage: ``python -m tools._oclgrind BITCODE LAUNCHES``. The findings go to standard error.
"""

from __future__ import annotations

import ctypes
import itertools
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path

from . import _manifest
from ._launches import LANES, Argument, Launch, Span, load, save
from ._repair import disassemble
from ._software import with_software_scalars, with_software_sub_groups, with_software_xmx

PROGRAMS = "oclgrind", "llvm-spirv-14", "opt-14", "spirv-dis", "spirv-as"
_LIBRARY = "/usr/lib/oclgrind/liboclgrind-rt.so"
_SETTINGS = {
    "OCLGRIND_DATA_RACES": "1",
    "OCLGRIND_UNIFORM_WRITES": "1",  # Two lanes that write the same value race too.
    "OCLGRIND_MAX_ERRORS": "1",
    "OCLGRIND_NUM_THREADS": "1",
    "OCLGRIND_LOCAL_MEM_SIZE": "65536",  # An Arc's.
}
_MOST_GROUPS = 3  # Of a launch with more, the first few are run, and the last.
_ANY_DEVICE, _READ_WRITE, _COPY, _REGION = 0xFFFFFFFF, 1, 32, 0x1220


def spirv_of(launch: Launch) -> bytes:
    """Return the module that was launched."""
    return launch.spirv or (_manifest.SPIRV / f"{launch.module}.spv").read_bytes()


def translate(module: bytes) -> str:
    """Return a module as LLVM assembly, with only its sub-group calls left to define."""
    with tempfile.NamedTemporaryFile(suffix=".spv") as file:  # It cannot read a pipe.
        Path(file.name).write_bytes(with_software_xmx(module))
        bitcode = _pipe(["llvm-spirv-14", "-r", "--spirv-target-env=CL1.2", "-o", "-", file.name])
    inline = "opt-14", "-S", "-passes=cgscc(inline),globaldce", "-inline-threshold=1000000"
    return with_software_scalars(_pipe(inline, bitcode).decode())


def findings(code: str, launches: Sequence[Launch]) -> str:
    """Replay launches of one module on its `translate`d code, and return the first fault if any."""
    assembly = disassemble(spirv_of(launches[0]))
    (name,) = re.findall(r'OpEntryPoint \S+ \S+ "(\w+)"', assembly)
    width = re.search(r"SubgroupSize (\d+)", assembly)
    # Oclgrind knows a kernel's local arrays by their names, and a generated module has none.
    for number in re.findall(r"^@(\d+) = .*addrspace\(3\)", code, re.MULTILINE):
        code = re.sub(rf"@{number}\b", f"@{name}.local{number}", code)
    code = with_software_sub_groups(code, name, LANES, int(width[1]) if width else 0)
    with tempfile.TemporaryDirectory() as folder:
        bitcode, listed = Path(folder, "module.bc"), Path(folder, "launches")
        bitcode.write_bytes(_pipe(["opt-14", "-passes=always-inline,early-cse"], code.encode()))
        save(listed, {name: list(launches)})
        with subprocess.Popen(
            [sys.executable, "-m", __name__, bitcode, listed],
            cwd=_manifest.TOOLS.parent,
            env=os.environ | _SETTINGS,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            assert process.stderr
            # A finding has at least so many lines, and after one the kernel may never end.
            if report := "".join(itertools.islice(filter(str.strip, process.stderr), 4)):
                process.kill()
            status = process.wait()
    return " ".join(report.split()) or (f"Oclgrind ended with status {status}" if status else "")


def _pipe(command: Sequence[str], source: bytes = b"") -> bytes:
    done = subprocess.run(command, input=source, capture_output=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed: {done.stderr.decode()}")
    return done.stdout


class _Simulator:
    """One kernel, built on Oclgrind's device."""

    def __init__(self, bitcode: bytes, name: str) -> None:
        self._opencl = ctypes.CDLL(_LIBRARY)
        platform, device = c_void_p(), c_void_p()
        self._call("GetPlatformIDs", 1, byref(platform), None)
        self._call("GetDeviceIDs", platform, c_uint64(_ANY_DEVICE), 1, byref(device), None)
        self._context = self._create("Context", None, 1, byref(device), None, None)
        self._queue = self._create("CommandQueue", self._context, device, c_uint64(0))
        binary = byref(c_size_t(len(bitcode))), byref(c_char_p(bitcode)), None
        program = self._create("ProgramWithBinary", self._context, 1, byref(device), *binary)
        self._call("BuildProgram", program, 0, None, b"", None, None)
        self._kernel = self._create("Kernel", program, name.encode())

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._opencl, f"cl{name}")(*arguments):
            sys.exit(f"cl{name} failed with {status}")

    def _create(self, name: str, *arguments: object) -> c_void_p:
        function, status = getattr(self._opencl, f"clCreate{name}"), c_int()
        function.restype = c_void_p
        created = c_void_p(function(*arguments, byref(status)))
        if status:
            sys.exit(f"clCreate{name} failed with {status.value}")
        return created

    def _set(self, place: int, value: c_int64 | c_void_p) -> None:
        self._call("SetKernelArg", self._kernel, place, c_size_t(8), byref(value))

    def _words(self, launch: Launch, memories: list[c_void_p]) -> list[c_int64 | c_void_p]:
        words: list[c_int64 | c_void_p] = []
        for declared, value in _declared(launch):
            if isinstance(value, Span):
                region = (c_size_t * 2)(value.offset, value.nbytes)
                part = memories[value.memory], c_uint64(_READ_WRITE), _REGION, region
                words.append(self._create("SubBuffer", *part))
            elif value is None:
                words.append(c_void_p())
            else:
                words += map(c_int64, value if isinstance(value, tuple) else [value])
            if declared.endswith(": index"):
                words.append(c_int64(isinstance(value, Span) and value.dtype == "int64"))
        return words

    def run(self, launch: Launch) -> None:
        """Run a launch. If that is all of it, exit unless it gave what the CPU device did."""
        flags = c_uint64(_READ_WRITE | _COPY)
        memories = [
            self._create("Buffer", self._context, flags, c_size_t(len(each)), each)
            for each in launch.before
        ]
        words = self._words(launch, memories)
        if not launch.spirv:
            for place, number in enumerate(launch.tiling[:3]):
                self._set(place, c_int64(number))
            per_group, per_lane = _manifest.read()["modules"][launch.module]["scratch"]
            scratch = c_size_t(8 * (per_group + per_lane * LANES))
            self._call("SetKernelArg", self._kernel, 4, scratch, None)
        for place, word in enumerate(words, start=0 if launch.spirv else 5):
            self._set(place, word)
        groups = launch.tiling[2] * launch.tiling[3]
        is_whole = groups <= _MOST_GROUPS
        for first, count in [(0, groups)] if is_whole else [(0, _MOST_GROUPS - 1), (groups - 1, 1)]:
            self._set(len(words) if launch.spirv else 3, c_int64(first))
            ranges = None, byref(c_size_t(count * LANES)), byref(c_size_t(LANES))
            self._call("EnqueueNDRangeKernel", self._queue, self._kernel, 1, *ranges, 0, None, None)
            self._call("Finish", self._queue)
        for declared, span in _declared(launch):
            if is_whole and isinstance(span, Span):
                found = ctypes.create_string_buffer(span.nbytes)
                part = memories[span.memory], 1, c_size_t(span.offset), c_size_t(span.nbytes)
                self._call("EnqueueReadBuffer", self._queue, *part, found, 0, None, None)
                expected = launch.after[span.memory][span.offset :][: span.nbytes]
                if found.raw != expected and not _are_close(found.raw, expected, span.dtype):
                    sys.exit(f"{declared} is not what the CPU device gave, for {launch.tiling}")


def _declared(launch: Launch) -> list[tuple[str, Argument]]:
    """Pair each argument with its name and kind."""
    if launch.spirv:
        return [(f"argument {place}", value) for place, value in enumerate(launch.arguments)]
    names = _manifest.read()["modules"][launch.module]["arguments"]
    return list(zip(names, launch.arguments, strict=True))


def _are_close(found: bytes, expected: bytes, dtype: str) -> bool:
    """Compilers may fuse a multiply and an add, and choose their own NaN."""
    import numpy as np  # Most of this process's start-up time, and seldom needed.

    left, right = (np.frombuffer(each, dtype) for each in (found, expected))
    with np.errstate(all="ignore"):
        return left.dtype.kind in "fc" and np.allclose(left, right, 1e-5, 1e-5, equal_nan=True)


def main(bitcode: str, listed: str) -> None:
    """Run each launch."""
    ((name, launches),) = load(Path(listed)).items()
    simulator = _Simulator(Path(bitcode).read_bytes(), name)
    for launch in launches:
        simulator.run(launch)


if __name__ == "__main__":
    main(*sys.argv[1:])
