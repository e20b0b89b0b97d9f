"""Sparse 3-D convolution, and the voxelisation that feeds it."""

from ._convolution import conv3d, subm_conv3d
from ._rulebook import Rulebook, build_rulebook
from ._voxelize import voxelize

__all__ = ["Rulebook", "build_rulebook", "conv3d", "subm_conv3d", "voxelize"]
