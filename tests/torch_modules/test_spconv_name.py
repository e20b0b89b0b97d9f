"""What model repositories do with spconv, under its name, against sums over pairs of rows."""

import gc
import importlib
import io
import os
import subprocess
import sys
import types
import weakref

import numpy as np
import pytest

import xsparse as xs

torch = pytest.importorskip("torch")
own = pytest.importorskip("xsparse.torch")


@pytest.fixture(autouse=True)
def spconv(monkeypatch):
    """Install the name for one test."""
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setenv("PYTHONPATH", os.environ.get("PYTHONPATH", ""))
    earlier = set(sys.modules)
    own.install_as_spconv()
    torch.manual_seed(0)
    yield importlib.import_module("spconv")
    for name in set(sys.modules) - earlier:
        if name.partition(".")[0] in ("spconv", "cumm"):
            del sys.modules[name]


@pytest.fixture
def sp(spconv):
    return importlib.import_module("spconv.pytorch")


def scattered(sp, rank=3, repeats=0):
    """Rows in no order, of which `repeats` lie at the sites of others."""
    grid = (2, *(3, 4, 3, 9 if rank == 1 else 5)[-rank:])
    chosen = torch.randperm(np.prod(grid))[: 6 * rank + 2]
    chosen = torch.cat([chosen, chosen[torch.randint(5, (repeats,))]])
    indices = torch.stack(torch.unravel_index(chosen[torch.randperm(len(chosen))], grid), 1).int()
    return sp.SparseConvTensor(torch.randn(len(indices), 2).requires_grad_(), indices, grid[1:], 2)


def window_pairs(layer, inputs, outputs):
    """List (tap, input row, output row) wherever an output's window holds an input."""
    taps = torch.tensor(list(np.ndindex(*layer.kernel_size))) * torch.tensor(layer.dilation)
    corner = outputs[:, 1:] * torch.tensor(layer.stride) - torch.tensor(layer.padding)
    meets = (inputs[None, :, None, 1:] == corner[None, None] + taps[:, None, None]).all(-1)
    return (meets & (inputs[:, None, 0] == outputs[None, :, 0])).nonzero().tolist()


def assert_convolves(layer, x, y, pairs):
    by_tap = layer.weight.flatten(1, -2)
    taps, sources, targets = torch.tensor(pairs).T
    products = torch.einsum("pi,opi->po", x.features[sources], by_tap[:, taps])
    expected = layer.bias.expand(len(y.indices), -1).index_add(0, targets, products)
    assert_same_with_gradients(y.features, expected, [x.features, *layer.parameters()])


def assert_same_with_gradients(found, expected, leaves):
    upstream = torch.randn_like(expected)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(y, leaves, upstream, retain_graph=True) for y in (found, expected))
    )


@pytest.mark.parametrize("repeats", [0, 7])
@pytest.mark.parametrize("rank", [1, 2, 3, 4])
def test_submanifold_layers_hear_duplicates_as_spconv_does(sp, device, rank, repeats):
    x, layer = (
        scattered(sp, rank, repeats),
        getattr(sp, f"SubMConv{rank}d")(2, 3, 3, 1, 1, indice_key="k"),
    )
    sites, centre, y = x.indices.tolist(), 3**rank // 2, layer(x)
    first = [sites.index(site) == row for row, site in enumerate(sites)]
    pairs = [
        (tap, source, target)
        for tap, source, target in window_pairs(layer, x.indices, x.indices)
        if (source == target if tap == centre else first[target if tap < centre else source])
    ]
    assert y.indices is x.indices
    assert_convolves(layer, x, y, pairs)
    entry = y.find_indice_pair("k")
    listed = [
        (t, *pair)
        for t, tap in enumerate(entry.indice_pairs.permute(1, 2, 0).tolist())
        for pair in tap
    ]
    assert sorted(pair for pair in listed if pair[1] >= 0) == pairs
    assert (entry.is_subm, entry.ksize, "k" in x.indice_dict) == (True, [3] * rank, False)
    fused = sp.SparseSequential(layer, torch.nn.ReLU())(x)
    assert_same_with_gradients(fused.features, y.features.relu(), [x.features, layer.bias])


