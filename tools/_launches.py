"""Recorded launches. Each process that replays some imports this, so it imports little."""

from __future__ import annotations

import pickle
from pathlib import Path
from typing import NamedTuple, TypeAlias

LANES = 256


class Span(NamedTuple):
    """An array, as a part of one of a launch's memories. Arrays that overlap share a memory."""

    memory: int
    offset: int
    nbytes: int
    dtype: str


Argument: TypeAlias = Span | int | tuple[int, int, int] | None  # The triple is a divisor.


class Launch(NamedTuple):
    """A launch, with its memories as they were before it and after."""

    module: str
    tiling: tuple[int, int, int, int]  # Size, span, tiles and layers.
    arguments: list[Argument]
    before: list[bytes]
    after: list[bytes]
    spirv: bytes = b""  # Of a generated module, which takes only `arguments` and the first group.


Launches: TypeAlias = dict[str, list[Launch]]  # By module, smallest first.


def save(path: Path, launches: Launches) -> None:
    """Write launches to a file."""
    path.write_bytes(pickle.dumps(launches))


def load(path: Path) -> Launches:
    """Read what `save` wrote. It is a pickle, so it must be your own."""
    launches: Launches = pickle.loads(path.read_bytes())
    return launches
