"""Walks a kernel's loops, and finds where each lane's element is.

On a CPU a job is one work-item's, and its lanes are those of a vector. On a GPU a job is a team's,
and adjacent work-items take adjacent positions.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from array_api.extend import DType

from ._accumulator import RUN_LENGTH
from ._emitter import INT32, INT64, Emitter, Value, Variable, lesser, select
from ._memory import Offsets
from .functions import integers
from .kernel import ONE, ZERO, Access, Divisor, Kernel, Loop


class Cursor(NamedTuple):
    """Where a loop is: its position and coordinates, and how many lanes are inside it."""

    indices: list[Offsets]
    active: Value | int = 1  # A number if that is all of them.


OUTSIDE = Cursor([])
_Body: TypeAlias = Callable[[Cursor], None]


class Job:
    """The positions that this work-item has a part in."""

    def __init__(self, kernel: Kernel, emitter: Emitter, integers: list[Value]) -> None:
        self._kernel, self._emitter, self._integers = kernel, emitter, integers
        self._width, self._is_gpu = kernel.vector_width, emitter.group_size > 1
        # Arc A-series emulates 64-bit arithmetic, and a vector of it is two.
        self.lane_dtype = INT32 if kernel.is_narrow else INT64
        self.zero = emitter.number(0, self.lane_dtype if self._is_gpu else INT64)
        self.local_id = (
            Value(emitter, emitter.local_id(), INT64).to(self.zero.dtype)
            if self._is_gpu
            else self.zero
        )
        self.lane, self.team_size = self.local_id, self.zero.like(emitter.group_size)
        self.tile, self.part = (
            Value(emitter, emitter.group_id(), INT64).to(self.zero.dtype),
            self.zero,
        )
        self.is_working: Value | None = None  # A team without a job still comes to the barriers.

    def index(self, place: int) -> Value:
        """Return an argument as an index."""
        return self._integers[place].to(self.zero.dtype)

    def form_teams(self) -> None:
        """Part the work-group, which until now has been one team."""
        if (teams := self._kernel.teams) is None:
            return
        job = self.tile
        if self._is_gpu:
            shift, jobs = self.index(teams.shift), self.index(teams.jobs)
            job = job * (self.team_size >> shift) + (self.local_id >> shift)
            self.team_size = self.zero.like(1) << shift
            self.lane = self.local_id & self.team_size - 1
            self.is_working, job = job < jobs, lesser(job, jobs - 1)
        self.part = job / self.index(teams.kept_tiles)
        self.tile = job - self.part * self.index(teams.kept_tiles)

    def over_kept(self, body: _Body, whole: _Body | None) -> None:
        """Emit the outer loop. Whole vectors in the interior get `whole`, and need no tests."""
        kernel = self._kernel
        if self._is_gpu and kernel.lanes_reduce:  # One row, and barriers within it.
            body(self._cursor(kernel.kept, self.tile, 1))
        else:
            self._sweep(kernel.kept, self.tile, not kernel.lanes_reduce, body, whole, None)

    def over_reduced(self, body: _Body, whole: _Body | None, end_run: Callable[[], None]) -> None:
        """Emit the inner loop, in runs that are short enough for a plain running sum."""
        loop, has_lanes = self._kernel.reduced, self._kernel.lanes_reduce
        assert loop is not None
        self._sweep(
            loop, self.part, has_lanes, body, *((None, None) if loop.is_short else (whole, end_run))
        )

    def _sweep(
        self,
        loop: Loop,
        tile: Value,
        has_lanes: bool,
        body: _Body,
        whole: _Body | None,
        end_run: Callable[[], None] | None,
    ) -> None:
        """Go a run at a time. A run stays within a row, unless the loop is flat."""
        start = tile * self.index(loop.span)
        stop = lesser(start + self.index(loop.span), self.index(loop.size))
        stop = stop if self.is_working is None else select(self.is_working, stop, start)
        has_rows = loop.inner_extents and not loop.is_flat
        if not has_rows and end_run is None:
            self._run(loop, start, stop, [], has_lanes, body, whole)
            return
        position = Variable(start)
        with self._emitter.repeat(lambda: position.value < stop):
            first, end = position.value, stop
            coordinates = self._coordinates(first, loop.inner_extents) if has_rows else []
            if has_rows:
                end = lesser(
                    end, first + (self.index(loop.inner_extents[-1].extent) - coordinates[-1])
                )
            if end_run is not None:
                lanes = self.team_size * self._width if has_lanes else first.like(1)
                end = lesser(end, first + lanes * RUN_LENGTH)
            self._run(loop, first, end, coordinates, has_lanes, body, whole)
            if end_run is not None:
                end_run()
            position.value = end

    def _run(
        self,
        loop: Loop,
        first: Value,
        end: Value,
        coordinates: list[Value],
        has_lanes: bool,
        body: _Body,
        whole: _Body | None,
    ) -> None:
        emitter, width = self._emitter, self._width if has_lanes else 1

        def cursor(position: Value, active: Value | int) -> Cursor:
            if not coordinates:
                return self._cursor(loop, position, active)
            at, last = (
                Offsets(each, int(width > 1))
                for each in (position, position + (coordinates[-1] - first))
            )
            return Cursor([at, *map(Offsets, coordinates[:-1]), last], active)

        if width == 1 or whole is None:
            start, stride = (first + self.lane, self.team_size * width) if has_lanes else (first, 1)
            with emitter.loop(start, end, stride) as place:
                body(cursor(place, 1 if width == 1 else end - place))
            return
        position = Variable(first)

        def whole_vectors_and_one_more(stop: Value) -> None:
            with emitter.repeat(lambda: position.value <= stop - width):
                whole(cursor(position.value, width))
                position.value = position.value + width
            with emitter.when(position.value < end):
                body(cursor(position.value, end - position.value))
                position.value = position.value + width

        if self._kernel.interior is None:
            whole_vectors_and_one_more(end)
            return
        *outer, (low, high) = (
            [self.index(x) for x in each] for each in self._kernel.interior.bounds
        )
        row = first - (coordinates or [first])[-1]
        stop = lesser(end, row + high)
        for coordinate, (least, most) in zip(coordinates, outer, strict=False):
            stop = select((coordinate >= least) & (coordinate < most), stop, 0)
        with emitter.repeat(lambda: position.value < end):
            whole_vectors_and_one_more(select(position.value >= row + low, stop, 0))

    def _cursor(self, loop: Loop, position: Value, active: Value | int) -> Cursor:
        at = Offsets(position, int(isinstance(active, Value) or active > 1))
        if not loop.inner_extents:
            return Cursor([at], active)
        each = self.in_lanes(at, self.lane_dtype) if at.step else position
        return Cursor([at, *map(Offsets, self._coordinates(each, loop.inner_extents))], active)

    def _coordinates(self, position: Value, extents: Sequence[Divisor]) -> list[Value]:
        found, given = [], self._integers
        for extent, multiplier, shift in reversed(extents):
            outer = integers.quotient(position, given[multiplier], given[shift])
            found.append(position - outer * given[extent].to(position.dtype))
            position = outer
        return [position, *reversed(found)]

    def in_lanes(self, at: Offsets, dtype: DType) -> Value:
        """Return each lane's offset."""
        first, step = at.first.to(dtype), at.step
        if isinstance(step, int) and step == 0:
            return first
        lanes = self._emitter.number(range(self._width), dtype)
        return first + (lanes if isinstance(step, int) else lanes * step.to(dtype))

    def offsets(
        self, access: Access, kept: Cursor, reduced: Cursor, extra: Value | None
    ) -> Offsets:
        """Return where an access is, with `extra` added."""
        terms = [self.zero if access.origin == ZERO else self.index(access.origin)]
        step: Value | int = 0
        for steps, cursor in (access.kept_steps, kept), (access.reduced_steps, reduced):
            for place, (index, has_lanes) in zip(steps, cursor.indices, strict=False):
                if place != ZERO:
                    terms.append(
                        index if place == ONE else index * self._integers[place].to(index.dtype)
                    )
                    step = step if not has_lanes else 1 if place == ONE else self.index(place)
        terms += [] if extra is None else [extra]
        scalar = sum((each.to(self.zero.dtype) for each in terms[1:] if each.lanes == 1), terms[0])
        if not (vectors := [each.to(self.lane_dtype) for each in terms if each.lanes > 1]):
            return Offsets(scalar, step)
        return Offsets(sum(vectors, self.in_lanes(Offsets(scalar, step), self.lane_dtype)))
