"""MinkowskiEngine's enumerations, and its shapes of kernels."""

from __future__ import annotations

import enum
import itertools
import math
from typing import Literal, TypeAlias

import torch
from torch import Tensor

from ....nn.internal import RANKS, PerAxis, make_window, per_axis
from .._publishing import refuse

Reduction: TypeAlias = Literal["sum", "mean", "max"]
_REDUCTIONS: tuple[Reduction, ...] = "sum", "mean", "max"


class RegionType(enum.IntEnum):
    HYPER_CUBE = 0
    HYPER_CROSS = 1
    CUSTOM = 2


class PoolingMode(enum.IntEnum):
    LOCAL_SUM_POOLING = 0
    LOCAL_AVG_POOLING = 1
    LOCAL_MAX_POOLING = 2
    GLOBAL_SUM_POOLING_DEFAULT = 3
    GLOBAL_AVG_POOLING_DEFAULT = 4
    GLOBAL_MAX_POOLING_DEFAULT = 5
    GLOBAL_SUM_POOLING_KERNEL = 6
    GLOBAL_AVG_POOLING_KERNEL = 7
    GLOBAL_MAX_POOLING_KERNEL = 8
    GLOBAL_SUM_POOLING_PYTORCH_INDEX = 9
    GLOBAL_AVG_POOLING_PYTORCH_INDEX = 10
    GLOBAL_MAX_POOLING_PYTORCH_INDEX = 11

    @property
    def reduction(self) -> Reduction:
        return _REDUCTIONS[self % 3]


class SparseTensorOperationMode(enum.Enum):
    SEPARATE_COORDINATE_MANAGER = 0
    SHARE_COORDINATE_MANAGER = 1


class SparseTensorQuantizationMode(enum.Enum):
    RANDOM_SUBSAMPLE = 0
    UNWEIGHTED_AVERAGE = 1
    UNWEIGHTED_SUM = 2
    NO_QUANTIZATION = 3
    MAX_POOL = 4
    SPLAT_LINEAR_INTERPOLATION = 5


# These choose among algorithms and allocators. They are accepted, and have no effect.
class MinkowskiAlgorithm(enum.IntEnum):
    DEFAULT = 0
    MEMORY_EFFICIENT = 1
    SPEED_OPTIMIZED = 2


class ConvolutionMode(enum.IntEnum):
    DEFAULT = 0
    DIRECT_GEMM = 1
    COPY_GEMM = 2


class CoordinateMapType(enum.IntEnum):
    CPU = 0
    CUDA = 1


class GPUMemoryAllocatorType(enum.IntEnum):
    PYTORCH = 0
    CUDA = 1


def check_dimension(dimension: int | None) -> int:
    """Return a number of spatial axes, or raise."""
    if dimension is None or dimension < 1:
        raise ValueError(f"dimension is {dimension}; pass the number of spatial axes")
    if dimension not in RANKS:
        refuse(f"MinkowskiEngine in {dimension} dimensions, only in 1 to {RANKS[-1]}")
    return dimension


def convert_to_int_list(arg: PerAxis | Tensor, dimension: int) -> list[int]:
    """Return a setting with a value for each axis. Whole floats pass, as from a file of options."""
    values = torch.as_tensor(arg)
    if values.is_floating_point() and not values.frac().any():
        values = values.long()
    return list(per_axis("a size, stride or dilation", values.tolist(), dimension, least=-1))


def convert_to_int_tensor(arg: PerAxis | Tensor, dimension: int) -> Tensor:
    """Do `convert_to_int_list`, for an int32 tensor."""
    return torch.tensor(convert_to_int_list(arg, dimension), dtype=torch.int32)


class KernelGenerator:
    """The shape of a kernel: a box, or a cross of lines along the axes."""

    def __init__(
        self,
        kernel_size: PerAxis = -1,
        stride: PerAxis = 1,
        dilation: PerAxis = 1,
        is_transpose: bool = False,
        region_type: RegionType = RegionType.HYPER_CUBE,
        region_offsets: Tensor | None = None,
        expand_coordinates: bool = False,
        axis_types: object = None,
        dimension: int | None = -1,
    ) -> None:
        self.dimension = rank = check_dimension(dimension)
        self.region_type, self.expand_coordinates = RegionType(region_type), expand_coordinates
        is_listed = region_offsets is not None and len(region_offsets) > 0
        if is_listed or axis_types is not None or region_type == RegionType.CUSTOM:
            refuse("MinkowskiEngine's RegionType.CUSTOM, region_offsets or axis_types")
        self.kernel_size, self.kernel_stride, self.kernel_dilation = (
            convert_to_int_list(setting, rank) for setting in (kernel_size, stride, dilation)
        )
        make_window(rank, self.kernel_size, self.kernel_stride, 0, self.kernel_dilation)
        self.region_offsets, self.axis_types = torch.empty(0, dtype=torch.int32), None
        self.kernel_volume = math.prod(self.kernel_size)
        if self.region_type == RegionType.HYPER_CROSS:
            if self.kernel_volume % 2 == 0:
                raise ValueError(f"a cross must be odd along each axis, got {self.kernel_size}")
            self.kernel_volume = sum(self.kernel_size) - rank + 1
        # With one axis, MinkowskiEngine takes any stride for one here. Checkpoints show it.
        self.requires_strided_coordinates = rank == 1 or max(self.kernel_stride) == 1

    def offsets(self, tensor_stride: list[int]) -> list[tuple[int, ...]]:
        """Return each tap's offset among sites that far apart, in the order of the weights."""
        axes = zip(self.kernel_size, self.kernel_dilation, tensor_stride, strict=True)
        lines = [  # An odd size is centred, and an even one starts at zero.
            [(tap - size // 2 * (size % 2)) * gap * step for tap in range(size)]
            for size, gap, step in axes
        ]
        if self.region_type == RegionType.HYPER_CUBE:
            return [offset[::-1] for offset in itertools.product(*lines[::-1])]
        centre = (0,) * self.dimension
        return [centre] + [
            (*centre[:axis], move, *centre[axis + 1 :])
            for axis, line in enumerate(lines)
            for move in line[len(line) // 2 + 1 :] + line[: len(line) // 2]
        ]

    def __repr__(self) -> str:
        return (
            f"kernel_size={self.kernel_size}, stride={self.kernel_stride}, "
            f"dilation={self.kernel_dilation}, region_type={self.region_type.name}"
        )
