"""A change made after a tensor or a layer has its effect on later calls, and on no earlier one."""

import contextlib
import pickle
from multiprocessing.reduction import ForkingPickler

import pytest

torch = pytest.importorskip("torch")
sp = pytest.importorskip("xsparse.torch")

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def scan(dtype=torch.int32):
    torch.manual_seed(0)
    chosen = torch.randperm(6**3)[:40]
    indices = torch.stack(torch.unravel_index(chosen, (1, 6, 6, 6)), 1).to(dtype)
    return sp.SparseConvTensor(torch.randn(40, 2), indices, [6, 6, 6], 1)


def assert_same(found, expected):
    assert found.spatial_shape == expected.spatial_shape
    assert torch.equal(found.indices, expected.indices)
    torch.testing.assert_close(found.features, expected.features)


SETTINGS = [
    (sp.SubMConv3d, (2, 3, 3), "dilation", [2, 1, 2]),
    (sp.SubMConv3d, (2, 3, 3), "dilation", 2),
    (sp.SparseConv3d, (2, 3, 3), "stride", (2, 1, 2)),
    (sp.SparseConv3d, (2, 3, 3), "padding", [1, 0, 2]),
    (sp.SparseConv3d, (2, 3, 2), "dilation", [2, 2, 2]),
    (sp.SparseConvTranspose3d, (2, 3, 2, 2), "output_padding", [1, 0, 1]),
    (sp.SparseConvTranspose3d, (2, 3, 2), "stride", [2, 2, 2]),
    (sp.SparseMaxPool3d, (2,), "stride", [1, 1, 1]),
    (sp.SparseAvgPool3d, (2,), "padding", [1, 1, 1]),
]


@pytest.mark.parametrize(("kind", "arguments", "name", "value"), SETTINGS)
def test_a_setting_takes_effect(kind, arguments, name, value):
    x, changed, expected = scan(), kind(*arguments), kind(*arguments, **{name: value})
    changed.load_state_dict(expected.state_dict())
    before, first = changed(x), getattr(changed, name).copy()
    setattr(changed, name, value)
    assert_same(changed(x), expected(x))
    getattr(changed, name)[:] = first
    assert_same(changed(x), before)


def test_a_layer_changes_its_kind_and_its_kernel():
    x, layer, wider = scan(), sp.SparseConv3d(2, 3, 1), sp.SubMConv3d(2, 3, 3)
    layer.subm, layer.kernel_size, layer.weight, layer.bias = True, 3, wider.weight, wider.bias
    assert_same(layer(x), wider(x))
    pool = sp.SparseMaxPool3d(3, 1)
    pool.kernel_size = 2
    assert_same(pool(x), sp.SparseMaxPool3d(2, 1)(x))


def test_a_later_stride_leaves_a_pointwise_weight_its_meaning():
    x, layer = scan(), sp.SparseConv3d(2, 3, 1)
    every, layer.stride = layer(x).dense(), 2
    assert torch.equal(layer(x).dense(), every[..., ::2, ::2, ::2])


def test_a_bad_setting_is_refused():
    layer = sp.SparseConv3d(2, 3, 3)
    with pytest.raises(ValueError, match="stride must be one integer or 3"):
        layer.stride = [2, 2]
    layer.stride[0] = 0
    with pytest.raises(ValueError, match=r"SparseConv3d.*stride must be"):
        layer(scan())


def down_and_up():
    return sp.SparseConv3d(2, 2, 2, 2, indice_key="k"), sp.SparseInverseConv3d(2, 2, 2, "k")


@pytest.mark.parametrize("through_numpy", [False, True])
def test_an_inverse_layer_returns_to_the_sites_as_they_were(device, through_numpy):
    x, (down, up) = scan(), down_and_up()
    y, expected = down(x), up(down(scan()))
    pairs, edited = y.indice_dict["k"].indice_pairs, x.indices.flip(0)
    (x.indices.numpy() if through_numpy else x.indices)[:] = edited
    z = up(y)
    assert_same(z, expected)
    z.indices.zero_()
    x.indices.resize_(0, 4)
    assert_same(up(y), expected)
    assert torch.equal(y.indice_dict["k"].indice_pairs, pairs)


def test_a_graph_refuses_indices_that_changed_before_an_inverse_layer():
    down, up = down_and_up()

    def run(features, indices):
        y = down(sp.SparseConvTensor(features, indices, [6, 6, 6], 1))
        indices.copy_(indices.flip(0))
        return up(y).features

    x = scan()
    with pytest.raises(ValueError, match="changed in place"):
        torch.compile(run, backend="aot_eager", fullgraph=True)(x.features, x.indices)


LAYERS = [
    lambda: sp.SubMConv3d(2, 2, 1),
    lambda: sp.SparseMaxPool3d(1, indice_key="k"),
    lambda: sp.SparseAvgPool3d(1),
    lambda: sp.SparseBatchNorm(2),
    sp.SparseReLU,
    lambda: lambda x: sp.AddTable()([x]),
    lambda: lambda x: sp.JoinTable()([x]),
    lambda: lambda x: x.select_by_index(torch.arange(40)),
    lambda: lambda x: sp.SparseConvTensor.from_coo(x.to_coo()),
]


