"""Each module equals PyTorch's dense layer at the stored sites, and passes gradcheck."""

import copy

import pytest

import xsparse as xs
from conformance.differentiable import CASES, Inputs, holding, is_variable, stored

torch = pytest.importorskip("torch")
sp = pytest.importorskip("xsparse.torch")
F = torch.nn.functional


@pytest.fixture(autouse=True)
def _seeded_float64(device):
    if not device.has_float64:
        pytest.skip("these comparisons need float64")
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def scattered(channels, rank=3, sites=14):
    """Sites in no order, in a batch whose middle item is empty."""
    grid = (2, *(5, 4, 6)[-rank:])
    chosen = torch.randperm(torch.Size(grid).numel())[:sites]
    indices = torch.stack(torch.unravel_index(chosen, grid), 1).int()
    indices[:, 0] *= 2
    return sp.SparseConvTensor(torch.randn(sites, channels), indices, grid[1:], 3)


def occupancy(x):
    return x.replace_feature(torch.ones(len(x.features), 1)).dense()


def assert_matches(y, dense, reached):
    assert torch.equal(occupancy(y) > 0, reached > 0)
    torch.testing.assert_close(y.dense(), torch.where(reached > 0, dense, 0))


def check_gradients(module, x):
    names, values = zip(*module.named_parameters(), ("", x.features), strict=True)

    def run(*tensors):
        given = dict(zip(names[:-1], tensors, strict=False))
        y = torch.func.functional_call(module, given, x.replace_feature(tensors[-1]))
        return getattr(y, "features", y)

    inputs = [value.detach().clone().requires_grad_() for value in values]
    assert torch.autograd.gradcheck(run, inputs, fast_mode=True)


def dense_weight(layer):
    if {*layer.kernel_size, *layer.stride, layer.groups} == {1}:  # spconv reads it as (in, out).
        return layer.weight.view(layer.in_channels, -1, *layer.kernel_size).transpose(0, 1)
    return layer.weight.movedim(-1, 1)


def transposed_weight(layer):
    by_group = dense_weight(layer).unflatten(0, (layer.groups, -1))
    return by_group.transpose(1, 2).flatten(0, 1)


WINDOWS = [
    (3, 3, {"stride": 2, "padding": 1}),
    (3, 2, {"stride": 2}),
    (3, (3, 1, 1), {"stride": (2, 1, 1)}),
    (3, 1, {}),
    (3, (2, 2, 3), {"dilation": 2, "padding": 1, "groups": 2}),
    (2, 3, {"stride": 2, "padding": 1, "groups": 4}),
]


@pytest.mark.parametrize(("rank", "size", "options"), WINDOWS, ids=str)
def test_convolution(rank, size, options):
    x, layer = scattered(4, rank), getattr(sp, f"SparseConv{rank}d")(4, 4, size, **options)
    conv, ones = getattr(F, f"conv{rank}d"), torch.ones(1, 1, *layer.kernel_size)
    expected = conv(x.dense(), dense_weight(layer), layer.bias, **options)
    assert_matches(layer(x), expected, conv(occupancy(x), ones, **options | {"groups": 1}))
    check_gradients(layer, x)


@pytest.mark.parametrize(
    ("rank", "size", "dilation", "groups"),
    [(3, 1, 1, 1), (3, 3, 1, 1), (3, 5, 1, 2), (3, 3, 2, 4), (2, 3, 1, 1)],
)
def test_submanifold(rank, size, dilation, groups):
    x, options = scattered(4, rank), {"dilation": dilation, "groups": groups}
    layer = getattr(sp, f"SubMConv{rank}d")(4, 8, size, padding=7, **options)
    conv, y = getattr(F, f"conv{rank}d"), layer(x)
    assert y.indices is x.indices
    expected = conv(x.dense(), dense_weight(layer), layer.bias, padding="same", **options)
    assert_matches(y, expected, occupancy(x))
    check_gradients(layer, x)


