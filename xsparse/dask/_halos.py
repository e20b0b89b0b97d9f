"""Plans a tiled layer from boxes alone: which output tiles can hold sites, and what each reads."""

from __future__ import annotations

import functools
import itertools
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from array_api.backend import Window

from ._boxes import Box, Position, hull, overlap


class OutputTile(NamedTuple):
    """An output tile: the box that holds its sites, and the box it needs of each input tile."""

    box: Box
    reads: dict[Position, Box]


def plan(
    boxes: Mapping[Position, Box],
    window: Window,
    grid: tuple[int, ...],
    tile: tuple[int, ...],
    submanifold: bool,
) -> dict[Position, OutputTile]:
    """Plan a layer whose input tiles have `boxes`, and whose output has `grid` and `tile`."""
    # The batch axis is convolved with a kernel of one.
    kernels = [(1, 1, 0, 1), *zip(*window, strict=True)]
    reach = functools.cache(_outputs_reached)
    reached: dict[Position, dict[Position, Box]] = defaultdict(dict)
    for source, box in boxes.items():
        axes = (reach(*along).items() for along in zip(box, kernels, grid, tile, strict=True))
        for picks in itertools.product(*axes):
            target, outputs = zip(*picks, strict=True)
            if not submanifold or target in boxes:
                reached[target][source] = outputs

    targets = {}
    for target, sources in reached.items():
        box = boxes[target] if submanifold else hull(sources.values())
        seen = tuple(map(_receptive_field, box, kernels))
        reads = {source: overlap(boxes[source], seen) for source in sources}
        targets[target] = OutputTile(box, {at: part for at, part in reads.items() if all(part)})
    return targets


def _outputs_reached(
    inputs: range, kernel: tuple[int, ...], extent: int, edge: int
) -> dict[int, range]:
    """Along one axis, return the outputs that see `inputs`, by tile.

    It goes tap by tap, since a dilated kernel can step over whole tiles.
    """
    size, stride, padding, dilation = kernel
    found: dict[int, range] = {}
    for shift in range(padding, padding - size * dilation, -dilation):
        first = max(-(-(inputs[0] + shift) // stride), 0)
        last = min((inputs[-1] + shift) // stride, extent - 1)
        for at in range(first // edge, last // edge + 1) if first <= last else ():
            span = range(max(first, at * edge), min(last + 1, (at + 1) * edge))
            (found[at],) = hull([(span,), (found.get(at, span),)])
    return found


def _receptive_field(outputs: range, kernel: tuple[int, ...]) -> range:
    """Along one axis, return the inputs that `outputs` see."""
    size, stride, padding, dilation = kernel
    last = outputs[-1] * stride - padding + dilation * (size - 1)
    return range(outputs[0] * stride - padding, last + 1)
