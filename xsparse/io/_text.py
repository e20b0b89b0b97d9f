"""A cursor over the lines of a text file, which puts a line's number on every error."""

from __future__ import annotations

import collections
import contextlib
import itertools
import re
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

from ._numbers import MSVC_SPECIALS, count, quoted
from ._source import naming, text_decoder

MAX_LINE = 1 << 20
_CHUNK = 1 << 20
_PASSED_AT_ONCE = 1 << 10
# A spreadsheet's error, such as #DIV/0!, is no comment, and nor is the end of MSVC's 1.#INF.
_HASH = rf"#(?!N/A\b|NAME\?|[A-Z/0]{{3,5}}!|(?<=1[.,]#){MSVC_SPECIALS}|(?<=1\.#)[A-Z])"
_COMMENT = re.compile(rf"\s*(%|//|{_HASH})")
_COMMENT_LINE = re.compile(rf"\n[ \t]*+(?:%|//|{_HASH}).*+")
# What starts a comment after the numbers of a row. The % of a percentage does not.
INLINE_COMMENT = rf"[ \t]%|{_HASH}"
_MARKED_CELL = re.compile(r"\s*(#|%|//)\S")


class DeclaredCount(NamedTuple):
    """A count that a header gives, what it counts, and the number of its line."""

    rows: int
    things: str
    line: int

    def mismatch(self, found: int, remark: str) -> ValueError:
        """Return the error for a file that has another count."""
        return ValueError(
            f"line {self.line}: the header promises {self.rows:,} {self.things}, but the file has "
            f"{found:,}{remark}"
        )


def is_data(line: str) -> bool:
    """Tell a line from a comment, and from an empty line or spreadsheet row."""
    return bool(line.strip(' \t,;"\x1a\x0c\xa0')) and not _COMMENT.match(line)


def without_comment_lines(text: str) -> str:
    """Drop the lines that are comments."""
    return _COMMENT_LINE.sub("", f"\n{text}")[1:]


def may_be_row(line: str) -> bool:
    """Tell whether a comment could instead start with a cell of text, such as ``#1``."""
    return bool(_MARKED_CELL.match(line)) and not is_data(line)


