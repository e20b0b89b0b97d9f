"""PyTorch modules for sparse networks, with the names, arguments and checkpoints of spconv 2."""

try:
    from torch.nn import Identity
except ImportError as _error:
    raise ImportError(
        'xsparse.torch needs PyTorch: add the extra "torch", as in pip install ".[torch]"'
    ) from _error

from . import _pickles, graph  # noqa: F401 (`_pickles` gives pickle the modules that have moved)
from ._checkpoints import convert_state_dict
from ._conventions import ConvAlgo
from ._convolution import SparseConvolution
from ._convolution_layers import (
    SparseConv2d,
    SparseConv3d,
    SparseConvTranspose2d,
    SparseConvTranspose3d,
    SparseInverseConv2d,
    SparseInverseConv3d,
    SubMConv2d,
    SubMConv3d,
)
from ._module import SparseModule
from ._pointwise import (
    AddTable,
    JoinTable,
    RemoveGrid,
    SparseBatchNorm,
    SparseIdentity,
    SparseReLU,
    ToDense,
)
from ._pooling import (
    SparseAvgPool2d,
    SparseAvgPool3d,
    SparseGlobalAvgPool,
    SparseGlobalMaxPool,
    SparseMaxPool2d,
    SparseMaxPool3d,
)
from ._sequential import ConcatTable, SparseSequential
from ._tensor import SparseConvTensor
from .stand_ins import install, install_as_spconv

__all__ = [
    "AddTable",
    "ConcatTable",
    "ConvAlgo",
    "Identity",
    "JoinTable",
    "RemoveGrid",
    "SparseAvgPool2d",
    "SparseAvgPool3d",
    "SparseBatchNorm",
    "SparseConv2d",
    "SparseConv3d",
    "SparseConvTensor",
    "SparseConvTranspose2d",
    "SparseConvTranspose3d",
    "SparseConvolution",
    "SparseGlobalAvgPool",
    "SparseGlobalMaxPool",
    "SparseIdentity",
    "SparseInverseConv2d",
    "SparseInverseConv3d",
    "SparseMaxPool2d",
    "SparseMaxPool3d",
    "SparseModule",
    "SparseReLU",
    "SparseSequential",
    "SubMConv2d",
    "SubMConv3d",
    "ToDense",
    "convert_state_dict",
    "install",
    "install_as_spconv",
]
