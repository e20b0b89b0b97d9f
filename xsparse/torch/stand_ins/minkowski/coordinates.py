"""Arithmetic on rows of coordinates, whose first column is a batch index."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor


def as_sites(coordinates: Tensor) -> Tensor:
    """Round coordinates down to int32, or raise if one has no such value."""
    if coordinates.dtype == torch.int32:
        return coordinates
    whole = coordinates.detach().floor() if coordinates.is_floating_point() else coordinates.long()
    if not (fits := (whole >= -(2**31)) & (whole < 2**31)).all():
        raise ValueError(f"a coordinate is {whole[~fits][0].item()}, which int32 cannot hold")
    return whole.int()


def rounded_down(coordinates: Tensor, tensor_stride: Sequence[int]) -> Tensor:
    """Return the site of that stride that each point or site lies in. Zero gives the origin."""
    steps = torch.tensor([1, *tensor_stride], device=coordinates.device)
    sites = as_sites(coordinates)
    if min(tensor_stride) > 0 and all(step.bit_count() == 1 for step in tensor_stride):
        return sites & -steps.int()  # Much faster than a division.
    return as_sites(sites // steps.clamp(min=1) * steps)


def corners_around(points: Tensor, tensor_stride: Sequence[int]) -> Tensor:
    """Return the ``(corners, points, columns)`` sites at the corners of each point's cell."""
    offsets = list(itertools.product(*((0, step) for step in tensor_stride)))
    return moved_by(rounded_down(points, tensor_stride), offsets)


def moved_by(sites: Tensor, offsets: Sequence[Sequence[int]]) -> Tensor:
    """Return the ``(offsets, sites, columns)`` sites at each offset from each site."""
    moves = torch.tensor([(0, *offset) for offset in offsets], device=sites.device)
    return as_sites(sites + moves[:, None])
