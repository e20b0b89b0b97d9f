"""The entries of a large Matrix Market file, through SciPy's parser where that is safe.

It is several times as fast as NumPy's. But ``mmread`` (1.17) reads ``1,5`` and ``1.5D+02`` as 1
and 1.5, ignores extra columns, and crashes if the last line ends in a space. So it is given only
chunks that are checked to be plain numbers.
"""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from scipy.io import mmread

from ._plain_rows import count_plain_rows
from ._text import Lines, without_comment_lines
from ._types import Values

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

# The text of a batch is kept until it is parsed, in case SciPy refuses it.
_BATCH_ENTRIES = 1 << 20


def take_entries(
    field: str, shape: tuple[int, ...], lines: Lines, limit: int
) -> list[Values] | None:
    """Take the plain chunks that come next, with `limit` entries at most, and return the columns.

    `shape` is empty if the entries have no coordinates.
    """
    batch = _Batch(field, shape, min(limit, _BATCH_ENTRIES))
    pieces = batch.pieces(lines)
    if (header := next(pieces, None)) is None:
        return None
    stream = _PieceReader(header, pieces)
    try:
        matrix = mmread(io.BufferedReader(stream, 1 << 16), spmatrix=False)
    except (ValueError, OverflowError):
        matrix = None  # A number is out of range, and the caller will find its line.
    if stream.error:
        raise stream.error
    if matrix is None:
        return None
    lines.skip_chunks(batch.chunks, batch.lines)
    values = [matrix.data.real, matrix.data.imag] if field == "complex" else [matrix.data]
    columns = [index + 1 for index in matrix.coords[: len(shape)]] + values[: batch.value_count]
    return [column[: batch.entries] for column in columns]


class _Batch:
    """A coordinate file of `size` entries, and how much of the real file has gone into it."""

    def __init__(self, field: str, shape: tuple[int, ...], size: int) -> None:
        self._field, self._shape, self._size = field, shape, size
        self.value_count = {"pattern": 0, "complex": 2}.get(field, 1)
        self.chunks = self.lines = self.entries = 0

    def pieces(self, lines: Lines) -> Iterator[bytes]:
        """Yield a header, the plain chunks that come next, and padding; or nothing if none do.

        So each chunk is checked while SciPy's threads parse the ones before it.
        """
        is_real = [False] * len(self._shape) + ["integer" not in self._field] * self.value_count
        for text in lines.peek_chunks():
            kept = without_comment_lines(text) if "%" in text or "#" in text else text
            chunk = f"{kept}\n".encode()
            counts = count_plain_rows(chunk, is_real)
            if not counts or self.entries + counts[0] > self._size:
                break
            if not self.chunks:
                height, width = self._shape or (1, 1)
                banner = f"%%MatrixMarket matrix coordinate {self._field} general"
                yield f"{banner}\n{height} {width} {self._size}\n".encode()
            self.chunks += 1
            self.entries += counts[0]
            self.lines += counts[1] if kept is text else text.count("\n") + 1
            yield chunk if self._shape else _with_coordinates(chunk, counts[0] < counts[1])
        if self.chunks:
            yield (b"1 1" + b" 0" * self.value_count + b"\n") * (self._size - self.entries)


def _with_coordinates(chunk: bytes, has_empty_lines: bool) -> bytes:
    """Make entries of bare values, since SciPy drops the sign of a zero in an ``array``."""
    rows = re.sub(rb"(?m)^[ \t]*\n", b"", chunk) if has_empty_lines else chunk
    return (b"1 1 " + rows.replace(b"\n", b"\n1 1 ")).removesuffix(b"1 1 ")


class _PieceReader(io.RawIOBase):
    """A stream of the pieces. It ends at an error and keeps it, which spares SciPy's C++."""

    def __init__(self, first: bytes, rest: Iterator[bytes]) -> None:
        self._piece, self._rest = io.BytesIO(first), rest
        self.error: BaseException | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        try:
            while not (count := self._piece.readinto(buffer)):
                self._piece = io.BytesIO(next(self._rest))
        except StopIteration:
            return 0
        except BaseException as error:
            self.error = error
            return 0
        return count
