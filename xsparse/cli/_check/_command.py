"""The command's options, the order of its work, and its exit status."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from .._devices import print_missing
from .._output import JsonFlag, print_json
from ._report import as_json, print_result
from ._results import Result
from ._schedule import Run
from ._worker import CannotRunError, Target

_HOST = "cpu"


def check(
    device: Annotated[
        list[str] | None,
        typer.Option(help="Check this device. May be repeated. Default: every one found."),
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Run the exhaustive kit.")] = False,
    json: JsonFlag = False,
    namespace: Annotated[
        str | None,
        typer.Option(metavar="MODULE", help="Check this Array API namespace, not xsparse."),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Run only this function or case. May be repeated."),
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="A call that takes longer has hung.")
    ] = 60,
) -> None:
    """Test the devices, or another array library, against NumPy and the standard.

    Exits with 0 if every case holds, 1 if some fail, and 2 if it could not run.
    """
    if not timeout > 0:
        raise typer.BadParameter(
            f"expected a positive number, got {timeout}.", param_hint="--timeout"
        )
    if namespace == "" or "" in (device or ()):
        raise typer.BadParameter("a device or a namespace needs a name.")
    try:
        names: list[str | None] = [*dict.fromkeys(device or ())]
        missing: dict[str, str] = {}
        if not names and not namespace:
            with Run(Target(), timeout) as survey:
                names, missing = survey.handshake["devices"], survey.handshake["missing"]
        targets = [Target(name, namespace, full) for name in names or [None]]
        results = _check(targets, only or (), timeout, is_shown=not json)
        if json and not namespace and not only:
            results += _time(list(dict.fromkeys([_HOST, *(r.label for r in results)])), timeout)
    except (CannotRunError, OSError) as error:
        print("xsparse:", *str(error).split(), file=sys.stderr)
        raise typer.Exit(2) from None
    if json:
        print_json(as_json(results, missing, full))
    else:
        print_missing(missing)
    raise typer.Exit(int(any(result.failures for result in results)))


def _check(
    targets: Sequence[Target], only: Sequence[str], timeout: float, is_shown: bool
) -> list[Result]:
    results = []
    with ExitStack() as stack:
        # Every target must exist before minutes are spent on the first.
        runs = [stack.enter_context(Run(target, timeout)) for target in targets]
        for name in only:
            if not any(run.trials([name]) for run in runs):
                raise CannotRunError(f"no function or case is named {name!r}; --full has more")
        for run, target in zip(runs, targets, strict=True):
            trials = run.trials(only)
            with ExitStack() as bar:
                advance = _show_progress(bar, str(target.namespace or target.device), len(trials))
                results.append(run.check(trials, advance))
            run.close()
            if is_shown:
                print_result(results[-1])
    return results


def _time(devices: Sequence[str], timeout: float) -> list[Result]:
    results = []
    for device in devices:
        try:
            with Run(Target(device), timeout) as run, ExitStack() as bar:
                total = len(run.handshake["timings"])
                results.append(run.time(_show_progress(bar, f"timing {device}", total)))
        except CannotRunError as error:  # The check may have left the device unusable.
            print(f"xsparse: {device} was not timed:", *str(error).split(), file=sys.stderr)
    return results


def _show_progress(stack: ExitStack, label: str, total: int) -> Callable[[], None]:
    """Show a bar on a terminal until `stack` closes, and return what advances it."""
    console = Console(stderr=True, markup=False)
    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    stack.enter_context(bar)
    return functools.partial(bar.advance, bar.add_task(label, total=total))
