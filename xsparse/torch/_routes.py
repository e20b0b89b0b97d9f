"""A layer's way from one set of sites to another: as operators take it, and as kernels do."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from array_api import Array
from array_api.backend import Pairs

from ..nn import internal
from ..nn.internal import Geometry, find_link, same_sites
from ..ops.rulebooks import swapped
from ._sites import Sites, find

_INVERSE = "inverse "


class Snapshot(NamedTuple):
    """Checked indices that nobody changes, their grid, and the device of their kernels."""

    indices: Tensor
    grid: tuple[int, ...]
    device: str

    def sites(self) -> Sites:
        """Look up the sites."""
        return find(*self)


class Step(NamedTuple):
    """The pairs that join two sets of sites."""

    inputs: Sites
    pairs: Pairs[Array]
    outputs: Sites


class Route(NamedTuple):
    """All that decides a `Step`. An inverse layer has the geometry of its partner."""

    inputs: Snapshot
    outputs: Snapshot
    geometry: Geometry
    is_inverse: bool = False

    def arguments(self) -> tuple[Tensor, Tensor, list[int], str, str]:
        """Spell the route in the types that an operator's schema has."""
        numbers = [*self.inputs.grid, *self.outputs.grid, *window_numbers(self.geometry)]
        kind = _INVERSE + self.geometry.kind if self.is_inverse else self.geometry.kind
        return self.inputs.indices, self.outputs.indices, numbers, kind, self.inputs.device


def find_step(
    indices: Tensor, out_indices: Tensor, numbers: Sequence[int], kind: str, device: str
) -> Step:
    """Return the step for the `arguments` of a route."""
    axes = indices.shape[1]
    geometry = parse_geometry(numbers[2 * axes :], kind.removeprefix(_INVERSE), axes - 1)
    inputs = find(indices, numbers[:axes], device)
    if not kind.startswith(_INVERSE):
        return step_from(inputs, geometry)
    partner = step_from(find(out_indices, numbers[axes : 2 * axes], device), geometry)
    made, given = partner.outputs.pattern, inputs.pattern
    if not same_sites(made, given):
        raise ValueError(
            f"its partner made {made.nnz} sites in {made.grid}, but the input has a different "
            f"{given.nnz} in {given.grid}; undo the later layers first"
        )
    return Step(inputs, swapped(partner.pairs), partner.inputs)


def step_from(inputs: Sites, geometry: Geometry) -> Step:
    """Return the step of a layer that is not an inverse one."""
    pairs, reached = find_link(inputs.pattern, geometry)
    if reached is inputs.pattern:
        return Step(inputs, pairs, inputs)
    if geometry not in inputs.derived:
        inputs.derived[geometry] = Sites(reached, inputs.home)
    return Step(inputs, pairs, inputs.derived[geometry])


def window_numbers(geometry: Geometry) -> list[int]:
    """List the size, stride, padding, dilation and any output padding."""
    size, stride, padding, dilation = geometry.window
    return [*size, *stride, *padding, *dilation, *geometry.output_padding]


def parse_geometry(numbers: Sequence[int], kind: str, rank: int) -> Geometry:
    """Undo `window_numbers`, and check the result."""
    return _parse_geometry(tuple(numbers), kind, rank)


@functools.lru_cache(maxsize=1024)
def _parse_geometry(numbers: tuple[int, ...], kind: str, rank: int) -> Geometry:
    size, stride, padding, dilation, extra = (numbers[k * rank : (k + 1) * rank] for k in range(5))
    window = internal.make_window(rank, size, stride, padding, dilation)
    if kind == "submanifold":
        return internal.centred(window)
    if kind == "transposed" and len(extra) == rank:
        return Geometry(window, "transposed", extra)
    if kind == "ordinary":
        return Geometry(window)
    raise ValueError(f"{kind!r} with {list(numbers)} is not the geometry of a {rank}-D layer")
