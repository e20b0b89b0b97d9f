"""Running a method's steps: ahead of the host, and for each column until it has ended."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import array_api as xp
from array_api import Array
from array_api.extend import is_host

from ._system import Correction, Run
from ._vectors import column, width

_Kept = TypeVar("_Kept")
_State = TypeVar("_State", bound=tuple[Array, ...])
_MAX_STEPS_AHEAD = 8


def read_ahead(
    steps: Iterator[tuple[_Kept, Sequence[Array]]], expected: int = 0
) -> Iterator[tuple[_Kept, list[complex]]]:
    """Run several steps before each wait for the device, then yield each with its scalars.

    So a solver stops at the very step that passes its test, and discards the few beyond it. Batches
    grow with the steps taken, or `expected` to be, which keeps that waste a small share. Scalars in
    the host's own memory cost no wait, and are read at each step.
    """
    done = expected
    for first in steps:
        if is_host(first[1][0].device):
            yield first[0], [each for part in first[1] for each in _flat(part)]
            continue
        batch = [first, *itertools.islice(steps, min(2 + done // 8, _MAX_STEPS_AHEAD) - 1)]
        parts = [part for _, own in batch for part in own]
        is_alike = len({part.shape for part in parts}) == 1
        numbers = iter(_flat(xp.stack(parts) if is_alike else xp.concat(parts, axis=None)))
        for kept, own in batch:
            yield kept, list(itertools.islice(numbers, sum(part.size for part in own)))
        done += len(batch)


def _flat(x: Array) -> list[complex]:
    numbers: list[complex] = xp.to_numpy(x).ravel().tolist()
    return numbers


class Iteration:
    """One run of a short recurrence. A column that ends leaves the block, and the others go on."""

    def __init__(self, problem: Correction) -> None:
        self._problem, count = problem, width(problem.b)
        self.steps, self._x = 0, xp.zeros_like(problem.b)
        self._open = dict(zip(range(count), range(count), strict=True))  # Each one's place in `_x`.
        self._before, self._places_before = self._x, dict(self._open)
        self.ended = Run(xp.zeros_like(problem.b), list(problem.max_steps), [problem.limit] * count)
        self._has_moved = False

    def follow(
        self, step: Callable[[_State], tuple[_State, Sequence[Array]]], state: _State
    ) -> Iterator[tuple[int, list[complex]]]:
        """After each step, yield the number of each column that has not ended, and its figures.

        `state` is a named tuple of arrays, whose first is the iterate. `step` gives the next one,
        and figures for the host to judge by.
        """
        problem = self._problem
        for (x, places, count), numbers in read_ahead(self._ahead(step, state)):
            self._before, self._places_before, self._x = self._x, self._open, x
            self._open = {each: places[each] for each in self._open}
            self.steps, self._has_moved = self.steps + 1, False
            for each, place in list(self._open.items()):
                yield each, numbers[place::count]
                if each in self._open and self.steps >= problem.max_steps[each]:
                    self.accept(each, problem.limit)
            if problem.callback is not None and (self._open or self._has_moved):
                problem.callback(self._iterate())
            if not self._open:
                return

    def _ahead(
        self, step: Callable[[_State], tuple[_State, Sequence[Array]]], state: _State
    ) -> Iterator[tuple[tuple[Array, dict[int, int], int], Sequence[Array]]]:
        places, count = dict(self._open), len(self._open)
        for _ in range(max(self._problem.max_steps)):
            if len(self._open) < len(places):
                # A power of two of columns keeps the vectors whole, so some may be repeated.
                count = min(count, 1 << (len(self._open) - 1).bit_length())
                kept = itertools.islice(itertools.cycle(map(places.get, self._open)), count)
                index = xp.asarray(list(kept), device=state[0].device)
                state = type(state)(*[xp.take(each, index, axis=-1) for each in state])
                places = {each: place for place, each in enumerate(self._open)}
            state, figures = step(state)
            yield (state[0], places, count), figures

    def previous(self, each: int) -> Array:
        """View a column's iterate from before this step."""
        return column(self._before, self._places_before[each])

    def accept(self, each: int, info: int = 0) -> None:
        """End a column with this step's iterate."""
        self._has_moved = True
        self._end(each, column(self._x, self._open[each]), info)

    def reject(self, each: int, info: int) -> None:
        """End a column with the iterate from before this step."""
        self._end(each, self.previous(each), info)

    def _end(self, each: int, x: Array, info: int) -> None:
        del self._open[each]
        column(self.ended.x, each)[...] = x
        self.ended.steps[each], self.ended.info[each] = self.steps, info

    def _iterate(self) -> Array:
        """Return every column, whether it has ended or not."""
        if len(self._open) == width(self.ended.x):
            return self._x
        x = self.ended.x.copy()
        for each, place in self._open.items():
            x[:, each] = self._x[:, place]
        return x
