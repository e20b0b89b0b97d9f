"""gzip, bzip2 and xz around any file, and the limit on what compressed data may expand to."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal, NamedTuple

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

MAX_EXPANSION = 200
ALWAYS_ALLOWED = 256 << 20


class Codec(NamedTuple):
    """A kind of compression."""

    name: str
    suffix: str
    magic: bytes
    open: Callable[[BinaryIO, Literal["rb", "wb"]], io.BufferedIOBase]


_CODECS = (
    # With no name or time in it, the same array gives the same bytes.
    Codec("gzip", ".gz", b"\x1f\x8b\x08", lambda f, mode: gzip.GzipFile("", mode, 6, f, mtime=0)),
    Codec("bzip2", ".bz2", b"BZh[1-9](1AY|\x17rE)", bz2.BZ2File),
    Codec("xz", ".xz", b"\xfd7zXZ\0", lzma.LZMAFile),
)


def codec_by_name(path: Path) -> Codec | None:
    """Return the compression that a name asks for."""
    return next((codec for codec in _CODECS if path.suffix.lower() == codec.suffix), None)


def codec_by_magic(head: bytes) -> Codec | None:
    """Return the compression of a file that starts with these bytes."""
    return next((codec for codec in _CODECS if re.match(codec.magic, head)), None)


def expansion_limit(size: int) -> int:
    """Return the most that `size` compressed bytes may expand to."""
    return max(ALWAYS_ALLOWED, MAX_EXPANSION * size)


def check_expansion(expanded: int, size: int) -> None:
    """Refuse a decompression bomb."""
    if expanded > expansion_limit(size):
        raise ValueError(
            f"its {size:,} bytes expand to {expanded:,} or more, over the limit of "
            f"{MAX_EXPANSION} times; if you trust the file, store it uncompressed"
        )


class LimitedReader(io.RawIOBase):
    """Decompresses `size` bytes, and counts what they yield, since their own header can lie."""

    def __init__(self, stream: BinaryIO, codec: Codec, size: int) -> None:
        self._stream = codec.open(stream, "rb")
        self._name = codec.name
        self._size = size
        self._yielded = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        try:
            count = self._stream.readinto(buffer)
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            if getattr(error, "errno", None):  # The disk failed, not the data.
                raise
            raise ValueError(
                f"the {self._name} data is truncated or damaged after {self._yielded:,} bytes: "
                f"{error}"
            ) from error
        self._yielded += count
        check_expansion(self._yielded, self._size)
        return count
