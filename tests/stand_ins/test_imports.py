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


def test_with_a_cuda_device_extensions_are_the_users_to_build(load):
    with pytest.raises(ModuleNotFoundError):
        load("iou3d_nms_cuda", "cuda")


def test_an_absent_class_can_be_a_base(load):
    class Mine(load("mmcv.ops").DynamicScatter):
        pass

    with pytest.raises(NotImplementedError, match="DynamicScatter; install mmcv-lite"):
        Mine()