@pytest.mark.parametrize("repeats", [0, 7])
@pytest.mark.parametrize("rank", [1, 2, 3, 4])
def test_strided_layers_sum_duplicates_and_inverse_ones_restore_them(sp, device, rank, repeats):
    x = scattered(sp, rank, repeats)
    down = getattr(sp, f"SparseConv{rank}d")(2, 2, 3, 2, 1, indice_key="k")
    up, y = getattr(sp, f"SparseInverseConv{rank}d")(2, 3, 3, indice_key="k"), down(x)
    everywhere = torch.tensor(list(np.ndindex(2, *y.spatial_shape)))
    reached = sorted({target for *_, target in window_pairs(down, x.indices, everywhere)})
    assert y.indices.tolist() == everywhere[reached].tolist()
    pairs, z = window_pairs(down, x.indices, y.indices), up(y)
    assert_convolves(down, x, y, pairs)
    assert z.indices is x.indices
    assert_convolves(up, y, z, [(tap, target, source) for tap, source, target in pairs])


@pytest.mark.parametrize("rank", [1, 3, 4])
def test_a_transposed_grid_ignores_dilation(sp, device, rank):
    x, layer = scattered(sp, rank, 3), getattr(sp, f"SparseConvTranspose{rank}d")(2, 3, 2, 2, 0, 2)
    y = layer(x)
    assert y.spatial_shape == [2 * extent for extent in x.spatial_shape]
    assert_convolves(
        layer, x, y, [(t, o, i) for t, i, o in window_pairs(layer, y.indices, x.indices)]
    )


@pytest.mark.parametrize("repeats", [0, 7])
def test_pools(sp, device, repeats):
    x = scattered(sp, 2, repeats)
    x = x.replace_feature(x.features.detach().round().requires_grad_())
    for layer in (sp.SparseMaxPool2d(3, 2, 1), sp.SparseAvgPool2d(3, 2, 1)):
        y, is_max = layer(x), isinstance(layer, sp.SparseMaxPool2d)
        _, sources, targets = torch.tensor(window_pairs(layer, x.indices, y.indices)).T
        rows, zeros = x.features[sources], torch.zeros_like(y.features)
        places, how = targets[:, None].expand(-1, 2), "amax" if is_max else "mean"
        expected = zeros.scatter_reduce(0, places, rows, how, include_self=is_max)
        if is_max:  # It starts from zero, and each of equal maxima gets the whole gradient.
            winners = (rows - rows.detach()) * (rows == expected[targets])
            expected = expected.detach().index_add(0, targets, winners)
        assert_same_with_gradients(y.features, expected, [x.features])
    assert sp.SparseMaxPool2d(1, algo=sp.ConvAlgo.MaskImplicitGemm)(x).features.min() < 0
    means = torch.stack([x.features[x.indices[:, 0] == item].mean(0) for item in (0, 1)])
    assert_same_with_gradients(sp.SparseGlobalAvgPool()(x), means, [x.features])


def test_a_profile_shows_the_kernels_of_both_passes(sp, device):
    with xs.profile() as calls:
        sp.SubMConv3d(2, 3, 3)(scattered(sp, 3, 4)).features.sum().backward()
    layers = [call for call in calls if call.op.startswith("convol")]
    assert [call.op for call in layers] == ["convolve", "convolve_backward"]
    assert all(call.device == device for call in layers)
    assert all(("spirv:" in call.implementation) == (device.kind == "xpu") for call in layers)


def test_tensors_on_other_sites_add(sp, device):
    a, b = scattered(sp, 2), scattered(sp, 2)
    total = sp.tables.AddTableMisaligned()([a, b])
    assert len(total.indices) == len(torch.cat([a.indices, b.indices]).unique(dim=0))
    assert_same_with_gradients(total.dense(), a.dense() + b.dense(), [a.features, b.features])
    y = sp.SparseConv2d(2, 2, 2, 2, indice_key="k")(a)
    assert "k" in sp.functional.sparse_add(y.select_by_index(torch.tensor([1])), y).indice_dict
    with pytest.raises(ValueError, match="same grid"):
        sp.functional.sparse_add(a, y)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_sum_of_duplicates_is_exported_for_other_scans(sp):
    class Merged(torch.nn.Module):
        def forward(self, features, indices):
            x = sp.SparseConvTensor(features, indices, [3, 5], 2)
            return sp.functional.sparse_add(x, x).dense()

    first, second = (scattered(sp, 2, 7) for _ in range(2))
    program = torch.export.export(Merged(), (first.features, first.indices)).module()
    sums = torch.zeros(2, 3, 5, 2).index_put(second.indices.unbind(1), second.features, True)
    torch.testing.assert_close(program(second.features, second.indices), 2 * sums.movedim(-1, 1))


def test_a_layer_adds_a_second_input_and_activates(sp):
    activation = importlib.import_module("cumm.tensorview").gemm.Activation
    x, layer = scattered(sp), sp.conv.SparseConvolution(3, 2, 2, subm=True)
    plain, layer.act_type = layer(x).features, activation.ReLU
    assert torch.equal(layer(x, x).features, (plain + x.features).relu())
    assert torch.equal(sp.SparseSequential(layer)(x).features, plain.relu())


