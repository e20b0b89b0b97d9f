"""spconv's modules, and the names in each."""

from __future__ import annotations

import contextlib
import enum
import re
from collections.abc import Callable
from types import ModuleType
from typing import NoReturn

import torch

from ..._conventions import ConvAlgo
from ..._indice_data import IndiceData
from ..._pointwise import SparseBatchNorm, SparseIdentity, SparseReLU
from ..._union import sparse_add
from .._publishing import Modules
from . import core, functional, layers, modules, version1, voxels


class AlgoHint(enum.Enum):
    """Which pass a kernel is tuned for. It has no effect."""

    NoHint = 0
    Fowrard = 1  # As spconv spells it.
    BackwardInput = 2
    BackwardWeight = 4


def _from(module: ModuleType, names: str) -> dict[str, object]:
    """Pick names from one of our modules. With ``{}``, a name stands for each rank that exists."""
    ranked = (name.format(rank) for name in names.split() if "{}" in name for rank in range(1, 5))
    plain = [name for name in names.split() if "{}" not in name]
    return {name: vars(module)[name] for name in (*plain, *filter(vars(module).get, ranked))}


def _absent(names: str, reason: str) -> dict[str, object]:
    """Make names that can be imported, and say why they stay out when they are called."""

    def stand_in(name: str) -> Callable[..., NoReturn]:
        return lambda *_, **__: core.refuse(name, f": {reason}")

    return {name: stand_in(name) for name in names.split()}


def _no_quantisation(name: str) -> NoReturn:
    if name.startswith("_"):  # Tools that walk all modules ask for these.
        raise AttributeError(name)
    core.refuse("quantisation", f", so no {name}")


_VERSION = "2.3.8"
_DEBUGGING = "it leaves out spconv's aids to its own tests and debugging"
_KERNELS = "its kernels and rulebooks are reached only through the layers"
_BOXES = "it has no operations on boxes"
_CONVOLUTIONS = _from(
    layers, "SparseConv{}d SparseConvTranspose{}d SparseInverseConv{}d SubMConv{}d"
)
_POOLS = _from(layers, "SparseMaxPool{}d SparseAvgPool{}d SparseGlobalMaxPool SparseGlobalAvgPool")
_TABLES = _from(modules, "AddTable ConcatTable JoinTable")
_MODULES = _from(modules, "SparseModule SparseSequential assign_name_for_sparse_modules") | {
    each.__name__: each for each in (SparseBatchNorm, SparseIdentity, SparseReLU)
}
_ALGORITHMS = {"ConvAlgo": ConvAlgo, "AlgoHint": AlgoHint}
_SHARED = {
    "ConvAlgo": ConvAlgo,
    **_from(core, "SparseConvTensor"),
    **_from(modules, "SparseModule"),
}
_CONVOLUTIONS_1 = _from(
    version1, "SparseConv{}d SparseConvTranspose{}d SparseInverseConv{}d SubMConv{}d"
)
_MODULES_1 = _from(modules, "SparseModule") | _from(version1, "SparseSequential")
_OPS = {
    **_ALGORITHMS,
    **_from(functional, "get_conv_output_size get_deconv_output_size"),
    **_absent("get_indice_pairs get_indice_pairs_implicit_gemm", _KERNELS),
    **_absent("indice_conv indice_conv_backward implicit_gemm implicit_gemm_backward", _KERNELS),
    **_absent("indice_maxpool indice_maxpool_backward fused_indice_conv", _KERNELS),
}
_FUNCTIONS = {
    **_absent("indice_conv indice_inverse_conv indice_subm_conv indice_maxpool", _KERNELS),
    **_absent("SparseConvFunction SparseInverseConvFunction SubMConvFunction", _KERNELS),
}
_QUANTISATION = (
    "backend_cfg core fake_q intrinsic intrinsic.qat intrinsic.quantized qmapping quantized"
)

