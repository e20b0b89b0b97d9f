"""What the commands share in how they report."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Annotated, TypeAlias

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table

JsonFlag: TypeAlias = Annotated[bool, typer.Option("--json", help="Report as JSON.")]


def print_json(report: object) -> None:
    """Print a report for programs."""
    print(json.dumps(report, indent=2, allow_nan=False))


def print_table(headers: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    """Print a table for people. A header that starts with ``>`` aligns its column right."""
    columns = (
        Column(header.lstrip(">"), justify="right" if header[0] == ">" else "left", overflow="fold")
        for header in headers
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    Console(markup=False, highlight=False).print(table)
