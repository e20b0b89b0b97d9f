"""pointnet2_ops 3.0, whose ``_ext`` VoteNet also has. Its functions return their results."""

from __future__ import annotations

import itertools
from typing import Any

import torch
from torch import Tensor, nn

from . import _batched
from ._publishing import Modules, by_name
from ._stacked import inverse_weights


def ball_query(radius: float, nsample: int, xyz: Tensor, new_xyz: Tensor) -> Tensor:
    return _batched.ball(xyz, new_xyz, radius, nsample)


def _joined(xyz: Tensor, features: Tensor | None, use_xyz: bool) -> Tensor:
    if features is None:
        return xyz
    return torch.cat([xyz, features], 1) if use_xyz else features


class QueryAndGroup(nn.Module):
    """Each ball's points, relative to its centre, and their features."""

    def __init__(self, radius: float, nsample: int, use_xyz: bool = True) -> None:
        super().__init__()
        self.radius, self.nsample, self.use_xyz = radius, nsample, use_xyz

    def forward(self, xyz: Tensor, new_xyz: Tensor, features: Tensor | None = None) -> Tensor:
        if features is None and not self.use_xyz:
            raise ValueError("there is nothing to group: no features, and use_xyz is off")
        indices = ball_query(self.radius, self.nsample, xyz, new_xyz)
        relative = _batched.group(xyz.mT, indices) - new_xyz.mT[..., None]
        grouped = None if features is None else _batched.group(features, indices)
        return _joined(relative, grouped, self.use_xyz)


class GroupAll(nn.Module):
    """All points as one group."""

    def __init__(self, use_xyz: bool = True) -> None:
        super().__init__()
        self.use_xyz = use_xyz

    def forward(self, xyz: Tensor, new_xyz: object, features: Tensor | None = None) -> Tensor:
        return _joined(xyz.mT, features, self.use_xyz).unsqueeze(2)


def build_shared_mlp(mlp_spec: list[int], bn: bool = True) -> nn.Sequential:
    mlp = nn.Sequential()
    for inputs, outputs in itertools.pairwise(mlp_spec):
        norm = [nn.BatchNorm2d(outputs)] if bn else []
        mlp.extend([nn.Conv2d(inputs, outputs, 1, bias=not bn), *norm, nn.ReLU(inplace=True)])
    return mlp


class PointnetSAModuleMSG(nn.Module):
    """Set abstraction at several scales."""

    def __init__(
        self,
        npoint: int | None,
        radii: list[Any],  # Of None, if `npoint` is.
        nsamples: list[Any],
        mlps: list[list[int]],
        bn: bool = True,
        use_xyz: bool = True,
    ) -> None:
        super().__init__()
        self.npoint, self.groupers, self.mlps = npoint, nn.ModuleList(), nn.ModuleList()
        for radius, nsample, widths in zip(radii, nsamples, mlps, strict=True):
            self.groupers.append(
                GroupAll(use_xyz) if npoint is None else QueryAndGroup(radius, nsample, use_xyz)
            )
            widths[0] += 3 * use_xyz  # In the caller's list, as the original does.
            self.mlps.append(build_shared_mlp(widths, bn))

    def forward(self, xyz: Tensor, features: Tensor | None) -> tuple[Tensor | None, Tensor]:
        centres = None
        if self.npoint is not None:
            picks = _batched.sample_off_origin(xyz, self.npoint)
            centres = _batched.group(xyz.mT, picks).mT.contiguous()
        scales = zip(self.groupers, self.mlps, strict=True)
        pooled = [mlp(grouper(xyz, centres, features)).max(3).values for grouper, mlp in scales]
        return centres, torch.cat(pooled, 1)


class PointnetSAModule(PointnetSAModuleMSG):
    """Set abstraction at one scale."""

    def __init__(
        self,
        mlp: list[int],
        npoint: int | None = None,
        radius: float | None = None,
        nsample: int | None = None,
        bn: bool = True,
        use_xyz: bool = True,
    ) -> None:
        super().__init__(npoint, [radius], [nsample], [mlp], bn, use_xyz)


class PointnetFPModule(nn.Module):
    """Feature propagation, by inverse distance from the three nearest points."""

    def __init__(self, mlp: list[int], bn: bool = True) -> None:
        super().__init__()
        self.mlp = build_shared_mlp(mlp, bn)

    def forward(
        self,
        unknown: Tensor,
        known: Tensor | None,
        unknow_feats: Tensor | None,  # As the original spells it.
        known_feats: Tensor,
    ) -> Tensor:
        if known is None:
            features = known_feats.expand(-1, -1, unknown.shape[1])
        else:
            distances, indices = _batched.three_nn(unknown, known)
            features = _batched.interpolate(known_feats, indices, inverse_weights(distances))
        if unknow_feats is not None:
            features = torch.cat([features, unknow_feats], 1)
        propagated: Tensor = self.mlp(features[..., None])
        return propagated[..., 0]


_EXTENSION = {
    "ball_query": lambda new_xyz, xyz, radius, nsample: ball_query(radius, nsample, xyz, new_xyz),
    "furthest_point_sampling": _batched.sample_off_origin,
    "gather_points": _batched.group,
    "gather_points_grad": _batched.group_gradient,
    "group_points": _batched.group,
    "group_points_grad": _batched.group_gradient,
    "three_interpolate": _batched.interpolate,
    "three_interpolate_grad": _batched.interpolate_gradient,
    "three_nn": _batched.three_nn_squared,
}
MODULES: Modules = {
    "pointnet2": {},
    "pointnet2._ext": _EXTENSION,
    "pointnet2_ops": {"__version__": "3.0.0"},
    "pointnet2_ops._ext": _EXTENSION,
    "pointnet2_ops.pointnet2_modules": by_name(
        PointnetFPModule, PointnetSAModule, PointnetSAModuleMSG, build_shared_mlp
    ),
    "pointnet2_ops.pointnet2_utils": {
        **by_name(GroupAll, QueryAndGroup, ball_query, _batched.three_nn),
        "furthest_point_sample": _batched.sample_off_origin,
        "gather_operation": _batched.group,
        "grouping_operation": _batched.group,
        "three_interpolate": _batched.interpolate,
    },
}