MODULES: Modules = {
    "spconv": {
        "__version__": _VERSION,
        "SPCONV_VERSION_NUMBERS": [2, 3, 8],
        "is_xsparse": True,
        **_ALGORITHMS,
        # spconv 1 had its layers here, and the seven modules below.
        **(_CONVOLUTIONS_1 | _MODULES_1 | _TABLES),
        **_from(version1, "SparseConvTensor"),
        **_from(layers, "SparseMaxPool{}d"),
        **_from(modules, "Identity RemoveGrid ToDense"),
        **_from(core, "scatter_nd"),
    },
    "spconv.conv": _CONVOLUTIONS_1 | _from(version1, "SparseConvolution"),
    "spconv.functional": _FUNCTIONS,
    "spconv.identity": _from(modules, "Identity"),
    "spconv.modules": _MODULES_1 | _from(modules, "is_sparse_conv is_spconv_module"),
    "spconv.ops": _OPS,
    "spconv.pool": _from(layers, "SparseMaxPool SparseMaxPool{}d"),
    "spconv.tables": _TABLES,
    "spconv.__version__": {"__version__": _VERSION},
    "spconv.algo": _ALGORITHMS,
    "spconv.constants": {  # Programs read and set these. They have no effect.
        "ALL_WEIGHT_IS_KRSC": True,
        "DISABLE_JIT": True,
        "FILTER_HWIO": False,
        "NDIM_DONT_CARE": 3,
        "PACKAGE_NAME": "spconv",
        "SAVED_WEIGHT_LAYOUT": "",
        "SPCONV_ALLOW_TF32": False,
        "SPCONV_DEBUG_SAVE_PATH": "",
        "SPCONV_DO_SORT": True,
        "SPCONV_FX_TRACE_MODE": False,
        "SPCONV_USE_DIRECT_TABLE": True,
    },
    "spconv.core": _ALGORITHMS,
    "spconv.cppconstants": {"CPU_ONLY_BUILD": True},
    "spconv.debug_utils": _absent("spconv_save_debug_data", _DEBUGGING),
    "spconv.test_utils": _absent("TestCase generate_sparse_data params_grid", _DEBUGGING),
    "spconv.tools": _absent("CUDAKernelTimer", _DEBUGGING),
    "spconv.utils": {
        "nullcontext": contextlib.nullcontext,
        **_from(voxels, "Point2VoxelCPU{}d VoxelGenerator VoxelGeneratorV2"),
        **_absent("points_to_voxel", "use VoxelGeneratorV2"),
        **_absent("rbbox_iou rbbox_iou_loss rbbox_intersection", _BOXES),
        **_absent("non_max_suppression_cpu rotate_non_max_suppression_cpu", _BOXES),
    },
    "spconv.pytorch": {
        **(_SHARED | _CONVOLUTIONS | _POOLS | _TABLES | _MODULES),
        **_from(modules, "Identity RemoveGrid ToDense"),
    },
    "spconv.pytorch.constants": {
        "PYTORCH_VERSION": [int(number) for number in re.findall(r"\d+", torch.__version__)[:3]],
        "TORCH_HAS_AMP": True,
        "is_amp_enabled": torch.is_autocast_enabled,
    },
    "spconv.pytorch.conv": {
        **(_SHARED | _CONVOLUTIONS),
        **dict.fromkeys(("SparseConvolution", "SparseConvolutionBase"), layers.SparseConvolution),
    },
    "spconv.pytorch.cppcore": _absent("get_current_stream torch_tensor_to_tv", _KERNELS),
    "spconv.pytorch.core": {
        **_from(core, "SparseConvTensor expand_nd scatter_nd"),
        "IndiceData": IndiceData,
        "ConvAlgo": ConvAlgo,
        "ImplicitGemmIndiceData": type("ImplicitGemmIndiceData", (), {}),  # For isinstance.
    },
    "spconv.pytorch.functional": {
        **dict.fromkeys(("sparse_add", "sparse_add_hash_based"), sparse_add),
        **_FUNCTIONS,
        **_absent("implicit_gemm", _KERNELS),
        **_absent("indice_maxpool_implicit_gemm indice_avgpool_implicit_gemm", _KERNELS),
    },
    "spconv.pytorch.hash": _absent("HashTable", "it finds sites by sorting"),
    "spconv.pytorch.identity": _from(modules, "Identity"),
    "spconv.pytorch.modules": {
        **_MODULES,
        **_from(modules, "SparseSyncBatchNorm is_sparse_conv is_spconv_module"),
        **_absent("PrintCurrentTime PrintTensorMeta", _DEBUGGING),
    },
    "spconv.pytorch.ops": _OPS,
    "spconv.pytorch.pool": {
        **(_SHARED | _POOLS),
        **_from(layers, "SparseMaxPool SparseAvgPool SparseGlobalMaxOrAvgPool"),
    },
    "spconv.pytorch.quantization": {"__getattr__": _no_quantisation},
    **{
        f"spconv.pytorch.quantization.{name}": {"__getattr__": _no_quantisation}
        for name in _QUANTISATION.split()
    },
    "spconv.pytorch.spatial": _absent("RemoveDuplicate", "functional.sparse_add(x) merges them"),
    "spconv.pytorch.tables": _TABLES | _from(modules, "AddTableMisaligned"),
    "spconv.pytorch.utils": _from(voxels, "PointToVoxel gather_features_by_pc_voxel_id"),
}
