"""A reduction in progress: its state in each lane, and how the lanes' states come together."""

from __future__ import annotations

from collections.abc import Sequence

from array_api.extend import DType

from ._emitter import Emitter, Value, Variable, select
from ._memory import word_of
from ._monoids import MONOIDS, State
from .functions import Number, choose, floats, from_parts, parts

RUN_LENGTH = 64
"""The most terms of a plain running sum. The sums of such runs are added with compensation."""


class Accumulator:
    """Combines states, a run at a time."""

    def __init__(
        self, emitter: Emitter, monoid: str, dtypes: Sequence[DType], lanes: int, is_long: bool
    ) -> None:
        self._emitter, self._monoid, self._dtypes = emitter, MONOIDS[monoid], dtypes
        self._identity = [
            from_parts([emitter.number(each, word_of(dtype), lanes) for each in (start, 0)[:count]])
            for start, dtype in zip(self._monoid.identity(dtypes), dtypes, strict=True)
            for count in [2 if dtype.kind == "c" else 1]
        ]
        self._variables = [Variable(word) for word in _words(self._identity)]
        is_inexact = is_long and monoid == "sum" and dtypes[0].kind in "fc"
        zeros = _words(self._identity) if is_inexact else []
        self._sums, self._errors = [Variable(z) for z in zeros], [Variable(z) for z in zeros]

    def _state(self, words: Sequence[Value]) -> list[Number]:
        each = iter(words)
        return [from_parts([next(each) for _ in parts(number)]) for number in self._identity]

    def _combined(self, first: Sequence[Value], second: Sequence[Value]) -> list[Value]:
        return _words(self._monoid.combine(self._dtypes, self._state(first), self._state(second)))

    def add(self, state: State, is_active: Value | None = None) -> None:
        """Take one more element in each lane that is active."""
        if is_active is not None:
            state = [choose(is_active, *pair) for pair in zip(state, self._identity, strict=True)]
        new = self._combined([each.value for each in self._variables], _words(state))
        for variable, word in zip(self._variables, new, strict=True):
            variable.value = word

    def end_run(self) -> None:
        """Move a run's sum to the total, and keep what rounding loses (Knuth's TwoSum)."""
        for run, total, error in zip(self._variables, self._sums, self._errors, strict=False):
            a, b = total.value, run.value
            total.value = both = a + b
            share = both - a
            error.value = error.value + ((a - (both - share)) + (b - share))
            run.value = b.like(0)

    def _lane_results(self) -> list[Value]:
        if not self._sums:
            return [each.value for each in self._variables]
        pairs = (
            (total.value, error.value)
            for total, error in zip(self._sums, self._errors, strict=True)
        )
        return [select(floats.isfinite(total), total + error, total) for total, error in pairs]

    def result(self) -> State:
        """Return each lane's own state."""
        return self._state(self._lane_results())

    def vector_result(self) -> State:
        """Combine the lanes of a vector, by halves."""
        words = self._lane_results()
        while (half := words[0].lanes // 2) > 0:
            low, high = ([w.pick(range(start, start + half)) for w in words] for start in (0, half))
            words = self._combined(low, high)
        return self._state(words)

    def team_result(self, local_id: Value, lane: Value, size: Value) -> State:
        """Combine the work-items of a team, by halves. The whole work-group must come here."""
        emitter, own = self._emitter, self._lane_results()
        shared = [emitter.allocate(word.dtype, emitter.group_size, "shared") for word in own]

        def read(place: Value) -> list[Value]:
            return [emitter.load(each, place) for each in shared]

        def write(words: Sequence[Value]) -> None:
            for each, word in zip(shared, words, strict=True):
                emitter.write(each, local_id, word)

        write(own)
        emitter.barrier()
        half = Variable(size >> 1)
        with emitter.repeat(lambda: half.value > 0):
            with emitter.when(lane < half.value):
                write(self._combined(read(local_id), read(local_id + half.value)))
            emitter.barrier()
            half.value = half.value >> 1
        return self._state(read(local_id - lane))


def _words(state: State) -> list[Value]:
    return [word for number in state for word in parts(number)]
