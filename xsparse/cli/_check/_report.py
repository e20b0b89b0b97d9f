"""Lays out what a check found: in short for people, and whole as JSON."""

from __future__ import annotations

import contextlib
import importlib.metadata
import platform
import textwrap
from collections.abc import Sequence

import xsparse as xs

from ._privacy import scrubbed
from ._results import Finding, Result

_PACKAGES = "numpy numba llvmlite array-api-compat dpctl dpnp intel-sycl-rt intel-opencl-rt"
_MAX_NOTES, _MAX_CHARACTERS = 5, 240  # On screen.


def as_json(results: Sequence[Result], missing: dict[str, str], full: bool) -> dict[str, object]:
    """Give the whole report, with nothing in it that names the machine or its user."""
    versions = {"xsparse": xs.__version__, "python": platform.python_version()}
    for package in _PACKAGES.split():
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    timed = {name: None for result in results for name in result.timings}
    return {
        "ok": not any(result.failures for result in results),
        "full": full,
        "versions": versions,
        "system": f"{platform.system()} {platform.machine()}",
        "checked": [_summary(result) for result in results if result.seconds],
        "missing": {kind: scrubbed(reason) for kind, reason in missing.items()},
        "failures": [_entry(result, each) for result in results for each in result.failures],
        "accuracy": [_entry(result, each) for result in results for each in result.inaccuracies],
        "timings": [
            {
                "operation": name,
                "seconds": {
                    r.label: round(r.timings[name], 6) for r in results if name in r.timings
                },
            }
            for name in timed
        ],
    }


def _summary(result: Result) -> dict[str, object]:
    summary: dict[str, object] = dict(result.facts)
    if result.target.namespace:  # Another library's name for a device may hold its host's.
        devices = {key: result.facts[key] for key in ("device", "second_device")}
        summary |= {key: name and scrubbed(name) for key, name in devices.items()}
    summary |= {"passed": result.passed, "failed": len(result.failures)}
    summary |= {"skipped": dict(result.skipped), "calls": result.calls}
    if result.modules:
        unused = _not_launched(result)
        launched = len(result.modules) - len(unused)
        summary["kernel_modules"] = {"launched": launched, "not_launched": unused}
    return summary | {"seconds": round(result.seconds, 1)}


def _not_launched(result: Result) -> list[str]:
    return [name for name, launched in result.modules.items() if not launched]


def _entry(result: Result, finding: Finding) -> dict[str, object]:
    return {
        "function": finding.function,
        "on": result.label,
        "case": finding.case,
        "kind": finding.kind,
        "call": scrubbed(finding.call) if result.target.namespace else finding.call,
        "message": scrubbed(finding.message),
        "reproduce": "\n".join(finding.reproduction),
        "command": finding.command,
    }


def print_result(result: Result) -> None:
    """Print a few lines of totals, and one call for each function that failed."""
    facts, skipped = result.facts, result.skipped.total()
    if result.target.namespace:
        about = [*(f"{name} {version}" for name, version in facts["versions"].items())]
        about.append(f"standard of {facts['api_version']}")
    else:
        about = [facts["name"], *[f"driver {facts['driver']}"] * bool(facts["driver"])]
    print(f"{result.label}: {', '.join(about)}")
    failing = _one_each(result.failures)
    for finding in failing:
        print(f"  FAILED {finding.function}: {finding.call}")
        print(f"    {textwrap.shorten(scrubbed(finding.message), _MAX_CHARACTERS)}")
    notes = _one_each([each for each in result.inaccuracies if each not in result.failures])
    if notes:
        print("  Accuracy, on which the standard sets no bound:")
        for finding in notes[:_MAX_NOTES]:
            print(f"    {finding.call}: {finding.message.partition(';')[0]}")
        if rest := notes[_MAX_NOTES:]:
            print(f"    and {', '.join(finding.function for finding in rest)}")
    for reason, count in result.skipped.items():
        print(f"  {count:,} skipped: {reason}")
    if result.modules:
        launched = len(result.modules) - len(_not_launched(result))
        print(f"  {launched} of {len(result.modules)} kernel modules launched")
    failed = f"{len(result.failures):,} failed" + f" in {len(failing)} functions" * (
        len(failing) > 1
    )
    print(f"  {result.passed:,} passed, {failed}, {skipped:,} skipped, in {result.seconds:.0f} s")
    if failing:
        print(f"  To run one again: {failing[0].command}")


def _one_each(findings: Sequence[Finding]) -> list[Finding]:
    first: dict[str, Finding] = {}
    for finding in findings:
        first.setdefault(finding.function, finding)
    return list(first.values())
