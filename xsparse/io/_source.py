"""Opening a file to read: gzip, limits on what it may claim, progress, and errors that name it."""

from __future__ import annotations

import contextlib
import gzip
import io
import stat
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import webencodings

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

MAX_EXPANSION = 200
ALWAYS_ALLOWED = 256 << 20
_SHOW_PROGRESS_FROM = 8 << 20
_CHUNK = 1 << 24
HEAD_SIZE = 1 << 16


class Source(NamedTuple):
    """An open file. `stream` is already decompressed, and `size` is the size on disk.

    A reader adds to `warnings` what the caller should know if the file does read.
    """

    path: Path
    stream: BinaryIO
    head: bytes
    size: int
    gzipped: bool
    warnings: list[str]

    @property
    def capacity(self) -> int:
        """The most bytes that `stream` can yield."""
        return expansion_limit(self.size) if self.gzipped else self.size

    def check_promise(self, count: int, things: str) -> None:
        """Refuse an absurd count at once. A modest one is left to fail with the count found."""
        if count > max(self.capacity, 1 << 20):
            raise ValueError(
                f"the header promises {count:,} {things}, which {self.size:,} bytes cannot hold"
            )


def text_decoder() -> Callable[[bytes, bool], str]:
    """Return what turns a file's bytes into text, given each piece and whether it is the last."""
    return io.IncrementalNewlineDecoder(webencodings.IncrementalDecoder("utf-8"), True).decode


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


def read_up_to(stream: BinaryIO, count: int, data: bytearray | None = None) -> bytearray:
    """Read until `data` has `count` bytes or none are left, allocating only as they arrive."""
    data = bytearray() if data is None else data
    while chunk := stream.read(min(count - len(data), _CHUNK)):
        data += chunk
    return data


def read_exactly(stream: BinaryIO, count: int, promise: str) -> bytearray:
    """Read the `count` bytes that a header's `promise` takes."""
    data = read_up_to(stream, count)
    if len(data) < count:
        raise ValueError(
            f"the header promises {promise} in {count:,} bytes, but only {len(data):,} follow it: "
            "the file is truncated"
        )
    return data


@contextlib.contextmanager
def opened(path: Path, to_the_end: bool = True) -> Iterator[Source]:
    """Open `path`, and put its name on every `ValueError` raised while it is open."""
    status = path.stat()
    with naming(path), contextlib.ExitStack() as stack:
        if not stat.S_ISREG(status.st_mode):
            raise ValueError("it is not a regular file")
        stream: BinaryIO = stack.enter_context(path.open("rb"))
        gzipped = stream.read(3) == b"\x1f\x8b\x08" and path.suffix.lower() != ".bin"
        stream.seek(0)
        if status.st_size >= _SHOW_PROGRESS_FROM and sys.stderr and sys.stderr.isatty():
            stream = stack.enter_context(_with_progress(stream, status.st_size, path.name))
        if gzipped:
            buffered = io.BufferedReader(_Inflater(stream, status.st_size), HEAD_SIZE)
            stream, head = stack.enter_context(buffered), buffered.peek(HEAD_SIZE)
        else:
            head = stream.read(HEAD_SIZE)
            stream.seek(0)
        yield Source(path, stream, head, status.st_size, gzipped, [])
        # The checksum is at the end, which a reader that has all it wants may not have reached.
        while gzipped and to_the_end and stream.read(_CHUNK):
            pass


@contextlib.contextmanager
def naming(place: Path | str) -> Iterator[None]:
    """Put a file's name, or a place in it, on every `ValueError`."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from error


@contextlib.contextmanager
def blaming(place: str) -> Iterator[None]:
    """Turn whatever another library's reader raises on bad bytes into a `ValueError`."""
    try:
        yield
    except BaseException as error:
        # A Rust library's panic is no `Exception`, and its class cannot be imported.
        is_failure = isinstance(error, Exception) or type(error).__name__ == "PanicException"
        if not is_failure or isinstance(error, MemoryError):
            raise
        raise ValueError(f"{place}: {str(error) or type(error).__name__}") from error


@contextlib.contextmanager
def _with_progress(stream: BinaryIO, size: int, name: str) -> Iterator[BinaryIO]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        yield progress.wrap_file(stream, size, description=f"Reading {escape(name)}")


class _Inflater(io.RawIOBase):
    """A gzip stream that counts what it yields, since the format's own size field can lie."""

    def __init__(self, stream: BinaryIO, size: int) -> None:
        self._gzip = gzip.GzipFile(fileobj=stream, mode="rb")
        self._size = size
        self._yielded = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        try:
            count = self._gzip.readinto(buffer)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(
                f"the gzip data is truncated or damaged after {self._yielded:,} bytes: {error}"
            ) from error
        self._yielded += count
        check_expansion(self._yielded, self._size)
        return count