@pytest.mark.parametrize("build", LAYERS)
def test_a_write_to_a_result_does_not_reach_its_input(build):
    x = sp.SparseConvTensor.from_coo(scan().to_coo())  # Sorted, so that nothing needs a gather.
    features, y = x.features.clone(), build()(x)
    y.features.detach().fill_(9)
    y.spatial_shape[0], y.indice_dict["mine"] = 9, None
    assert torch.equal(x.features, features)
    assert (x.spatial_shape, x.indice_dict) == ([6, 6, 6], {})


def compiled(function):
    torch.compiler.reset()
    return torch.compile(function, backend="aot_eager")


MODES = {
    "inference": torch.inference_mode,
    "no_grad": torch.no_grad,
    "autocast": lambda: torch.autocast("cpu"),
    "compile": contextlib.nullcontext,
    "compiled inference": torch.inference_mode,
}


@pytest.mark.filterwarnings("ignore:The .grad attribute")
@pytest.mark.parametrize("mode", MODES)
def test_a_tensor_from_another_mode_is_trained_on(mode):
    down, up = down_and_up()
    head = sp.SparseSequential(
        sp.SparseBatchNorm(2), sp.SubMConv3d(2, 2, 3), up, sp.SparseAvgPool3d(2), sp.ToDense()
    )
    first = sp.SubMConv3d(2, 2, 3)

    def gradients(x, y):
        loss = head(y).square().sum() + first(x).dense().square().sum()
        return torch.autograd.grad(loss, [*head.parameters(), *first.parameters()])

    x = scan(torch.int64)
    features = down(x).features.detach()
    expected = gradients(x, down(x).replace_feature(features))
    with MODES[mode]():
        x = scan(torch.int64)
        y = (compiled(down) if "compile" in mode else down)(x)
        first(x), head(y)
        y = y.replace_feature(features.clone())
    torch.testing.assert_close(gradients(x, y), expected)


def _compiled_indices(y):
    return torch.compile(lambda y: y.indices, backend="eager", fullgraph=True)(y)


def _through_a_compiled_layer(y):
    return torch.compile(sp.SubMConv3d(2, 2, 1), backend="eager", fullgraph=True)(y).indices


def _through_a_compiled_inverse(y):
    z = sp.SparseConv3d(2, 2, 2, indice_key="next")(y)
    inverse = sp.SparseInverseConv3d(2, 2, 2, "next")
    return torch.compile(inverse, backend="eager", fullgraph=True)(z).indices


def _through_shared_memory(y):
    return pickle.loads(ForkingPickler.dumps(y)).indices


def _on_a_larger_grid(y):
    larger = y.replace_feature(y.features)
    larger.spatial_shape = [9, 9, 9]
    return sp.SubMConv3d(2, 2, 3)(larger).indices


@pytest.mark.parametrize(
    "reach",
    [
        lambda y: y.indices,
        lambda y: y.replace_feature(y.features).indices,
        lambda y: y.indice_dict["down"].out_indices,
        lambda y: sp.SubMConv3d(2, 2, 3)(y).indices,
        lambda y: sp.SparseConv3d(2, 2, 2, indice_key="next")(y).indice_dict["next"].indices,
        lambda y: (
            sp.SparseInverseConv3d(2, 2, 2, "next")(
                sp.SparseConv3d(2, 2, 2, indice_key="next")(y)
            ).indices
        ),
        _on_a_larger_grid,
        _through_shared_memory,
        _compiled_indices,
        _through_a_compiled_layer,
        _through_a_compiled_inverse,
    ],
)
@torch.no_grad()
def test_an_edit_to_the_indices_that_a_layer_made_is_seen_however_they_were_reached(reach):
    y, layer = sp.SparseConv3d(2, 2, 2, 2, indice_key="down")(scan()), sp.SubMConv3d(2, 2, 3)
    before, indices = layer(y).features, reach(y)
    indices.data.copy_(indices.flip(0))
    found = layer(y)
    assert not torch.allclose(found.features, before)
    assert_same(found, layer(sp.SparseConvTensor(y.features, indices.clone(), [3, 3, 3], 1)))


def test_a_compiled_checkpoint_takes_the_indices_that_an_eager_layer_made():
    def block(y):
        return layer(y).dense()

    def checkpointed(y):
        return torch.utils.checkpoint.checkpoint(block, y, use_reentrant=False)

    layer = sp.SubMConv3d(2, 2, 3)
    with torch.no_grad():
        y = sp.SparseConv3d(2, 2, 2, 2)(scan())
    found = torch.compile(checkpointed, backend="eager", fullgraph=True)(y)
    torch.testing.assert_close(found, block(y))