def test_an_inverse_layer_of_kernel_one_stays_on_its_sites(sp):
    y = sp.SparseConv3d(2, 2, 1, 2, indice_key="k")(scattered(sp))
    assert sp.SparseInverseConv3d(2, 2, 1, "k")(y).indices is y.indices


def test_a_tensor_holds_anything_until_a_layer_takes_it(sp):
    indices = torch.tensor([[0, 1], [0, 2]], dtype=torch.int32)
    x = sp.SparseConvTensor(torch.tensor([[7], [8]]), indices, np.array([3.0]), 1)
    assert (x.spatial_shape, (x + x).dense().tolist()) == ([3], [[[0, 14, 16]]])
    with pytest.raises(TypeError, match=r"SubMConv1d.*int64"):
        sp.SubMConv1d(1, 1, 3)(x)
    with pytest.raises(ValueError, match="out of range"):
        sp.SubMConv1d(1, 1, 3)(sp.SparseConvTensor(torch.ones(2, 1), indices, [2], 1))
    with pytest.raises(ValueError, match="replace_feature"):
        x.features = x.features
    with pytest.raises(ValueError, match="duplicate"):
        own.SparseConvTensor(torch.ones(2, 1), torch.zeros(2, 3).int(), [2, 2], 1)


def test_indices_may_be_scaled_in_place_before_the_backward_pass(sp, device):
    x, down, same = scattered(sp), sp.SparseConv3d(2, 2, 2, 2), sp.SubMConv3d(2, 2, 3)
    y = same(down(x))
    y.indices[:, 1:] *= 2
    assert_same_with_gradients(y.features, same(down(x)).features, [x.features, same.weight])


def test_rewrapped_indices_find_their_rulebook_until_they_change_or_die(sp, device):
    x = scattered(sp)
    indices, shape = x.indices, list(torch.tensor(x.spatial_shape))

    def rulebook(indices):
        y = sp.SparseConvTensor(torch.ones(len(indices), 1), indices, shape, 2, x.grid, None, {})
        for name in ("benchmark", "benchmark_record", "thrust_allocator", "_timer", "int8_scale"):
            setattr(y, name, getattr(x, name))
        y._features = x.features.detach()
        return weakref.ref(xs.nn.build_rulebook(y.to_coo(), 3, submanifold=True))

    first = rulebook(indices)
    assert rulebook(indices.detach())() is first() is not None
    indices.numpy()[:, 0] ^= 1
    second = rulebook(indices)
    assert second() is not first()
    x.indices = None
    gc.disable()
    try:
        del indices
        assert first() is second() is None
        data_set = [scattered(sp).indices for _ in range(20)]
        books = [rulebook(each) for each in data_set]
        assert [book() is None for book in books] == [True] * 4 + [False] * 16
    finally:
        gc.enable()


def test_a_loader_patched_into_the_base_class_is_used(sp, monkeypatch):
    def load(self, state, prefix, *_):
        for name, parameter in self.named_parameters(recurse=False):
            parameter.data.copy_(state[prefix + name].movedim(-1, 0))

    monkeypatch.setattr(sp.SparseModule, "_load_from_state_dict", load)
    model, old = sp.SparseSequential(sp.SubMConv3d(2, 4, 3, bias=False)), torch.randn(3, 3, 3, 2, 4)
    model.load_state_dict({"0.weight": old})
    assert torch.equal(model[0].weight, old.movedim(-1, 0))
    with pytest.raises(RuntimeError, match="spconv1"):
        own.SubMConv3d(2, 4, 3, bias=False).load_state_dict({"weight": old})


def test_modules_are_recognised_and_saved(spconv, sp):
    assert float(spconv.__version__[2:]) > 2.2
    assert importlib.import_module("spconv.__version__").__version__ == spconv.__version__
    assert spconv.constants.SPCONV_USE_DIRECT_TABLE
    layer, file = sp.SparseConv3d(2, 2, 2, record_voxel_count=True), io.BytesIO()
    layer.load_state_dict(sp.SparseConv3d(2, 2, 2).state_dict())
    assert isinstance(layer, sp.conv.SparseConvolution)
    modules = layer, sp.SparseSequential(), sp.SparseMaxPool3d(2), sp.ToDense(), sp.Identity()
    assert [isinstance(each, sp.SparseModule) for each in modules] == [True] * 4 + [False]
    assert [sp.modules.is_spconv_module(each) for each in modules] == [True] * 4 + [False]
    torch.save(layer, file)
    x, loaded = scattered(sp), torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    assert torch.equal(loaded(x).features, layer(x).features)


