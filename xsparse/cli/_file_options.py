"""The options of the commands that read a file."""

from __future__ import annotations

from typing import Annotated, TypeAlias

import typer

ColumnsOption: TypeAlias = Annotated[
    int | None, typer.Option(help="Floats per point in a raw file. Default for .bin: 4.")
]
NameOption: TypeAlias = Annotated[
    str | None, typer.Option(help="Which of the file's arrays to read.")
]
