"""Finding SYCL devices, or saying why there are none."""

from __future__ import annotations

import importlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from array_api.backend import DeviceUnavailableError

from . import advice, pip_runtime
from .fitted_gpus import fitted_gpus
from .host_process import keeping_signal_handlers
from .plans import is_arc_card, product_of

if TYPE_CHECKING:
    from dpctl import SyclDevice

_DRIVER_INTERFACES = ("level_zero", "opencl")  # Those that take SPIR-V, best first.
_Opened = TypeVar("_Opened")


def open_devices(open_one: Callable[[SyclDevice], _Opened]) -> list[_Opened]:
    """Open each device to offer, best first. One that fails gives way to the next best."""
    candidates = _find_candidates()
    opened: dict[SyclDevice, _Opened] = {}
    failures = []
    while device := next((d for d in choose_devices(candidates) if d not in opened), None):
        try:
            opened[device] = open_one(device)
        except Exception as error:
            candidates.remove(device)
            failures.append(
                f"{device.name} was found through {device.backend.name}, but does not open "
                f"({type(error).__name__}: {error}). Update its driver."
            )
    if not (chosen := choose_devices(candidates)):
        raise DeviceUnavailableError(" ".join(failures))
    if failures and not chosen[0].is_gpu:
        failures[-1] += " Meanwhile xpu is the SYCL CPU device, not a GPU."
    for message in failures or _missing_drivers(candidates, chosen):
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return [opened[device] for device in chosen]


def choose_devices(candidates: Sequence[SyclDevice]) -> list[SyclDevice]:
    """Keep each GPU once, through its best driver interface, or else the CPU device."""
    gpus: list[SyclDevice] = []
    for interface in _DRIVER_INTERFACES:
        # Both interfaces list a card under one name, and twin cards share that name.
        taken = [gpu.name for gpu in gpus]
        for device in candidates:
            if device.is_gpu and device.backend.name == interface:
                if device.name in taken:
                    taken.remove(device.name)
                else:
                    gpus.append(device)
    return gpus or [device for device in candidates if device.is_cpu][:1]


def _find_candidates() -> list[SyclDevice]:
    with _explaining_imports(), pip_runtime.exposed():
        found = importlib.import_module("dpctl").get_devices()
    if not (candidates := list(filter(_runs_our_kernels, found))):
        seen = ", ".join(f"{each.name} ({each.sycl_platform.name})" for each in found)
        raise DeviceUnavailableError(
            "looked for an Intel GPU, then for the SYCL CPU device, and dpctl found "
            f"{f'only {seen}' if seen else 'no device'}. {advice.no_device()}"
        )
    with _explaining_imports():
        from . import _compat
    _check_default_device(found)
    _compat.survive_default_device(candidates[0])
    return candidates


def _check_default_device(found: list[SyclDevice]) -> None:
    """dpnp opens SYCL's default device whichever it is given, and only a selector moves that."""
    import dpctl

    default = dpctl.select_default_device()
    try:
        with keeping_signal_handlers():
            dpctl.SyclQueue(default)
    except Exception as error:
        others = [_selector(d, found) for d in found if d != default and _runs_our_kernels(d)]
        raise DeviceUnavailableError(
            f"{default.name} ({default.sycl_platform.name}) does not open, and dpnp needs it "
            f"because it is SYCL's default device. {advice.choose_others(others)}"
        ) from error


def _selector(device: SyclDevice, found: list[SyclDevice]) -> str:
    alike = [each for each in found if each.backend == device.backend]
    return f"{device.backend.name}:{alike.index(device)}"


def _runs_our_kernels(device: SyclDevice) -> bool:
    """Other OpenCL drivers, such as Mesa's and Microsoft's, may list the very same card."""
    return bool(
        (device.is_gpu or device.is_cpu)
        and device.backend.name in _DRIVER_INTERFACES
        and device.sycl_platform.vendor.startswith("Intel")
        and device.has_aspect_usm_device_allocations
        and device.has_aspect_usm_host_allocations
    )


@contextmanager
def _explaining_imports() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        missing = isinstance(error, ModuleNotFoundError) and error.name in ("dpctl", "dpnp")
        state = "is not installed" if missing else "is installed but does not load"
        raise DeviceUnavailableError(
            f"the xpu backend needs dpctl and dpnp, and one {state} "
            f"({type(error).__name__}: {error}). {advice.no_runtime()}"
        ) from error


def _missing_drivers(candidates: list[SyclDevice], chosen: list[SyclDevice]) -> Iterator[str]:
    if advice.is_filtered():
        return
    if not chosen[0].is_gpu:
        if causes := " ".join(gpu.advice for gpu in fitted_gpus()):
            yield (
                f"xpu is the SYCL CPU device, not a GPU. {causes} To choose the CPU device without "
                f"this warning, {advice.CHOOSE_CPU}"
            )
        return
    # A driver may know the processor's graphics and not a newer card. The reverse is no loss.
    in_use = set(map(product_of, chosen))
    for product, cause in fitted_gpus():
        if product and is_arc_card(product) and not in_use & {product, None}:
            yield f"xpu is {chosen[0].name}, and not the Arc card. {cause}"
    if not any(device.is_gpu and device.backend.name == "opencl" for device in candidates):
        yield (
            f"{chosen[0].name} has no OpenCL driver, so FFTs on it will fail with "
            f"'OpenCL error -1': {advice.no_opencl_driver()}"
        )
