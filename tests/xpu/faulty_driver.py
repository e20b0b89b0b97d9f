"""Makes a loaded OpenCL driver fail, below SYCL and dpctl. For a process of its own.

Every object of a driver starts with the address of its table of functions (``cl_khr_icd``).
"""

import atexit
import ctypes
import mmap
from ctypes import CFUNCTYPE, POINTER, c_int, c_size_t, c_uint, c_void_p

_SLOTS = {"CreateContext": 4, "WaitForEvents": 41, "GetEventInfo": 42, "Finish": 47, "Launch": 59}
_PLATFORM_VENDOR, _EXECUTION_STATUS, OUT_OF_RESOURCES, SUBMITTED = 0x0903, 0x11D3, -5, 2
_replaced, _machine_code = [], []


@atexit.register  # Before dpctl's own handlers, so that this runs after them.
def mend():
    """Put the driver's functions back."""
    while _replaced:
        slot, original, _ = _replaced.pop()
        slot.value = original


def lose_device(status):
    """Fail every wait, as after a reset. OpenCL then gives events an error as their status."""
    signature = CFUNCTYPE(c_int, c_void_p, c_uint, c_size_t, POINTER(c_int), c_void_p)
    original = signature(_slot("Intel", "GetEventInfo").value)

    def event_info(event, name, size, value, returned_size):
        if name != _EXECUTION_STATUS:
            return original(event, name, size, value, returned_size)
        value[0] = status
        return 0

    arguments = "voidptr, uint32, uintp, CPointer(int32), voidptr"
    _replace("Intel", "GetEventInfo", _compiled(event_info, arguments))
    fail = _compiled(lambda: OUT_OF_RESOURCES)
    for name in ("WaitForEvents", "Finish"):
        _replace("Intel", name, fail)


def refuse_launches():
    _replace("Intel", "Launch", _compiled(lambda: OUT_OF_RESOURCES))


def _compiled(function, arguments=""):
    """SYCL's threads call the driver under a lock, so a callback with the GIL can deadlock."""
    import numba

    compiled = numba.cfunc(f"int32({arguments})")(function)
    _machine_code.append(compiled)
    return compiled.ctypes


def refuse_contexts(vendor):
    def create(*arguments):
        arguments[-1][0] = OUT_OF_RESOURCES

    signature = CFUNCTYPE(c_void_p, *[c_void_p] * 5, POINTER(c_int))
    _replace(vendor, "CreateContext", signature(create))


def _replace(vendor, name, function):
    slot = _slot(vendor, name)
    page = c_void_p(ctypes.addressof(slot) & -mmap.PAGESIZE)
    assert not ctypes.CDLL(None).mprotect(page, mmap.PAGESIZE, mmap.PROT_READ | mmap.PROT_WRITE)
    original, slot.value = slot.value, ctypes.cast(function, c_void_p).value
    _replaced.append((slot, original, function))


def _slot(vendor, name):
    return c_void_p.from_address(_table(vendor) + 8 * _SLOTS[name])


def _table(vendor):
    opencl, text = ctypes.CDLL("libOpenCL.so.1"), ctypes.create_string_buffer(256)
    platforms = (c_void_p * 16)()
    opencl.clGetPlatformIDs(len(platforms), platforms, None)
    for platform in filter(None, platforms):
        opencl.clGetPlatformInfo(c_void_p(platform), _PLATFORM_VENDOR, c_size_t(256), text, None)
        if text.value.decode().startswith(vendor):
            return c_void_p.from_address(platform).value
    raise LookupError(f"no OpenCL driver of {vendor} is loaded")
