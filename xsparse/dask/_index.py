"""The index of a partitioned folder. docs/dask.md fixes the layout for every later release."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from ..io.internal import naming, replacing
from ._boxes import Box, Position, overlap, tile_box

VERSION = 1
INDEX = "index.json"
PARTS = re.compile(r"parts-[0-9a-f]{16}")


class Index(NamedTuple):
    """The subfolder of the parts, and either the lengths of the chunks or the tiles."""

    parts: str
    chunks: tuple[tuple[int, ...], ...] | None = None
    tile: tuple[int, ...] = ()
    boxes: tuple[Box, ...] = ()

    def tiles(self, grid: tuple[int, ...]) -> dict[Position, Box]:
        """Return the boxes by position, or raise unless each is within a tile of its own."""
        if len(self.tile) != len(grid):
            raise ValueError(f"tile is {self.tile}, but the sparse axes are {grid}")
        found = {}
        for box in self.boxes:
            at = tuple(span.start // edge for span, edge in zip(box, self.tile, strict=True))
            if at in found or not all(box) or overlap(box, tile_box(at, self.tile, grid)) != box:
                raise ValueError(f"the box {_ends(box)} is not within a tile of its own in {grid}")
            found[at] = box
        return found


def write_index(folder: Path, index: Index) -> None:
    """Replace the index in one step, which is what completes a write."""
    fields: dict[str, object] = {"xsparse_partitioned": VERSION, "parts": index.parts}
    if index.chunks is None:
        fields |= {"tile": index.tile, "boxes": list(map(_ends, index.boxes))}
    else:
        fields["chunks"] = index.chunks
    with replacing(folder / INDEX) as stream:
        stream.write(json.dumps(fields).encode())


def read_index(folder: Path) -> Index:
    """Read and check the index."""
    if folder.exists() and not (folder / INDEX).is_file():
        raise ValueError(
            f"{folder}: it has no {INDEX}, so it is not a partitioned array, or its write did not "
            "finish; for a single file use xs.io.read"
        )
    with naming(folder / INDEX):
        try:
            fields = json.loads((folder / INDEX).read_bytes())
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        if not isinstance(fields, dict) or "xsparse_partitioned" not in fields:
            raise ValueError("it is not the index of a partitioned xsparse array")
        if fields["xsparse_partitioned"] not in range(1, VERSION + 1):
            raise ValueError(
                f"it has format version {fields['xsparse_partitioned']!r}, and this release reads "
                f"up to {VERSION}; upgrade xsparse"
            )
        parts = fields.get("parts")
        if not isinstance(parts, str) or not PARTS.fullmatch(parts):
            raise ValueError(f"parts is {parts!r}; expected 'parts-' and 16 hexadecimal digits")
        if "chunks" in fields:
            chunks = _integers(fields["chunks"], 2, "chunks")
            if not all(chunks):
                raise ValueError(f"chunks is {chunks}; expected a length or more for each axis")
            return Index(parts, chunks)
        tile = _integers(fields.get("tile"), 1, "tile")
        boxes = _integers(fields.get("boxes"), 3, "boxes")
        if 0 in tile or any([*map(len, box)] != [2] * len(tile) for box in boxes):
            raise ValueError(f"expected a positive tile, and boxes of {len(tile)} starts and stops")
        return Index(parts, None, tile, tuple(tuple(range(*e) for e in box) for box in boxes))


def _ends(box: Box) -> list[list[int]]:
    return [[span.start, span.stop] for span in box]


def _integers(value: object, depth: int, name: str) -> Any:
    """Return lists nested `depth` deep as tuples. Their type depends on `depth`."""
    if depth and isinstance(value, list):
        return tuple(_integers(each, depth - 1, name) for each in value)
    if not depth and type(value) is int and 0 <= value < 2**63:
        return value
    expected = "a list" if depth else "an integer that is not negative"
    raise ValueError(f"{name} holds {value!r:.40} where {expected} is expected")
