"""A generated kernel, as a value that holds no size, stride or number: those are its arguments.

A kernel has two nested loops, each over one or more axes. The outer one is over the kept axes, and
the inner one, which a kernel without reductions lacks, over the reduced axes. One of the two is
spread over the lanes: of a vector on a CPU, and of a team of work-items on a GPU.

An argument is named by its place among the kernel's pointers, or among its integers.
"""

from __future__ import annotations

from typing import NamedTuple

from array_api.extend import DType

ZERO, ONE = -1, -2  # In the place of an argument, these are compiled in.


class Target(NamedTuple):
    """The sizes that suit a device. None follows the number of threads, so neither do any bits."""

    group_size: int  # Work-items in a work-group. With one, kernels work on vectors.
    tile_size: int  # The fewest elements that are worth a work-group.
    busy_groups: int  # The work-groups that fill the device, and the most sums of a whole array.

    def tile(self, cost: int) -> int:
        """Return the elements of a work-group's job, if each is so many additions' work."""
        shrink = 1 << (cost // 24).bit_length() if self.group_size == 1 else 1
        return max(self.tile_size // shrink, 64)


class Divisor(NamedTuple):
    """The arguments with which to divide by an extent."""

    extent: int
    multiplier: int
    shift: int


class Loop(NamedTuple):
    """A loop over `size` positions, of which a job takes `span`.

    Its indices are the position and, if it has several axes, then a coordinate for each.
    """

    size: int
    span: int
    inner_extents: tuple[Divisor, ...]
    is_flat: bool  # The lanes run on from row to row, so each has coordinates of its own.
    is_short: bool  # A running sum over all of it needs no compensation.


class Access(NamedTuple):
    """An offset from `pointer`: the `origin`, and a step for each index of each loop."""

    pointer: int
    origin: int
    kept_steps: tuple[int, ...]
    reduced_steps: tuple[int, ...]
    limit: int  # Where the array ends, for the lanes that are past the end of their loop.
    may_stray: bool  # Any lane may be outside the array.


class Instruction(NamedTuple):
    """One value. Its operands are earlier instructions.

    ======== ==========================================================================
    load     At `access`, plus its operand if it has one
    position The offset of `access` itself
    inside   Whether that offset is at least zero and below its argument
    scalar   Its `arguments` are the bits of each part
    reduce   The state of `monoid` over the inner loop
    total    The same over partial results: its `arguments` are their count and pointers
    part     The part of its operand's state that its one argument numbers
    spmv     The row that its operand numbers. Its `arguments` are the rows and pointers
    store    Its operand at `access`, plus a second if it has one
    ======== ==========================================================================

    Any other name is ``where``, ``astype`` or an elementwise function.
    """

    name: str
    dtype: DType
    operands: tuple[int, ...] = ()
    access: Access | None = None
    arguments: tuple[int, ...] = ()
    monoid: str = ""


class Teams(NamedTuple):
    """The arguments that give each team of work-items its job, in a kernel that reduces."""

    kept_tiles: int  # A job is a tile of the kept axes, and a part of the reduced ones.
    jobs: int
    shift: int  # The logarithm of a team's size.


class Interior(NamedTuple):
    """Simpler instructions, which serve where each coordinate is between its two arguments."""

    bounds: tuple[tuple[int, int], ...]
    instructions: tuple[Instruction, ...]


class Kernel(NamedTuple):
    """All that is compiled."""

    pointers: tuple[DType, ...]  # What each of its first arguments points to.
    integers: int  # How many of int64 follow.
    instructions: tuple[Instruction, ...]
    interior: Interior | None
    kept: Loop
    reduced: Loop | None
    teams: Teams | None
    lanes_reduce: bool  # The lanes are in the inner loop.
    vector_width: int
    is_narrow: bool  # Every position and offset fits 32 bits.
