"""A layer's sites and geometry in the types of an operator's schema, and their kernel map."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from torch import Tensor

from ..nn import internal
from ..nn.internal import Geometry, KernelMap, find_pairs, same_sites
from ..ops.rulebooks import swapped
from ._indices import find

INVERSE = "inverse "


def geometry_numbers(geometry: Geometry) -> list[int]:
    """List the size, stride, padding, dilation and output padding, and then any offsets."""
    (size, stride, padding, dilation), _, extra, offsets = geometry
    numbers = [*size, *stride, *padding, *dilation, *(extra or (0,) * len(size))]
    for offset in offsets:
        numbers += offset
    return numbers


@functools.lru_cache(maxsize=1024)
def parse_geometry(numbers: tuple[int, ...], kind: str, rank: int) -> Geometry:
    """Undo `geometry_numbers`, and check the result."""
    parts = (numbers[start : start + rank] for start in range(0, len(numbers), rank))
    size, stride, padding, dilation, extra, *offsets = parts
    if kind == "submanifold" and not offsets:  # spconv ignores the stride and padding of these.
        return internal.centred(internal.make_window(rank, size, dilation=dilation))
    if kind != "ordinary" and kind != "transposed":
        raise ValueError(f"{kind!r} with {list(numbers)} is not the geometry of a {rank}-D layer")
    if offsets:
        return internal.listed(rank, offsets, stride, kind == "transposed")
    window = internal.make_window(rank, size, stride, padding, dilation)
    return Geometry(window) if kind == "ordinary" else Geometry(window, "transposed", extra)


def find_kernel_map(
    indices: Tensor, out_indices: Tensor, numbers: Sequence[int], kind: str, device: str
) -> KernelMap:
    """Return the kernel map for the `arguments` of an `IndiceData`."""
    axes = indices.shape[1]
    geometry = parse_geometry(tuple(numbers[2 * axes :]), kind.removeprefix(INVERSE), axes - 1)
    inputs = outputs = find(indices, numbers[:axes], device)
    if kind != "submanifold":
        outputs = find(out_indices, numbers[axes : 2 * axes], device)
    if not kind.startswith(INVERSE):
        return KernelMap(inputs, find_pairs(inputs.pattern, geometry, outputs.pattern), outputs)
    made, given = internal.reached_sites(outputs.pattern, geometry), inputs.pattern
    if not same_sites(made, given):
        raise ValueError(
            f"its partner made {made.nnz} sites in {made.grid}, but the input has a different "
            f"{given.nnz} in {given.grid}; undo the later layers first"
        )
    return KernelMap(inputs, swapped(find_pairs(outputs.pattern, geometry, made)), outputs)
