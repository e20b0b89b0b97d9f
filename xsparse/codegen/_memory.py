"""Loads and stores of any dtype, for one lane or a vector of them.

A load takes no mask. Lanes that are past the end of their row read whatever lies next in the same
array, which is quick and harmless; only at the array's ends do they go one at a time.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from array_api.extend import DType

from ._emitter import (
    BOOL,
    FLOAT16,
    INT64,
    UINT8,
    UINT16,
    Emitter,
    Pointer,
    Value,
    Variable,
    greater,
    lesser,
    select,
    vector,
)
from .functions import Number, from_parts, parts


class Offsets(NamedTuple):
    """Where each lane's element is. A scalar `first` goes up by `step` from lane to lane."""

    first: Value
    step: Value | int = 0


def word_of(dtype: DType) -> DType:
    """Return the dtype in which the parts of an element lie in memory."""
    if dtype.kind == "c":
        return np.dtype(dtype.char.lower())
    return UINT8 if dtype == BOOL else UINT16 if dtype == FLOAT16 else dtype


def is_below(offset: Value, limit: Value) -> Value:
    """Tell whether ``0 <= offset < limit``."""
    unsigned = f"u{offset.dtype.itemsize}"
    return offset.view(unsigned) < limit.to(offset.dtype).view(unsigned)


class Memory:
    """Reads and writes for a kernel whose vectors have `width` lanes."""

    def __init__(self, emitter: Emitter, width: int) -> None:
        self._emitter, self._width = emitter, width
        self._scratch: dict[tuple[DType, str], Pointer] = {}

    def scratch(self, word: DType, purpose: str = "items") -> Pointer:
        """Return room for a vector of complex numbers, in which lanes can be indexed."""
        if (word, purpose) not in self._scratch:
            self._scratch[word, purpose] = self._emitter.allocate(word, 2 * self._width, "private")
        return self._scratch[word, purpose]

    def load(
        self,
        pointer: Pointer,
        dtype: DType,
        at: Offsets,
        limit: Value | None,
        may_stray: bool = False,
    ) -> Number:
        """Read an element for each lane. Given a `limit`, only from zero up to that."""
        count, (first, step), load = 2 if dtype.kind == "c" else 1, at, self._emitter.load
        if isinstance(step, int) and step == 1:
            words = _deinterleaved(self._read_adjacent(pointer, count, first, limit, may_stray))
        else:
            if isinstance(step, int):
                first = _clamped(first, limit)
                places = [first.lane(lane) for lane in range(first.lanes)]
            else:
                places = [_clamped(first + step * lane, limit) for lane in range(self._width)]
            words = [
                vector([load(pointer, p * count + part) for p in places]) for part in range(count)
            ]
        return words[0] != 0 if dtype == BOOL else from_parts(words)

    def _read_adjacent(
        self, pointer: Pointer, count: int, first: Value, limit: Value | None, may_stray: bool
    ) -> list[Value]:
        emitter, width = self._emitter, self._width
        if limit is not None and may_stray:  # A vector that is all outside may be any other.
            first = select(is_below(first + (width - 1), limit + (width - 1)), first, 0)
        starts = [first * count + width * half for half in range(count)]
        if limit is None:
            return [emitter.load(pointer, start, width) for start in starts]
        results = [Variable(emitter.number(0, pointer.dtype, width)) for _ in starts]

        def whole() -> None:
            for result, start in zip(results, starts, strict=True):
                result.value = emitter.load(pointer, start, width)

        def partly() -> None:
            for result, start in zip(results, starts, strict=True):
                read = emitter.read_partly(pointer, start, width, limit * count)
                result.value = Value(emitter, read, pointer.dtype, width)

        emitter.either(is_below(first, greater(limit - (width - 1), 0)), whole, partly)
        return [each.value for each in results]

    def store(self, pointer: Pointer, at: Offsets, value: Number, active: Value | int) -> None:
        """Write the first `active` lanes, which may be more than there are."""
        emitter, (first, step) = self._emitter, at
        width = active if isinstance(active, int) else self._width
        words = _interleaved([each.to(pointer.dtype).spread(width) for each in parts(value)])
        count = len(words)
        if width > 1 and (first.lanes > 1 or not isinstance(step, int) or step != 1):
            self._scatter(
                pointer,
                at,
                words,
                first.emitter.number(width, INT64) if isinstance(active, int) else active,
            )
            return
        starts = [first * count + width * half for half in range(count)]

        def whole() -> None:
            for start, each in zip(starts, words, strict=True):
                emitter.write(pointer, start, each)

        def partly() -> None:
            assert isinstance(active, Value)
            for half, (start, each) in enumerate(zip(starts, words, strict=True)):
                emitter.write_partly(pointer, start, each, active * count - width * half)

        if isinstance(active, int):
            whole()
        else:
            emitter.either(active >= width, whole, partly)

    def _scatter(self, pointer: Pointer, at: Offsets, words: list[Value], active: Value) -> None:
        emitter, (first, step), count, zero = self._emitter, at, len(words), active.like(0)
        items, places = self.scratch(pointer.dtype), self.scratch(first.dtype, "offsets")
        for half, each in enumerate(words):
            emitter.write(items, zero + self._width * half, each)
        emitter.write(places, zero, first)
        with emitter.loop(zero, lesser(active, self._width)) as lane:
            place = emitter.load(places, lane) if first.lanes > 1 else first + lane * step
            for part in range(count):
                emitter.write(
                    pointer, place * count + part, emitter.load(items, lane * count + part)
                )


def _clamped(offsets: Value, limit: Value | None) -> Value:
    if limit is None:
        return offsets
    unsigned = f"u{offsets.dtype.itemsize}"
    return lesser(offsets.view(unsigned), (limit - 1).to(unsigned)).view(offsets.dtype)


def _deinterleaved(halves: list[Value]) -> list[Value]:
    """Take complex numbers apart, from two vectors as they lie in memory."""
    if len(halves) == 1:
        return halves
    return [halves[0].pick(range(part, 2 * halves[0].lanes, 2), halves[1]) for part in (0, 1)]


def _interleaved(words: list[Value]) -> list[Value]:
    """Undo `_deinterleaved`."""
    if len(words) == 1 or (width := words[0].lanes) == 1:
        return words
    pairs = [lane // 2 + lane % 2 * width for lane in range(2 * width)]
    return [words[0].pick(pairs[half : half + width], words[1]) for half in (0, width)]