class Lines:
    """A cursor over the lines of a stream. `number` is that of the last line taken.

    While `in_header` is set it reads no further than it must, since binary data may follow.
    """

    def __init__(self, stream: BinaryIO, in_header: bool = False, max_line: int = MAX_LINE) -> None:
        self._max_line = max_line
        self.number = 0
        self.in_header = in_header
        self.unended_line: int | None = None  # The last line, once it is seen to have no line end.
        self._chunks = self._read_chunks(stream)
        self._ahead: collections.deque[str] = collections.deque()  # Read, but not yet split.
        self._lines: list[str] = []
        self._taken = 0
        self._rest = ""

    def peek(self, limit: int | None = None) -> list[str]:
        """Return the next lines without taking them: about a megabyte, and `limit` at most."""
        if self._taken == len(self._lines):
            text = self._ahead.popleft() if self._ahead else next(self._chunks, None)
            self._lines, self._taken = [] if text is None else text.split("\n"), 0
        return self._lines[self._taken : None if limit is None else self._taken + limit]

    def skip(self, count: int) -> None:
        """Take `count` lines that `peek` has shown."""
        self._taken += count
        self.number += count

    @property
    def is_between_chunks(self) -> bool:
        """Whether no line that has been split off is left."""
        return self._taken == len(self._lines)

    def peek_chunks(self) -> Iterator[str]:
        """Yield the next chunks as they are, for a parser that needs no list of lines."""
        if not self.is_between_chunks:
            self._ahead.appendleft("\n".join(self._lines[self._taken :]))
            self._lines, self._taken = [], 0
        for place in itertools.count():
            if place == len(self._ahead):
                if (text := next(self._chunks, None)) is None:
                    return
                self._ahead.append(text)
            yield self._ahead[place]

    def skip_chunks(self, count: int, line_count: int) -> None:
        """Take `count` chunks that `peek_chunks` has shown, which have so many lines."""
        for _ in range(count):
            self._ahead.popleft()
        self.number += line_count

    def check_at_binary(self) -> None:
        """Refuse a header whose end is not the byte that the stream has reached."""
        if self._rest or any(self._lines[self._taken :]):
            raise ValueError(f"line {self.number} must end in one line feed before binary data")

    def take_comments(self) -> dict[int, str]:
        """Take the comments and empty lines that come next, and return the former by line."""
        return {number: line for number, line in self._comments() if line.strip()}

    def next_row(self) -> str:
        """Take any comments, and show the line after them, or nothing at the end of the file."""
        for _ in self._comments():
            pass
        return "".join(self.peek(1))

    def take(self, what: str) -> str:
        """Take the next line that is not empty or a comment."""
        if not (line := self.next_row()):
            raise ValueError(f"the file ends at line {self.number}, before {what}")
        self.skip(1)
        return line

    def take_counts(self, how_many: int, what: str) -> tuple[int, ...]:
        """Take the next line, which must have so many sizes."""
        line = self.take(what)
        with at_line(self.number):
            if len(words := re.split("[%#]", line)[0].split()) != how_many:
                raise ValueError(f"expected {what}, got {quoted(line)}")
            return tuple(map(count, words))

    def pass_over(
        self, limit: int | None = None, until: Callable[[str], bool] | None = None
    ) -> int:
        """Count rows without parsing them: `limit` at most, and none that `until` accepts."""
        found = 0
        while lines := self.peek(_PASSED_AT_ONCE if limit is None else limit - found):
            rows = (
                list(itertools.takewhile(lambda line: not until(line), lines)) if until else lines
            )
            found += sum(map(is_data, rows))
            self.skip(len(rows))
            if len(rows) < len(lines):
                break
        return found

    def check_end(
        self, promise: DeclaredCount, found: int, until: Callable[[str], bool] | None = None
    ) -> None:
        """Refuse `found` rows that are too few, or are followed by more before `until`."""
        following, number = self.next_row(), self.number + 1
        if following and (extra := self.pass_over(until=until)):
            remark = f"; the first too many is line {number}: {quoted(following)}"
            raise promise.mismatch(found + extra, remark)
        if found != promise.rows:
            raise promise.mismatch(
                found, f" before line {number}" if following else ": it is truncated"
            )

    def _comments(self) -> Iterator[tuple[int, str]]:
        while (lines := self.peek(1)) and not is_data(lines[0]):
            self.skip(1)
            yield self.number, lines[0]

    def _read_chunks(self, stream: BinaryIO) -> Iterator[str]:
        """Yield whole lines joined by line feeds, whichever of the three line ends they had."""
        decode, is_last = text_decoder(), False
        while not is_last:
            data = stream.readline(_CHUNK) if self.in_header else stream.read(_CHUNK)
            is_last = len(data) < (1 if self.in_header else _CHUNK)
            text = self._rest + decode(data, is_last)
            if "\0" in text and not self.in_header:
                place = self._line_after(text.partition("\0")[0])
                raise ValueError(f"line {place} has a zero byte: the file is binary or damaged")
            whole, line_end, self._rest = text.rpartition("\n")
            if len(self._rest) > self._max_line:
                place = self._line_after(text)
                raise ValueError(f"line {place} is over {self._max_line:,} characters long")
            if self._rest and is_last:
                self.unended_line, self._rest = self._line_after(text), ""
                yield text
            elif line_end:
                yield whole

    def _line_after(self, text: str) -> int:
        """Return the number of the line in which `text` ends, if it follows all that was read."""
        return self.number + sum(each.count("\n") + 1 for each in (*self._ahead, text))


def at_line(number: int) -> contextlib.AbstractContextManager[None]:
    """Put a line's number on every `ValueError`."""
    return naming(f"line {number}")
