"""Times everyday calls beside SciPy and NumPy, and lists the losers.

A call loses if it takes longer than its peer by more than the device's fixed allowance.
"""

from __future__ import annotations

import itertools
import re
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Annotated, NamedTuple

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
import typer

import xsparse as xs
from array_api.extend import HostArray, resolve_device

from . import everyday_calls, libraries, machine
from .everyday_calls import Call
from .workload import PeerObject

_ALLOWANCE = {"cpu": 1e-4, "xpu": 5e-4}
_SIZES = {"sparse": {"small": 300, "large": 150_000}, "dense": {"small": 30, "large": 2000}}
_TURNS, _SECONDS = 3, 0.02  # At least so many turns, and more until this long has passed.

Names = dict[str, PeerObject]


class Result(NamedTuple):
    """One call on one kind of operand, and its best times."""

    call: str
    operands: str
    group: tuple[str, str, str]
    ours: float
    peer: float

    @property
    def ratio(self) -> float:
        """How many times as fast as the peer we are."""
        return self.peer / self.ours


def main(
    pattern: Annotated[
        str, typer.Option("--filter", "-k", help="Run the calls that this expression finds.")
    ] = "",
    device: Annotated[list[str] | None, typer.Option(help="Default: every device.")] = None,
    format: Annotated[list[str], typer.Option()] = ["csr", "coo", "dense"],  # noqa: B006
    dtype: Annotated[list[str], typer.Option()] = ["float32", "int64", "complex64"],  # noqa: B006
    size: Annotated[list[str], typer.Option()] = ["small", "large"],  # noqa: B006
    every: Annotated[bool, typer.Option(help="List the winners too.")] = False,
) -> None:
    """Compare each call's result with the peer's, time both, and print Markdown."""
    warnings.simplefilter("ignore")
    devices = list(map(resolve_device, device)) if device else list(xs.devices())
    print(f"{machine.describe()}, {machine.threads()} threads\n")
    results = [
        result
        for each in itertools.product(format, dtype, size)
        for result in _sweep(*each, devices, pattern)
    ]
    losers = [r for r in results if r.ours - r.peer > _ALLOWANCE[r.group[0][:3]]]
    print("| Call | Operands | Device | ms | Peer, ms | Ratio |\n|---|---|---|--:|--:|--:|")
    for r in sorted(results if every else losers, key=lambda r: r.ratio):
        cells = f"{r.ours * 1e3:.3g} | {r.peer * 1e3:.3g} | {r.ratio:.2f}"
        print(f"| `{r.call}` | {r.operands} | {r.group[0]} | {cells} |")
    print(
        "\n| Device | Arrays | Size | Calls | Losers | Geometric mean |\n|---|---|---|--:|--:|--:|"
    )
    for group in sorted({r.group for r in results}):
        ratios = [r.ratio for r in results if r.group == group]
        lost = sum(r.group == group for r in losers)
        mean = statistics.geometric_mean(ratios)
        print(f"| {' | '.join(group)} | {len(ratios)} | {lost} | {mean:.2f} |")


def _sweep(
    format: str, dtype: str, size: str, devices: list[xs.Device], pattern: str
) -> Iterator[Result]:
    kind = "dense" if format == "dense" else "sparse"
    if kind == "dense":
        # On `cpu` a dense call is NumPy's own, and the benchmark's small calls time what we add.
        devices = [each for each in devices if each.kind != "cpu"]
        calls, given = everyday_calls.dense_calls(), everyday_calls.dense_operands
        theirs = given(dtype, _SIZES[kind][size])
    else:
        calls = everyday_calls.sparse_calls()
        theirs = everyday_calls.sparse_operands(format, dtype, _SIZES[kind][size])
    ours = {device: _converted(theirs, device) for device in devices}
    # SciPy's COO is indexed by comparing every entry with every index, so a user converts first.
    indexed = {**theirs, "A": theirs["A"].tocsr()} if kind == "sparse" else theirs
    for call in (call for call in calls if ours and re.search(pattern, call.ours)):
        names = {
            **(indexed if call.ours.startswith("A[") else theirs),
            "xp": np,
            "sp": scipy.sparse,
        }
        peer = _runner(call.peer or call.ours, names, None)
        try:
            expected = peer()
        except (TypeError, ValueError, NotImplementedError):
            continue  # The peer lacks it for this dtype or format.
        for device, names in ours.items():
            run = _runner(call.ours, names, device)
            try:
                found = run()
            except TypeError:
                continue  # The standard leaves it out for this dtype.
            _compare(call, found, expected)
            group = str(device), kind, size
            yield Result(call.ours, f"{format} {dtype}, {size}", group, *_best([run, peer]))


def _converted(operands: Names, device: xs.Device) -> Names:
    names = {
        name: value if isinstance(value, int) else xs.asarray(value, device=device, copy=True)
        for name, value in operands.items()
    }
    return {**names, "xp": xs, "foreign": operands.get("A")}


def _runner(expression: str, names: Names, device: xs.Device | None) -> Callable[[], PeerObject]:
    code = compile(expression, expression, "eval")

    def run() -> PeerObject:
        result = eval(code, names)
        if device is not None:
            xs.synchronize(device)
        return result

    return run


def _best(runs: list[Callable[[], object]]) -> list[float]:
    best, turns, began = [float("inf")] * len(runs), 0, time.perf_counter()
    while turns < _TURNS or time.perf_counter() - began < _SECONDS:
        for at, run in enumerate(runs):
            if turns and best[at] > 0.2:
                continue
            start = time.perf_counter()
            run()
            best[at] = min(best[at], time.perf_counter() - start)
        turns += 1
    return best


def _compare(call: Call, found: PeerObject, expected: PeerObject) -> None:
    if isinstance(expected, tuple):
        for pair in zip(found, expected, strict=True):
            _compare(call, *pair)
        return
    if scipy.sparse.issparse(expected) and found.format == "dense":
        expected = expected.toarray()
    elif found.format != "dense" and not scipy.sparse.issparse(expected):
        found = xs.to_dense(found)
    elif scipy.sparse.issparse(expected):
        expected = expected.tocsr(copy=True)
        expected.sum_duplicates()
        expected.eliminate_zeros()
        expected = expected.tocoo()
    parts = zip(libraries.comparable(found), libraries.comparable(expected), strict=True)
    if found.shape != np.shape(expected) or not all(_close(*pair) for pair in parts):
        raise SystemExit(f"{call.ours} disagrees with the peer")


def _close(found: HostArray, expected: HostArray) -> bool:
    if found.shape != expected.shape or expected.dtype.kind not in "fc":
        return np.array_equal(found, expected)
    # The peers' own float32 running sums drift by parts in a thousand.
    return bool(np.allclose(found, expected, rtol=1e-2, atol=1e-5, equal_nan=True))


if __name__ == "__main__":
    typer.run(main)