@pytest.mark.parametrize(("rank", "size", "options"), WINDOWS, ids=str)
def test_transposed(rank, size, options):
    x, layer = scattered(4, rank), getattr(sp, f"SparseConvTranspose{rank}d")(4, 8, size, **options)
    conv, ones = getattr(F, f"conv_transpose{rank}d"), torch.ones(1, 1, *layer.kernel_size)
    expected = conv(x.dense(), transposed_weight(layer), layer.bias, **options)
    assert_matches(layer(x), expected, conv(occupancy(x), ones, **options | {"groups": 1}))
    check_gradients(layer, x)


@pytest.mark.parametrize("rank", [2, 3])
@pytest.mark.parametrize("partner", ["SparseConv", "SparseMaxPool"])
def test_inverse(rank, partner):
    x, channels = scattered(2, rank), (2, 2) * (partner == "SparseConv")
    down = getattr(sp, f"{partner}{rank}d")(*channels, 3, 2, 1, indice_key="k")
    up = getattr(sp, f"SparseInverseConv{rank}d")(2, 3, 3, "k")
    extra = [1 - extent % 2 for extent in x.spatial_shape]
    conv, y = getattr(F, f"conv_transpose{rank}d"), up(down(x))
    assert y.indices is x.indices
    assert_matches(
        y, conv(down(x).dense(), transposed_weight(up), up.bias, 2, 1, extra), occupancy(x)
    )
    check_gradients(sp.SparseSequential(down, up), x)


@pytest.mark.parametrize("rank", [2, 3])
@pytest.mark.parametrize("window", [(2, 2, 0), (3, 2, 1)])
def test_pools(rank, window):
    x = scattered(3, rank, 30)
    maximum, mean = (getattr(F, f"{kind}_pool{rank}d") for kind in ("max", "avg"))
    reached = mean(occupancy(x), *window)
    for kind, expected in (
        ("Max", maximum(torch.where(occupancy(x) > 0, x.dense(), -torch.inf), *window)),
        ("Avg", mean(x.dense(), *window) / reached),
    ):
        layer = getattr(sp, f"Sparse{kind}Pool{rank}d")(*window)
        assert_matches(layer(x), expected, reached)
        check_gradients(layer, x)


def test_global_pools():
    x = scattered(3)
    for layer, fold in (
        (sp.SparseGlobalMaxPool(), torch.amax),
        (sp.SparseGlobalAvgPool(), torch.mean),
    ):
        first, last = (fold(x.features[x.indices[:, 0] == item], 0) for item in (0, 2))
        torch.testing.assert_close(layer(x), torch.stack([first, 0 * first, last]))
        check_gradients(layer, x)


@pytest.mark.parametrize(
    "options", [{}, {"momentum": None}, {"affine": False}, {"track_running_stats": False}], ids=str
)
def test_a_fused_block_equals_its_layers_one_by_one(options):
    x, conv = scattered(2), sp.SubMConv3d(2, 3, 3)
    rest = torch.nn.Sequential(torch.nn.BatchNorm1d(3, **options), torch.nn.LeakyReLU(0.2))
    for parameter in rest.parameters():
        torch.nn.init.normal_(parameter)
    block = sp.SparseSequential(conv, *copy.deepcopy(rest))
    for training, needs_gradient in ((True, True), (True, False), (False, True), (False, False)):
        with torch.set_grad_enabled(needs_gradient):
            found, expected = block.train(training)(x), rest.train(training)(conv(x).features)
        torch.testing.assert_close(found.features, expected)
        torch.testing.assert_close(block[1].state_dict(), rest[0].state_dict())
    for training in (True, False):
        check_gradients(block.train(training), x)
    check_gradients(sp.SparseSequential(conv, torch.nn.ReLU(), sp.ToDense()), x)


