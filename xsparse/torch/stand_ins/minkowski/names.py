"""MinkowskiEngine's modules, and the names in each."""

from __future__ import annotations

from types import ModuleType

from .._publishing import Modules, absent
from . import (
    blocks,
    convolutions,
    features,
    joining,
    keys,
    loading,
    manager,
    pointwise,
    pooling,
    rows,
    settings,
    tensors,
)


def _from(module: ModuleType, names: str) -> dict[str, object]:
    return {name: vars(module)[name] for name in names.split()}


def _absent(names: str, advice: str) -> dict[str, object]:
    refusals = absent("MinkowskiEngine", names, f": {advice}")
    for refusal in refusals.values():
        refusal.apply = refusal  # type: ignore[attr-defined]  # As an autograd function is called.
    return {**refusals}


def _ignore(backend: object) -> None:
    """Accept a choice of allocator."""


_ONLY_LAYERS = "its kernels are reached only through the layers"
_BROKEN = "0.5.4 cannot run it either"
_COMPILED = {
    **_from(settings, "RegionType PoolingMode MinkowskiAlgorithm ConvolutionMode"),
    **_from(settings, "CoordinateMapType GPUMemoryAllocatorType"),
    **_from(keys, "CoordinateMapKey"),
    "is_cuda_available": lambda: False,
    **dict.fromkeys(("cuda_version", "cudart_version"), lambda: -1),
    **_absent("get_gpu_memory_info BroadcastMode", _ONLY_LAYERS),
    **_absent("CoordinateMapManagerCPU CoordinateMapManagerGPU_c10", "use CoordinateManager"),
}
_LAYERS = {
    name: layer
    for module in (convolutions, joining, pointwise, pooling, rows)
    for name, layer in vars(module).items()
    if name.startswith("Minkowski")
}
_NAMES = {
    **(_COMPILED | _LAYERS),
    **_from(settings, "SparseTensorOperationMode SparseTensorQuantizationMode KernelGenerator"),
    **_from(settings, "convert_to_int_list convert_to_int_tensor"),
    **_from(features, "set_sparse_tensor_operation_mode sparse_tensor_operation_mode"),
    **_from(features, "global_coordinate_manager set_global_coordinate_manager"),
    **_from(features, "clear_global_coordinate_manager"),
    **_from(manager, "CoordinateManager"),
    **_from(tensors, "SparseTensor TensorField"),
    **_from(joining, "cat mean var dense_coordinates to_sparse to_sparse_all"),
    **_from(rows, "spmm"),
    **dict.fromkeys(("set_gpu_allocator", "set_memory_manager_backend"), _ignore),
    **_absent("MinkowskiConvolutionFunction MinkowskiConvolutionTransposeFunction", _ONLY_LAYERS),
    **_absent("MinkowskiLocalPoolingFunction MinkowskiLocalPoolingTransposeFunction", _ONLY_LAYERS),
    **_absent("MinkowskiGlobalPoolingFunction MinkowskiBroadcastFunction", _ONLY_LAYERS),
    **_absent("MinkowskiInstanceNormFunction MinkowskiInterpolationFunction", _ONLY_LAYERS),
    **_absent("MinkowskiPruningFunction MinkowskiUnionFunction", _ONLY_LAYERS),
    **_absent("get_minkowski_function _get_coordinate_map_key", _ONLY_LAYERS),
    **_absent("convert_region_type get_kernel_volume KernelRegion", "use KernelGenerator"),
    **_absent("CoordsManager", _BROKEN),
    **_absent("print_diagnostics", "run python -m xsparse check"),
}
_QUANTIZATION = {
    **_from(loading, "sparse_quantize unique_coordinate_map fnv_hash_vec ravel_hash_vec"),
    **_absent("quantize quantize_label", "use sparse_quantize"),
}
_COLLATION = _from(
    loading, "SparseCollation batch_sparse_collate batched_coordinates sparse_collate"
)
_INITIALISERS = _from(blocks, "kaiming_normal_")
_STEMS = """
    Broadcast ChannelwiseConvolution Common Convolution CoordinateManager Interpolation
    KernelGenerator Network Nonlinearity Normalization Pooling Pruning SparseTensor TensorField
    Union
"""
_FILES: Modules = {
    **{f"Minkowski{stem}": _NAMES for stem in _STEMS.split()},
    "MinkowskiFunctional": pointwise.FUNCTIONAL,
    "MinkowskiOps": _NAMES | {"_sum": joining.total},
    "MinkowskiTensor": _NAMES | {"Tensor": features.Features},
}

MODULES: Modules = {
    "MinkowskiEngine": {"__version__": "0.5.4", "is_xsparse": True, "sum": joining.total, **_NAMES},
    **{f"MinkowskiEngine.{name}": names for name, names in _FILES.items()},
    **_FILES,  # MinkowskiEngine puts its own folder on the path.
    "MinkowskiEngine.sparse_matrix_functions": _NAMES,
    "MinkowskiEngine.modules": {},
    "MinkowskiEngine.modules.resnet_block": _from(blocks, "BasicBlock Bottleneck"),
    "MinkowskiEngine.modules.senet_block": {
        **_from(blocks, "SELayer"),
        **_absent("SEBasicBlock SEBottleneck", _BROKEN),
    },
    "MinkowskiEngine.utils": {
        **(_QUANTIZATION | _COLLATION | _INITIALISERS),
        **_absent("summary", "print the model instead"),
    },
    "MinkowskiEngine.utils.collation": _COLLATION,
    "MinkowskiEngine.utils.coords": _absent("get_coords_map", _BROKEN),
    "MinkowskiEngine.utils.gradcheck": _absent("gradcheck", "use torch.autograd.gradcheck"),
    "MinkowskiEngine.utils.init": _INITIALISERS,
    "MinkowskiEngine.utils.quantization": _QUANTIZATION,
    "MinkowskiEngineBackend": {},
    "MinkowskiEngineBackend._C": _COMPILED,
}
