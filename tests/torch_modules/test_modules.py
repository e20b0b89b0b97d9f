"""How the modules treat memory, checkpoints, changed sites and bad input."""

import gc
import io
import weakref

import numpy as np
import pytest

import xsparse as xs
from xsparse.ops import convolution

torch = pytest.importorskip("torch")
sp = pytest.importorskip("xsparse.torch")


def tensor(indices=((0, 1, 1, 2), (0, 1, 1, 1)), channels=2, shape=(4, 4, 4), **options):
    features = torch.arange(1.0, len(indices) * channels + 1).reshape(-1, channels)
    indices = torch.tensor(indices, dtype=torch.int32).reshape(-1, 4)
    return sp.SparseConvTensor(features, indices, shape, 2, **options)


def summing(kind, *arguments, **options):
    layer = kind(*arguments, bias=False, **options)
    torch.nn.init.ones_(layer.weight)
    return layer


@pytest.mark.parametrize("copy", [True, False])
def test_conversions_share_memory_only_on_request(copy):
    grid = xs.coo([[0], [1], [2], [3]], np.float32([[1, 2]]), (1, 4, 4, 4, 2), device="cpu")
    options = {} if copy else {"copy": False}
    x = sp.SparseConvTensor.from_coo(grid, **options)
    back = x.to_coo(**options)
    copies = grid.copy(), back.copy()
    x.features[0, 0] = 7
    for each in (grid, back):
        assert xs.to_numpy(each.values).tolist() == [[1 if copy else 7, 2]]
    assert [each.values.tolist() for each in copies] == [[[1, 2]]] * 2


def test_the_device_setting_runs_kernels_on_xpu_for_cpu_tensors(xpu, monkeypatch):
    (override,) = xpu._backend.primitives.declared_for(convolution.convolve)
    original, calls = override.function, []
    monkeypatch.setattr(override, "function", lambda *a: calls.append(1) or original(*a))
    y = summing(sp.SubMConv3d, 2, 1, 3)(tensor(device="xpu"))
    assert (y.features.device.type, y.features.tolist(), calls) == ("cpu", [[10], [10]], [1])
    assert y.to_coo().device == xpu


def test_changed_sites_are_never_stale(device):
    x, layer = tensor(), summing(sp.SubMConv3d, 2, 1, 3)
    assert layer(x).features.tolist() == [[10], [10]]
    x.indices.numpy()[0, 3] = 3  # PyTorch does not see this change.
    assert layer(x).features.tolist() == [[3], [7]]
    y = layer(x).replace_feature(torch.ones(3, 2))
    y.indices = torch.tensor([[1, 0, 0, 5], [0, 0, 0, 0], [1, 0, 0, 4]])
    y.spatial_shape[2] = 6
    assert layer(y).features.tolist() == [[4], [2], [4]]
    assert x.spatial_shape == [4, 4, 4]


def test_rulebooks_are_shared_without_keys_and_die_with_their_tensors(device):
    y = sp.SubMConv3d(2, 2, 3)(tensor())
    book = weakref.ref(xs.nn.build_rulebook(y.to_coo(), 3, submanifold=True))
    z = sp.SubMConv3d(2, 2, 3)(y)
    assert xs.nn.build_rulebook(z.to_coo(), 3, submanifold=True) is book()
    gc.disable()
    try:
        del y, z
        assert book() is None
    finally:
        gc.enable()


def test_float16_is_summed_in_float32(device):
    x = tensor([(0, 0, 0, 1), (0, 0, 0, 0), (0, 0, 0, 2)], 1)
    features = torch.tensor([[1], [2048], [1]], dtype=torch.float16, requires_grad=True)
    layer = summing(sp.SubMConv3d, 1, 1, 3).half()
    y = layer(x.replace_feature(features)).features
    y.sum().backward()
    assert y.dtype == features.grad.dtype == layer.weight.grad.dtype == torch.float16
    assert (y[0].item(), features.grad.tolist()) == (2050, [[3], [2], [2]])


