"""A check on HDF5's global heap, where strings are kept, as the library reads it.

HDF5 (2.0) loops for ever if a damaged size leads it to an object that takes no space. The layout
is in the HDF5 File Format Specification, under "Global Heap".
"""

from __future__ import annotations

import io
import struct
from typing import TYPE_CHECKING, cast

from ._source import Source

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_SIGNATURE = b"GCOL\1"
_HEADER = struct.Struct("<H6xQ")  # Of an object: its index and size. The heap's is as long.


class HeapCheckingStream(io.RawIOBase):
    """A file that raises when a damaged heap is read from it."""

    def __init__(self, source: Source) -> None:
        self._stream = cast("io.BufferedIOBase", source.stream)
        self._size = source.size

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)

    def readinto(self, buffer: WriteableBuffer) -> int:
        start = self._stream.tell()
        count = self._stream.readinto(buffer)
        head = bytes(memoryview(buffer)[: min(count, _HEADER.size)])
        if head.startswith(_SIGNATURE) and len(head) == _HEADER.size:
            self._stream.seek(start)
            if not _is_sound(self._stream.read(min(_HEADER.unpack(head)[1], self._size))):
                raise ValueError(f"the heap of strings at byte {start:,} is damaged")
            self._stream.seek(start + count)
        return count


def _is_sound(heap: bytes) -> bool:
    place = _HEADER.size
    while place + _HEADER.size <= len(heap):
        index, size = _HEADER.unpack_from(heap, place)
        # Index zero is the free space, whose size includes its header.
        step = _HEADER.size + size + -size % 8 if index else size
        if not 0 < step <= len(heap) - place:
            return False
        place += step
    return True
