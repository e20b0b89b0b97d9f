"""The layers of sparse networks, their gradients, and the voxelisation that feeds them."""

from . import _core_gradients, _product_gradients, _scatter_gradients  # noqa: F401 (for `vjp`)
from ._activations import leaky_relu, relu
from ._convolution import (
    conv2d,
    conv3d,
    conv_offsets,
    conv_transpose2d,
    conv_transpose3d,
    inverse_conv2d,
    inverse_conv3d,
    subm_conv2d,
    subm_conv3d,
)
from ._global_pooling import global_avg_pool, global_max_pool
from ._heads import birds_eye_view, devoxelize
from ._joining import concat_channels, residual_add
from ._normalization import batch_norm, batch_statistics, fold_batch_norm
from ._pooling import avg_pool2d, avg_pool3d, max_pool2d, max_pool3d
from ._rulebook import Rulebook, build_rulebook
from ._scene import street_scene
from ._softmax import softmax
from ._vjp import vjp
from ._voxelize import voxelize
from ._weights import convert_weight

__all__ = [
    "Rulebook",
    "avg_pool2d",
    "avg_pool3d",
    "batch_norm",
    "batch_statistics",
    "birds_eye_view",
    "build_rulebook",
    "concat_channels",
    "conv2d",
    "conv3d",
    "conv_offsets",
    "conv_transpose2d",
    "conv_transpose3d",
    "convert_weight",
    "devoxelize",
    "fold_batch_norm",
    "global_avg_pool",
    "global_max_pool",
    "inverse_conv2d",
    "inverse_conv3d",
    "leaky_relu",
    "max_pool2d",
    "max_pool3d",
    "relu",
    "residual_add",
    "softmax",
    "street_scene",
    "subm_conv2d",
    "subm_conv3d",
    "vjp",
    "voxelize",
]