def test_a_hook_sees_its_own_layer(device):
    block = sp.SparseSequential(summing(sp.SubMConv3d, 2, 1, 1), torch.nn.ReLU())
    seen, x = [], tensor()
    block[0].register_forward_hook(lambda _, __, y: seen.append(y.features.tolist()))
    assert block(x.replace_feature(-x.features)).features.tolist() == [[0], [0]]
    assert seen == [[[-3], [-7]]]


def test_a_pointwise_weight_is_read_as_spconv_reads_it_however_it_is_passed(device):
    layer, x = sp.SubMConv3d(2, 3, 1, bias=False), tensor([(0, 0, 0, 0)])
    x = x.replace_feature(torch.tensor([[1.0, 10.0]]))
    layer.weight.detach().view(-1).copy_(torch.arange(1.0, 7))
    outputs = [layer(x), torch.func.functional_call(layer, layer.state_dict(), x)]
    for saved in (layer.state_dict(), dict(layer.named_parameters())):
        other = sp.SubMConv3d(2, 3, 1, bias=False)
        other.load_state_dict(saved)
        outputs.append(other(x))
    with torch.no_grad():
        folded = sp.SparseSequential(layer, torch.nn.BatchNorm1d(3, eps=0.75)).eval()
        folded[1].running_var.fill_(0.25)
        outputs.append(folded(x))
    assert [y.features.tolist() for y in outputs] == [[[41, 52, 63]]] * 5


def test_a_pointwise_layer_trains_with_an_optimiser_that_flattens_it(device):
    layer, x = summing(sp.SubMConv3d, 2, 3, 1), tensor()
    matrix = torch.arange(6.0).reshape(2, 3)
    optimiser = torch.optim.LBFGS(layer.parameters(), line_search_fn="strong_wolfe")

    def loss():
        optimiser.zero_grad()
        error = (layer(x).features - x.features @ matrix).square().sum()
        error.backward()
        return error

    optimiser.step(loss)
    assert torch.equal(layer.weight.view(2, 3).round(), matrix)


@pytest.mark.parametrize("size", [1, (3, 1, 5)])
@pytest.mark.parametrize(
    ("layout", "order"),
    [("spconv1", (1, 2, 3, 4, 0)), ("paddle", (1, 2, 3, 4, 0)), ("torch", (0, 4, 1, 2, 3))],
)
def test_checkpoints_convert(size, layout, order):
    model, x = sp.SparseSequential(sp.SubMConv3d(2, 4, size, bias=False)), tensor()
    weight = torch.arange(float(model[0].weight.numel())).reshape(model[0].weight.shape)
    saved = {"0.weight": weight.permute(order).numpy()}
    with pytest.raises(RuntimeError, match=rf"0\.weight: .* looks like .*'{layout}'"):
        model.load_state_dict({key: torch.tensor(value) for key, value in saved.items()})
    with pytest.raises(ValueError, match=rf"0\.weight .* looks like .*'{layout}'"):
        sp.convert_state_dict(model, saved, "spconv2")
    model.load_state_dict(sp.convert_state_dict(model, saved, layout))
    expected = torch.nn.functional.conv3d(x.dense(), weight.movedim(4, 1), padding="same")
    assert torch.equal(model(x).features, expected.movedim(1, 4)[*x.indices.T])


def test_paddle_names_and_linear_weights_convert():
    model = sp.SparseSequential(torch.nn.BatchNorm1d(2, affine=False), torch.nn.Linear(2, 1, False))
    saved = {"0._mean": [1.0, 2.0], "0._variance": [3.0, 4.0], "1.weight": [[5.0], [6.0]]}
    model.load_state_dict(sp.convert_state_dict(model, saved, "paddle"))
    assert (model[0].running_var.tolist(), model[1].weight.tolist()) == ([3, 4], [[5, 6]])


def test_a_model_is_saved_whole_with_its_voxel_count():
    layer, file = sp.SparseConv3d(2, 2, 2, record_voxel_count=True), io.BytesIO()
    y = layer(tensor())
    torch.save(layer, file)
    file.seek(0)
    loaded = torch.load(file, weights_only=False)
    assert loaded.state_dict()["max_num_voxels_during_training"].tolist() == [12]
    assert torch.equal(loaded(tensor()).features, y.features)


