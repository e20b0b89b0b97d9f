"""Reading the loops of a listing from Intel's GPU compiler."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

# Patterns for one instruction.
FLOAT_MAD = r"^mad .*:d?f\b"
FLOAT_SUM = r"^(mad|add) .*:d?f\b"
FLOAT_PRODUCT = r"^mul .*:d?f\b"
DPAS = r"^dpas(?!.*\snull:)"  # The compiler adds one with no accumulator, which does no work.
LOAD = r"^load\w*\.ugm"
STORE = r"^store\w*\.ugm"
LOCAL_LOAD = r"^load\w*\.slm"
LOCAL_STORE = r"^store\w*\.slm"
ATOMIC = r"^atomic"
BARRIER = r"^sync\.bar"

_PREDICATE = re.compile(r"^\([^)]*\)\s*")
_JUMP = re.compile(r"^(?:jmpi|while|goto)\b.*\s(\w+)$")


@dataclass(frozen=True)
class Loop:
    """A loop's own instructions, on every branch, and the loops within it."""

    instructions: list[str]
    inner: list[Loop]

    def count(self, pattern: str) -> int:
        """Count the loop's own instructions of one kind."""
        return sum(bool(re.search(pattern, each)) for each in self.instructions)

    def descendants(self) -> Iterator[Loop]:
        """List the loops within this one, at any depth."""
        for loop in self.inner:
            yield loop
            yield from loop.descendants()


def parse(listing: str) -> Loop:
    """Read a whole kernel as a loop. Any other runs from a label to the last jump back to it."""
    instructions: list[str] = []
    labels: dict[str, int] = {}
    ends: dict[int, int] = {}
    for line in listing.splitlines():
        text = _PREDICATE.sub("", re.sub(r"//.*|\{.*\}", "", line).strip())
        if text.endswith(":"):
            labels[text[:-1]] = len(instructions)
        elif text:
            instructions.append(text)
            if (jump := _JUMP.match(text)) and jump[1] in labels:
                ends[labels[jump[1]]] = len(instructions)

    def loop(start: int, stop: int) -> Loop:
        own, inner, place = [], [], start
        while place < stop:
            if place > start and place in ends:
                inner.append(loop(place, ends[place]))
                place = ends[place]
            else:
                own.append(instructions[place])
                place += 1
        return Loop(own, inner)

    return loop(0, len(instructions))