def test_branches_join():
    x, conv = scattered(2), sp.SubMConv3d(2, 2, 3)
    branches = sp.ConcatTable().add(conv).add(sp.Identity())
    for table, join in ((sp.AddTable(), sum), (sp.JoinTable(), torch.hstack)):
        network = sp.SparseSequential(branches, table)
        torch.testing.assert_close(network(x).features, join([conv(x).features, x.features]))
        check_gradients(network, x)


@pytest.mark.parametrize("case", CASES)
def test_vjp_passes_gradcheck(case):
    function, arguments, options = CASES[case](Inputs())
    places = [place for place, argument in enumerate(arguments) if is_variable(argument)]

    class Call(torch.autograd.Function):
        @staticmethod
        def forward(ctx, *tensors):
            given = list(arguments)
            for place, tensor in zip(places, tensors, strict=True):
                given[place] = holding(given[place], tensor.detach().numpy().copy())
            result, ctx.pullback = xs.nn.vjp(function, *given, **options)
            return torch.tensor(xs.to_numpy(result))

        @staticmethod
        def backward(ctx, upstream):
            gradients = ctx.pullback(upstream.numpy())
            return tuple(torch.tensor(stored(gradients[place])) for place in places)

    inputs = [torch.tensor(stored(arguments[place]), requires_grad=True) for place in places]
    assert torch.autograd.gradcheck(Call.apply, inputs, fast_mode=True)


@pytest.mark.parametrize(
    ("outputs", "size", "stride", "groups"),
    [(4, 2, 2, 1), (6, 2, 2, 1), (6, 2, 2, 2), (6, 1, 1, 1)],
)
def test_a_dense_transposed_layer_converts(outputs, size, stride, groups):
    dense = torch.nn.ConvTranspose3d(4, outputs, size, stride, groups=groups)
    x = sp.SparseConv3d(4, 4, size, stride, indice_key="k")(scattered(4))
    for layer in (
        sp.SparseConvTranspose3d(4, outputs, size, stride, groups=groups),
        sp.SparseInverseConv3d(4, outputs, size, "k", groups=groups),
    ):
        layer.load_state_dict(sp.convert_state_dict(layer, dense.state_dict(), "torch"))
        y = layer(x)
        expected = dense(x.dense(), output_size=y.spatial_shape)
        torch.testing.assert_close(y.features, expected.movedim(1, 4)[*y.indices.T])


@pytest.mark.parametrize("rank", [2, 3])
@pytest.mark.parametrize("options", [{}, {"stride": 2}, {"padding": 1}, {"groups": 2}], ids=str)
@pytest.mark.parametrize("size", [1, 2])
def test_a_converted_weight_gives_the_same_layer(rank, options, size):
    dense, x = getattr(torch.nn, f"Conv{rank}d")(4, 6, size, **options), scattered(4, rank)
    layer, weight = getattr(sp, f"SparseConv{rank}d")(4, 6, size, **options), dense.weight.detach()
    converted = xs.to_numpy(xs.nn.convert_weight(weight.numpy(), "torch", "spconv2", **options))
    layer.load_state_dict({"weight": torch.tensor(converted), "bias": dense.bias})
    y = layer(x)
    torch.testing.assert_close(y.features, dense(x.dense()).movedim(1, -1)[*y.indices.T])
    back = xs.nn.convert_weight(converted, "spconv2", "torch", **(options or {"stride": 1}))
    assert torch.equal(torch.tensor(xs.to_numpy(back)), weight)


def test_a_kernel_of_one_is_never_converted_on_a_silent_guess(caplog):
    weight = xs.ones((6, 1, 1, 1, 4))
    with pytest.raises(ValueError, match="stride="):
        xs.nn.convert_weight(weight, "spconv2")
    own = xs.nn.convert_weight(weight, "spconv2", stride=2)
    xs.nn.convert_weight(own, "xsparse", "spconv2", stride=1)
    assert not caplog.text
    xs.nn.convert_weight(own, "xsparse", "spconv2")
    assert "stride=" in caplog.text