def undone(*layers):
    return sp.SparseSequential(*layers, sp.SparseInverseConv3d(2, 2, 2, "a"))(tensor())


def pool(size, key=None):
    return sp.SparseMaxPool3d(size, indice_key=key)


BAD_CALLS = [
    (
        lambda: tensor([(0, 1, 1, 1), (1, 0, 0, 0), (0, 1, 1, 1)]),
        r"Tensor: rows 0 and 2 .* duplicate",
    ),
    (lambda: tensor([(0, 0, 0, 0), (0, 1, 4, 1)]), r"Tensor: row 1 .* \[0, 1, 4, 1\].* range"),
    (lambda: tensor([(0, -1, 0, 0)]), r"\[0, -1, 0, 0\]"),
    (lambda: tensor([(2, 0, 0, 0)]), "batch_size 2"),
    (lambda: tensor(shape=(4, 4)), r"expected \(rows, 3\)"),
    (lambda: tensor(shape=(2**21,) * 3), r"2\*\*63"),
    (lambda: sp.SparseConvTensor(torch.ones(1, 1), torch.ones(1, 4), [2] * 3, 2), "torch.float32"),
    (lambda: pool(2)(tensor().replace_feature(torch.ones(3, 2))), "MaxPool3d.* 3 rows, .* 2"),
    (lambda: pool(2)(tensor().replace_feature(torch.ones(2, 2).int())), "got torch.int32"),
    (lambda: pool(2)(tensor().replace_feature(torch.ones(2, 2, device="meta"))), "on meta"),
    (lambda: pool(5)(tensor()), "MaxPool3d.* spans 5"),
    (
        lambda: sp.SubMConv3d(3, 4, 3, name="stem")(tensor()),
        r"stem, a SubMConv3d\(3, 4.* 2 channels",
    ),
    (lambda: sp.SparseSequential(bn=torch.nn.BatchNorm1d(5))(tensor()), r"(?s)2 channels.*'bn'"),
    (lambda: sp.SubMConv3d(2, 4, 3).double()(tensor()), "float32 but the weight is torch.float64"),
    (lambda: sp.SubMConv3d(2, 4, 3)(torch.ones(2, 2)), "got Tensor"),
    (lambda: sp.SubMConv2d(2, 4, 3)(tensor()), "2-D"),
    (lambda: sp.SubMConv3d(2, 4, 2), "SubMConv3d: .* odd"),
    (lambda: sp.SparseConv3d(2, 4, 3, groups=4), "SparseConv3d: .* groups 4"),
    (
        lambda: sp.convert_state_dict(
            sp.SparseConvTranspose3d(4, 6, 3), {"weight": torch.ones(4, 6, 3, 3, 3)}, "spconv2"
        ),
        r"looks like \(in, out, kD, kH, kW\), the layout 'torch'",
    ),
    (lambda: undone(pool(2, "b")), r"InverseConv3d.* 'a'; .* \['b'\]"),
    (lambda: undone(sp.SubMConv3d(2, 2, 1, indice_key="a")), "no strided"),
    (lambda: undone(pool(3, "a")), r"\(3, 3, 3\).* must match"),
    (lambda: undone(pool(2, "a"), pool(2)), "later layers first"),
    (lambda: tensor() + tensor([(0, 1, 1, 1), (0, 1, 1, 2)]), "same sites in the same order"),
    (lambda: sp.JoinTable()([tensor(), pool(2)(tensor())]), "JoinTable.* same sites"),
]


@pytest.mark.parametrize(("call", "message"), BAD_CALLS)
def test_bad_input_names_the_layer_and_the_cause(device, call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_the_users_indices_can_still_be_resized():
    x = tensor()
    y = sp.SparseConv3d(2, 2, 2, stride=2)(x)
    sp.SubMConv3d(2, 2, 3)(y)
    for indices in (x.indices, y.indices):
        assert indices.resize_(100, 4).shape == (100, 4)
