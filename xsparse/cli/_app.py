"""The list of commands, and the rule that a user's mistake gets one line."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

import xsparse as xs

from ._check import check
from ._convert import convert
from ._demo import demo
from ._devices import devices
from ._info import info

# What bad files, options and installs raise. Anything else is our bug, and keeps its traceback.
_USER_ERRORS = (ValueError, OSError, RuntimeError, MemoryError, ImportError)

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
for command in (demo, devices, check, info, convert):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Dense and sparse arrays on Intel XPUs and the CPU."""
    if version:
        print(f"xsparse {xs.__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            return app(arguments, "xsparse", standalone_mode=False) or 0
    except _USER_ERRORS as error:
        if isinstance(error, OSError) and error.filename is not None:
            _say(f"{error.filename}: {error.strerror}")
        else:
            _say(error)
        return 1
    except Exception as error:
        # Typer's releases differ in where the class of its usage errors lives.
        if not hasattr(error, "format_message"):
            raise
        _say(f"{error.format_message()} See 'xsparse --help'.")
        return 2


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    _say(f"warning: {message}")


def _say(message: object) -> None:
    print("xsparse:", *str(message).split(), file=sys.stderr)