def test_dense_modules_are_skipped_without_rows(sp):
    x = sp.SparseConvTensor(torch.ones(0, 2), torch.ones(0, 4).int(), [4] * 3, 1)
    model = sp.SparseSequential(sp.SparseConv3d(2, 3, 2), torch.nn.Linear(3, 5))
    assert model(x).features.shape == (0, 3)


@pytest.mark.parametrize(("most_voxels", "most_points"), [(5, 2), (100, 30)])
def test_voxels_keep_their_first_points_in_order(spconv, sp, most_voxels, most_points):
    points = torch.rand(80, 4) * 3 - 0.5
    points[3, 1] = torch.nan
    settings = [0.5, 1, 2], [0, 0, 0, 2, 2, 2], 4, most_voxels, most_points
    found, numbers = {}, []
    for point in points:
        is_inside = all(0 <= each < 2 for each in point[:3])
        cell = (0, int(point[1]), int(point[0] * 2)) if is_inside else None
        if is_inside and (cell in found or len(found) < most_voxels):
            found.setdefault(cell, []).append(point)
        numbers.append(list(found).index(cell) if cell in found else -1)
    kept = [torch.stack(each[:most_points]) for each in found.values()]

    generator = sp.utils.PointToVoxel(*settings)
    voxels, indices, counts, by_point = generator.generate_voxel_with_id(points)
    assert (list(map(tuple, indices.tolist())), by_point.tolist()) == (list(found), numbers)
    assert (counts.tolist(), generator.grid_size) == (list(map(len, kept)), [1, 2, 4])
    for voxel, filled, own_points in zip(
        voxels, generator(points, empty_mean=True)[0], kept, strict=True
    ):
        padding = most_points - len(own_points)
        assert torch.equal(voxel, torch.cat([own_points, torch.zeros(padding, 4)]))
        torch.testing.assert_close(filled[len(own_points) :], own_points.mean(0).expand(padding, 4))
    gathered = sp.utils.gather_features_by_pc_voxel_id(torch.arange(len(found)), by_point, -1)
    assert gathered.tolist() == numbers
    view = importlib.import_module("cumm.tensorview").from_numpy(points.numpy())
    results = spconv.utils.Point2VoxelCPU3d(*settings).point_to_voxel(view)
    for result, expected in zip(results, (voxels, indices, counts), strict=True):
        np.testing.assert_array_equal(result.numpy(), expected.numpy(), strict=True)
    assert generator(points[:0])[0].shape == (0, most_points, 4)


def test_what_stays_out_says_so(sp):
    with pytest.raises(NotImplementedError, match="no quantisation"):
        from spconv.pytorch.quantization import get_spconv_backend_config  # noqa: F401
    with pytest.raises(NotImplementedError, match="no get_indice_pairs"):
        sp.ops.get_indice_pairs()


def test_the_real_spconv_is_not_replaced(spconv, monkeypatch):
    own.install_as_spconv()
    assert sys.modules["spconv"] is spconv
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "spconv", types.ModuleType("spconv"))
        with pytest.raises(RuntimeError, match="already imported"):
            own.install_as_spconv()


SCRIPT = """
import multiprocessing, sys
import neighbour
from spconv.pytorch.conv import SubMConv4d

def describe():
    print(SubMConv4d.__module__.partition(".")[0], flush=True)

if __name__ == "__main__":
    worker = multiprocessing.get_context("spawn").Process(target=describe)
    worker.start()
    worker.join()
    print(sys.argv[1:])
    sys.exit(3)
"""


def test_a_script_and_its_workers_run_under_the_name(tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    (tmp_path / "neighbour.py").touch()
    inherited = os.environ["PYTHONPATH"].split(os.pathsep)
    path = os.pathsep.join(entry for entry in inherited if "stand_ins" not in entry)
    command = [sys.executable, "-m", "xsparse.torch", tmp_path / "train.py", "--help", "-m", "x"]
    run = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True
    )
    assert (run.returncode, run.stdout) == (3, "xsparse\n['--help', '-m', 'x']\n"), run.stderr


def test_a_missing_script_gets_one_line(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["xsparse.torch", "absent.py"])
    with pytest.raises(SystemExit, match="2"):
        importlib.import_module("xsparse.torch.__main__").main()
    assert capsys.readouterr().err == "python -m xsparse.torch: there is no script 'absent.py'\n"