@pytest.mark.parametrize("kind", ["ordinary", "transposed"])
def test_the_operator_takes_listed_offsets_and_given_sites(kind):
    from xsparse.nn.internal import listed
    from xsparse.torch import _operators
    from xsparse.torch._indice_data import IndiceData

    x, onto, offsets = scattered(2, sites=60), scattered(1, sites=90), [[0, 1, 0], [-1, 0, 2]]
    sites = IndiceData(
        x._snapshot(), onto._snapshot(), listed(3, offsets, 2, kind == "transposed"), None, None
    )
    coarse, fine = (onto, x) if kind == "ordinary" else (x, onto)
    reached = (
        coarse.indices * torch.tensor([1, 2, 2, 2]) + F.pad(torch.tensor(offsets), (1, 0))[:, None]
    )
    joins = (reached[:, :, None] == fine.indices).all(-1).double()
    joins = joins if kind == "ordinary" else joins.mT

    def run(features, weight):
        return _operators.convolve(features, weight, None, None, False, 1.0, *sites.arguments())

    leaves = x.features.requires_grad_(), torch.randn(2, 2, 3, requires_grad=True)
    assert joins.any()
    torch.testing.assert_close(run(*leaves), torch.einsum("toi,ic,tcd->od", joins, *leaves))
    assert torch.autograd.gradcheck(run, leaves, fast_mode=True)


def test_inverse_of_a_transposed_layer():
    x, up = scattered(2), sp.SparseConvTranspose3d(2, 3, 3, 2, 1, indice_key="k")
    back = sp.SparseInverseConv3d(3, 4, 3, "k")
    y = back(up(x))
    assert y.indices is x.indices
    assert_matches(y, F.conv3d(up(x).dense(), dense_weight(back), back.bias, 2, 1), occupancy(x))
    check_gradients(sp.SparseSequential(up, back), x)


def test_rows_are_selected_negated_and_passed_on():
    x, layer = sp.SparseMaxPool3d(2, indice_key="k")(scattered(2)), sp.SubMConv3d(2, 2, 3)
    rows = torch.tensor([3, 0, 1])
    picked = sp.SparseSequential(sp.SparseIdentity(), sp.RemoveGrid())(x.select_by_index(rows))
    assert (list(x.indice_dict), picked.indice_dict) == (["k"], {})
    dense = torch.zeros_like(x.dense(channels_first=False))
    dense[*x.indices[rows].T] = -x.features[rows]
    expected = F.conv3d(dense.movedim(4, 1), dense_weight(layer), layer.bias, padding=1)
    torch.testing.assert_close(
        layer(picked.shadow_copy().minus()).features, expected.movedim(1, 4)[*x.indices[rows].T]
    )


def test_an_inverse_layer_of_kernel_one_returns_to_the_earlier_sites():
    x, down = scattered(2), sp.SparseConv3d(2, 2, 1, 2, indice_key="k")
    up = sp.SparseInverseConv3d(2, 3, 1, "k")
    expected = F.conv_transpose3d(down(x).dense(), transposed_weight(up), up.bias, 2, 0, (0, 1, 1))
    assert_matches(up(down(x)), expected, occupancy(x))


@pytest.mark.parametrize("size", [1, 2])
def test_pointwise_layers_do_not_hide_a_strided_one_from_its_inverse(size):
    x, weight = scattered(2), torch.randn(size, size, size, 2, 2)
    y = xs.nn.conv3d(x.to_coo(), weight.numpy(), stride=2)
    for _ in range(2):
        y = xs.nn.conv3d(y, torch.randn(1, 1, 1, 2, 2).numpy())
    dense = torch.tensor(xs.to_numpy(y)).movedim(4, 1)
    extra = [(extent - size) % 2 for extent in x.spatial_shape]
    expected = F.conv_transpose3d(dense, weight.permute(3, 4, 0, 1, 2), None, 2, 0, extra)
    found = sp.SparseConvTensor.from_coo(xs.nn.inverse_conv3d(y, weight.numpy()))
    assert_matches(found, expected, occupancy(x))
