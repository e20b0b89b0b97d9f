"""Every name that `install` stands in for, and the module here whose ``MODULES`` has it."""

from __future__ import annotations

from typing import NamedTuple


class Package(NamedTuple):
    """A package that is imported by a top-level name."""

    source: str
    real_serves: tuple[str, ...]  # The devices on which an installed one is left alone.
    companions: str = ""  # How the other top-level modules start that importing it brings.


class Variant(NamedTuple):
    """A copy of a compiled module that takes the same calls, and means something else by them."""

    name: str  # In the ``MODULES`` of the usual one.
    kernel: str  # Its source, from the folder that the module would be built in.
    sign: str  # What only this copy's source holds, less white space.


_ANY_DEVICE = "cpu", "cuda", "xpu"  # For Python that needs at most a module in `COMPILED`.

PACKAGES = {
    "cumm": Package("cumm", _ANY_DEVICE),
    "flash_attn": Package("flash_attn", ("cuda",)),
    "knn_cuda": Package("knn_cuda", ("cuda",)),
    "MinkowskiEngine": Package("minkowski.names", ("cpu", "cuda"), companions="Minkowski"),
    "mmcv": Package("mmcv.ops", _ANY_DEVICE),
    "pointnet2": Package("pointnet2_ops", _ANY_DEVICE),
    "pointnet2_ops": Package("pointnet2_ops", _ANY_DEVICE),
    "pointops": Package("pointops", _ANY_DEVICE),
    "pointops2": Package("pointops", _ANY_DEVICE),
    "spconv": Package("spconv.names", ()),
    "torch_cluster": Package("torch_cluster", ("cpu", "cuda")),
    "torch_scatter": Package("torch_scatter", ("cpu", "cuda")),
}

# Compiled modules, by the end of their names: a repository builds them inside its own package.
_COMPILED_BY_SOURCE = {
    "chamfer": "cd chamfer chamfer_2D chamfer_3D chamfer_5D chamfer_6D",
    "iou3d": "iou3d_cuda iou3d_nms_cuda kitti_object_eval_python.rotate_iou kitti_utils.rotate_iou",
    "mmcv.extension": "mmcv._ext voxel_layer",
    "pcdet": """bev_pool_ext ingroup_inds_cuda pcdet.version roiaware_pool3d_cuda
        roipoint_pool3d_cuda""",
    "pointnet2_cuda": """pointnet2_batch_cuda pointnet2_cuda pointnet2_stack_cuda ball_query_ext
        furthest_point_sample_ext gather_points_ext group_points_ext interpolate_ext knn_ext""",
    "pointnet2_ops": "pointnet2._ext pointnet2_ops._ext",
    "pointops": "pointops._C pointops2_cuda pointops_cuda",
    # Repositories import these whether or not a model calls them. Their functions all raise.
    None: """assign_score_withk_ext cubic_feature_sampling deform_conv_cuda emd emd_cuda gridding
        gridding_distance pointgroup_ops pointgroup_ops_cuda roiaware_pool3d_ext roipoint_pool3d_ext
        roipool3d_cuda sparse_conv_ext""",
}
COMPILED = {name: source for source, names in _COMPILED_BY_SOURCE.items() for name in names.split()}
VARIANTS = {
    "iou3d_cuda": Variant("anticlockwise", "src/iou3d_kernel.cu", "center.x)*angle_cos-"),
    "voxel_layer": Variant("x_first", "src/voxelization_cuda.cu", "coors_offset[0]=c_x"),
}
# Python that compiles ``numba.cuda`` kernels as it is imported, so even the real file cannot serve.
NEEDS_NUMBA_CUDA = "kitti_object_eval_python.rotate_iou", "kitti_utils.rotate_iou"
# A real build has more than we supply, and raises where it cannot serve, so ours only join it.
HAS_CPU_BUILD = ("mmcv._ext",)
