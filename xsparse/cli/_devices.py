"""``xsparse devices``."""

from __future__ import annotations

from array_api import Device
from array_api.backend import DeviceUnavailableError
from array_api.extend import device_kinds, devices_of_kind

from ._output import JsonFlag, print_json, print_table


def devices(json: JsonFlag = False) -> None:
    """List the devices found, and for each kind that is missing, why and the fix."""
    found, missing = survey()
    if json:
        fields = ("kind", "name", "is_gpu", "has_float64")
        listed = [{"device": str(d), **{key: getattr(d, key) for key in fields}} for d in found]
        print_json({"devices": listed, "missing": missing})
        return
    answer = {True: "yes", False: "no"}
    print_table(
        ("device", "name", "GPU", "float64"),
        ((str(d), d.name, answer[d.is_gpu], answer[d.has_float64]) for d in found),
    )
    print_missing(missing)


def survey() -> tuple[list[Device], dict[str, str]]:
    """Return every device, and the reason for each backend that has none."""
    found: list[Device] = []
    missing = {}
    for kind in device_kinds():
        try:
            found += devices_of_kind(kind)
        except DeviceUnavailableError as error:
            missing[kind] = str(error)
    return found, missing


def print_missing(missing: dict[str, str]) -> None:
    """Say why each backend has no device."""
    for kind, reason in missing.items():
        print(f"\n{kind} is not available: {reason}")
