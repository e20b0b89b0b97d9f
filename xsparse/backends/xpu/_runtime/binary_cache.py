"""Keeping the SYCL CPU device's machine code on disk between runs.

GPU drivers cache what they compile. Intel's CPU runtime does not, and takes about 0.1 s per module
in every process, where loading a binary takes 3 ms. dpctl cannot load one, so this asks OpenCL
directly and hands the kernel to dpctl through SYCL's interoperability constructor.
"""

from __future__ import annotations

import ctypes
import hashlib
import os
from ctypes import byref, c_char_p, c_size_t, c_void_p
from pathlib import Path

from dpctl import SyclDevice, SyclQueue
from dpctl.program import SyclKernel

from ..._sealed_files import read_sealed, user_cache, write_sealed
from .submit import delete_kernel, kernel_maker

_CONTEXT_DEVICES, _PROGRAM_BINARY_SIZES, _PROGRAM_BINARIES = 0x1081, 0x1165, 0x1166
_SYCL_KERNEL_BYTES = 16  # It is one shared pointer.
_POINTER = c_size_t(ctypes.sizeof(c_void_p))


class BinaryCache:
    """Builds kernels for one queue, from a cached binary where there is one."""

    def __init__(self, queue: SyclQueue) -> None:
        mapped = {line.split(maxsplit=5)[-1] for line in _lines("/proc/self/maps")}
        self._opencl, sycl = (_loaded(mapped, stem) for stem in ("libOpenCL.so", "libsycl.so"))
        for name in ("clCreateProgramWithIL", "clCreateProgramWithBinary", "clCreateKernel"):
            getattr(self._opencl, name).restype = c_void_p
        # sycl::kernel::kernel(cl_kernel, const context &) and sycl::context::get().
        self._construct = sycl._ZN4sycl3_V16kernelC1EP10_cl_kernelRKNS0_7contextE
        native_context = sycl._ZNK4sycl3_V17context3getEv
        native_context.restype = c_void_p
        self._new = ctypes.CFUNCTYPE(c_void_p, c_size_t)(("_Znwm", sycl))  # C++'s operator new.
        self._to_dpctl = kernel_maker()

        self._owner = queue.sycl_context  # Keeps the address below valid.
        self._sycl_context = c_void_p(self._owner.addressof_ref())
        self._context, self._device = c_void_p(native_context(self._sycl_context)), c_void_p()
        query = self._context, _CONTEXT_DEVICES, _POINTER, byref(self._device), None
        if self._opencl.clGetContextInfo(*query):
            raise OSError("the context is not that of one OpenCL device")

        if (folder := cache_folder()) is None:
            raise OSError("there is no home folder")
        self._target, self._folder = target_of(queue.sycl_device), folder

    @classmethod
    def open(cls, queue: SyclQueue) -> BinaryCache | None:
        """Return the queue's cache, or None where there is no need for one or no way to it."""
        if not queue.sycl_device.is_cpu or os.environ.get("SYCL_CACHE_PERSISTENT") == "0":
            return None
        try:
            return cls(queue)
        except (OSError, AttributeError, KeyError, RuntimeError):
            return None

    def kernel(self, name: str, spirv: bytes, options: str) -> SyclKernel | None:
        """Return a module's dpctl kernel, or None if the driver refuses it."""
        key = hashlib.sha256(self._target + options.encode() + spirv).hexdigest()[:24]
        path = self._folder / f"{name}-{key}.bin"
        program = self._load(path, options)
        if program is None:
            size = c_size_t(len(spirv))
            created = self._opencl.clCreateProgramWithIL(self._context, spirv, size, None)
            if (program := self._build(created, options)) is None:
                return None
            self._save(path, program)
            # A program that was compiled here holds on to megabytes of the compiler's state.
            if (lean := self._load(path, options)) is not None:
                self._opencl.clReleaseProgram(program)
                program = lean
        native = self._opencl.clCreateKernel(program, name.encode(), None)
        if not native:
            return None
        sycl_kernel = c_void_p(self._new(_SYCL_KERNEL_BYTES))
        self._construct(sycl_kernel, c_void_p(native), self._sycl_context)
        kernel = self._to_dpctl(sycl_kernel, name.encode())
        # dpctl's copy now holds the code, and frees it with itself.
        delete_kernel(sycl_kernel)
        self._opencl.clReleaseKernel(c_void_p(native))
        self._opencl.clReleaseProgram(program)
        return kernel

    def _build(self, created: int | None, options: str) -> c_void_p | None:
        request = c_void_p(created), 1, byref(self._device), options.encode(), None, None
        return c_void_p(created) if created and not self._opencl.clBuildProgram(*request) else None

    def _load(self, path: Path, options: str) -> c_void_p | None:
        if (binary := read_sealed(path)) is None:
            return None
        images = 1, byref(self._device), byref(c_size_t(len(binary))), byref(c_char_p(binary))
        created = self._opencl.clCreateProgramWithBinary(self._context, *images, None, None)
        return self._build(created, options)

    def _save(self, path: Path, program: c_void_p) -> None:
        size, ask = c_size_t(), self._opencl.clGetProgramInfo
        if ask(program, _PROGRAM_BINARY_SIZES, _POINTER, byref(size), None):
            return
        binary = ctypes.create_string_buffer(size.value)
        if not ask(program, _PROGRAM_BINARIES, _POINTER, byref(ctypes.pointer(binary)), None):
            write_sealed(path, binary.raw)


def target_of(device: SyclDevice) -> bytes:
    """Describe all but the module that decides the code: a home folder may serve many machines."""
    features = next((line for line in _lines("/proc/cpuinfo") if line.startswith("flags")), "")
    settings = sorted(item for item in os.environ.items() if item[0].startswith("CL_CONFIG"))
    return repr((device.name, device.driver_version, features, settings)).encode()


def cache_folder() -> Path | None:
    """Return where the CPU device's kernels are kept, unless there is no home folder."""
    return (folder := user_cache()) and folder / "sycl-cpu"


def _lines(path: str) -> list[str]:
    return Path(path).read_text(errors="replace").splitlines()


def _loaded(mapped: set[str], stem: str) -> ctypes.CDLL:
    """Open the very copy of a library that dpctl is using."""
    paths = [path for path in mapped if Path(path).name.startswith(stem)]
    if len(paths) != 1:
        raise OSError(f"{len(paths)} copies of {stem} are loaded")
    return ctypes.CDLL(paths[0])
