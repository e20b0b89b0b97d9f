"""Opening a file to read: decompression, progress, and errors that name it."""

from __future__ import annotations

import contextlib
import io
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import webencodings

from ._compression import LimitedReader, codec_by_magic, expansion_limit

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
    is_compressed: bool
    warnings: list[str]

    @property
    def capacity(self) -> int:
        """The most bytes that `stream` can yield."""
        return expansion_limit(self.size) if self.is_compressed else self.size

    def check_count(self, count: int, things: str) -> None:
        """Refuse an absurd count at once. A modest one is left to fail with the count found."""
        if count > max(self.capacity, 1 << 20):
            raise ValueError(
                f"the header promises {count:,} {things}, which {self.size:,} bytes cannot hold"
            )


def text_decoder() -> Callable[[bytes, bool], str]:
    """Return what turns a file's bytes into text, given each piece and whether it is the last."""
    return io.IncrementalNewlineDecoder(webencodings.IncrementalDecoder("utf-8"), True).decode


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
        # Raw floats may start with any bytes.
        codec = None if path.suffix.lower() == ".bin" else codec_by_magic(stream.read(8))
        stream.seek(0)
        if status.st_size >= _SHOW_PROGRESS_FROM and sys.stderr and sys.stderr.isatty():
            stream = stack.enter_context(_with_progress(stream, status.st_size, path.name))
        if codec:
            buffered = io.BufferedReader(LimitedReader(stream, codec, status.st_size), HEAD_SIZE)
            stream, head = stack.enter_context(buffered), buffered.peek(HEAD_SIZE)
        else:
            head = stream.read(HEAD_SIZE)
            stream.seek(0)
        yield Source(path, stream, head, status.st_size, bool(codec), [])
        # The checksum is at the end, which a reader that has all it wants may not have reached.
        while codec and to_the_end and stream.read(_CHUNK):
            pass


@contextlib.contextmanager
def seekable(source: Source) -> Iterator[Source]:
    """Decompress into a temporary file, if need be, for a reader that moves about in it."""
    if not source.is_compressed:
        yield source
        return
    with tempfile.TemporaryFile() as stream:
        shutil.copyfileobj(source.stream, stream)
        size = stream.tell()
        stream.seek(0)
        yield source._replace(stream=stream, size=size, is_compressed=False)


@contextlib.contextmanager
def naming(place: Path | str) -> Iterator[None]:
    """Put a file's name, or a place in it, on every `ValueError`."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from error


@contextlib.contextmanager
def as_value_error(place: str) -> Iterator[None]:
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
