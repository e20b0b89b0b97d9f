"""When an import gives a stand-in, and when it gives what is installed."""

from importlib.machinery import EXTENSION_SUFFIXES

import pytest

catalogue = pytest.importorskip("xsparse.torch.stand_ins._catalogue")


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Put a file on the path."""

    def write(name, text="is_real = True"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        monkeypatch.syspath_prepend(tmp_path)

    return write


def test_every_name_imports(load, write):
    for name in catalogue.PACKAGES:
        assert load(name).__name__ == name
    for name in catalogue.COMPILED:
        write(f"repository/{name.replace('.', '/')}.cu")
    for name in catalogue.COMPILED:
        with pytest.raises(NotImplementedError, match=rf"does not supply {name}\.something"):
            load(f"repository.{name}").something(1)


@pytest.mark.parametrize(
    ("name", "device_type", "is_real"),
    [
        ("torch_scatter", "cpu", True),
        ("torch_scatter", "xpu", False),
        ("flash_attn", "cpu", False),
        ("flash_attn", "cuda", True),
        ("spconv", "cpu", False),
        ("chamfer", "cpu", True),
    ],
)
def test_a_real_one_is_left_alone_if_it_can_serve(load, write, name, device_type, is_real):
    write(f"{name}.py")
    assert ("is_real" in vars(load(name, device_type))) == is_real


def test_a_repositorys_wrapper_finds_its_extension_even_if_built_for_cuda(load, write):
    write("pointops/__init__.py", "from pointops._C import knn_query_cuda, unknown_cuda")
    write(f"pointops/_C{EXTENSION_SUFFIXES[0]}", "not for this machine")
    wrapper = load("pointops")
    assert wrapper.knn_query_cuda.__module__.startswith("xsparse")
    with pytest.raises(NotImplementedError, match=r"pointops\._C\.unknown_cuda"):
        wrapper.unknown_cuda()


def test_a_mere_folder_keeps_its_modules(load, write):
    write("pointnet2/helpers.py")
    assert load("pointnet2.helpers").is_real
    assert callable(load("pointnet2._ext").ball_query)


def test_a_folder_named_like_an_extension_keeps_its_modules(load, write):
    write("metrics/emd/wrapper.py")
    write("metrics/user.py", "from .emd import forward, wrapper")
    user = load("metrics.user")
    assert user.wrapper.is_real
    with pytest.raises(NotImplementedError, match=r"emd\.forward"):
        user.forward()


@pytest.mark.parametrize(("first", "voxel"), [("c_z", [2, 1, 0]), ("c_x", [0, 1, 2])])
def test_voxels_have_the_axes_of_the_repositorys_kernel(load, write, torch, first, voxel):
    write("voxel/src/voxelization_cuda.cu", f"coors_offset[0] = {first};")
    module, points = load("voxel.voxel_layer"), torch.tensor([[0.5, 1.5, 2.5], [9, 0, 0]])
    grid, coors = ([1, 1, 1], [0, 0, 0, 2, 3, 4]), torch.zeros(2, 3).int()
    outputs = torch.zeros(2, 1, 3), coors, torch.zeros(2).int()
    assert module.hard_voxelize(points, *outputs, *grid, 1, 2, 3, True) == 1
    assert coors.tolist() == [voxel, [0, 0, 0]]
    module.dynamic_voxelize(points, coors, *grid, 3)
    assert coors.tolist() == [voxel, [-1, -1, -1]]


@pytest.mark.parametrize(("sign", "area"), [("+", 0), ("-", 0.04)])
def test_boxes_turn_as_in_the_repositorys_kernel(load, write, torch, sign, area):
    write("iou3d/src/iou3d_kernel.cu", f"(p.x - center.x) * angle_cos {sign}\n")
    overlap, found = load("iou3d.iou3d_cuda").boxes_overlap_bev_gpu, torch.ones(1, 1)
    bar, speck = torch.tensor([[[-3, -0.5, 3, 0.5, torch.pi / 4]], [[0.9, 0.9, 1.1, 1.1, 0]]])
    overlap(bar, speck, found)
    assert found.item() == pytest.approx(area, abs=1e-5)
    with pytest.raises(ValueError, match=r"shape \(n, 5\)"):
        overlap(torch.ones(1, 7), torch.ones(1, 7), found)


def test_torch_cluster_is_as_pytorch_geometric_expects(load):
    assert "batch_size" in load("torch_cluster").knn.__doc__
    assert load("torch_cluster.knn").knn is load("torch_cluster").knn


def test_with_a_cuda_device_extensions_are_the_users_to_build(load):
    with pytest.raises(ModuleNotFoundError):
        load("iou3d_nms_cuda", "cuda")


def test_an_absent_class_can_be_a_base(load):
    class Mine(load("mmcv.ops").DynamicScatter):
        pass

    with pytest.raises(NotImplementedError, match="DynamicScatter; install mmcv-lite"):
        Mine()
