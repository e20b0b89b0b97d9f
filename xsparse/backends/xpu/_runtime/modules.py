"""The built SPIR-V modules, each compiled for the device when it is first launched."""

from __future__ import annotations

import functools
import json
import threading
from importlib import resources
from typing import NamedTuple, TypedDict

import dpctl.program
from dpctl.program import SyclKernel

from .binary_cache import BinaryCache
from .plans import EXACT_DIVISION
from .stream import Stream

_FOLDER = resources.files(__package__.rpartition(".")[0]) / "spirv"


class Entry(TypedDict):
    """What the manifest says of a module, as far as a launch needs it."""

    arguments: list[str]
    scratch: list[int]
    float64: bool
    divides_floats: bool


class Module(NamedTuple):
    """A kernel that is ready to launch, with the names and kinds of its arguments."""

    kernel: SyclKernel
    arguments: tuple[tuple[str, ...], ...]
    scratch: tuple[int, ...]


@functools.cache
def manifest() -> dict[str, Entry]:
    """Describe each module, by name."""
    return dict(json.loads((_FOLDER / "manifest.json").read_bytes())["modules"])


class Modules:
    """One device's compiled modules."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._loaded: dict[str, Module] = {}
        self._lock = threading.RLock()  # A signal handler may launch a kernel too.

    def load(self, name: str) -> Module:
        """Return a module, compiling it at most once."""
        with self._lock:
            if name not in self._loaded:
                self._loaded[name] = self._compile(name)
            return self._loaded[name]

    def is_loaded(self, name: str) -> bool:
        """Tell whether a launch has asked for a module."""
        return name in self._loaded

    def _compile(self, name: str) -> Module:
        entry, device = manifest()[name], self._stream.device
        if entry["float64"] and not self._stream.has_float64:
            raise TypeError(f"{device.name} has no float64, which {name} needs: use float32")
        spirv = (_FOLDER / f"{name}.spv").read_bytes()
        kernel = self.build(name, spirv, entry["divides_floats"])
        arguments = tuple(tuple(argument.split(": ")) for argument in entry["arguments"])
        return Module(kernel, arguments, tuple(entry["scratch"]))

    def build(self, name: str, spirv: bytes, divides_floats: bool, options: str = "") -> SyclKernel:
        """Compile the entry point `name` of any module for the device."""
        if divides_floats:
            options = f"{EXACT_DIVISION[self._stream.device.backend.name]} {options}".strip()
        kernel = self._cache.kernel(name, spirv, options) if self._cache else None
        return self._compile_with_dpctl(name, spirv, options) if kernel is None else kernel

    @functools.cached_property
    def _cache(self) -> BinaryCache | None:
        return BinaryCache.open(self._stream.queue)

    def _compile_with_dpctl(self, name: str, spirv: bytes, options: str) -> SyclKernel:
        try:
            program = dpctl.program.create_program_from_spirv(self._stream.queue, spirv, options)
        except dpctl.program.SyclProgramCompilationError as error:
            device = self._stream.device
            raise RuntimeError(
                f"driver {device.driver_version} of {device.name} could not compile the kernel "
                f"{name}. Update the driver, or use the cpu device"
            ) from error
        return program.get_sycl_kernel(name)
