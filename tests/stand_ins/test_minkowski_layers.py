"""MinkowskiEngine's layers, against dense PyTorch and sums over pairs of coordinates."""

import copy
import io
import itertools

import pytest

torch = pytest.importorskip("torch")
F = torch.nn.functional


@pytest.fixture
def me(load):
    return load("MinkowskiEngine")


def scattered(me, rank=3, rows=40, span=3, **options):
    """Two items about the origin, in no order."""
    sites = torch.cat([torch.randint(2, (rows, 1)), torch.randint(-span, span, (rows, rank))], 1)
    sites = sites.unique(dim=0)
    sites = sites[torch.randperm(len(sites))].int()
    sites[:, 1:] *= options.get("tensor_stride", 1)
    return me.SparseTensor(torch.randn(len(sites), 2), sites, requires_grad=True, **options)


def box(*lines):
    """List offsets with the first axis fastest."""
    return [offset[::-1] for offset in itertools.product(*lines[::-1])]


def joins(coarse, fine, offsets):
    """``(taps, coarse, fine)``: one wherever ``fine == coarse + offset``."""
    moved = coarse.C.long() + F.pad(torch.tensor(offsets), (1, 0))[:, None]
    return (moved[:, :, None] == fine.C).all(-1).float()


def assert_same_with_gradients(found, expected, *leaves):
    upstream = torch.randn_like(expected)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(y, leaves, upstream, retain_graph=True) for y in (found, expected))
    )


def assert_convolves(layer, x, y, table):
    assert table.any()
    expected = torch.einsum("toi,ic,tcd->od", table, x.F, layer.kernel)
    expected = expected if layer.bias is None else expected + layer.bias
    assert_same_with_gradients(y.F, expected, x.F, *layer.parameters())


def sites_of(coordinates):
    return sorted(set(map(tuple, coordinates.tolist())))


def rounded(x, stride):
    steps = torch.tensor([1, *[stride] * x.D])
    return x.C // steps * steps


@pytest.mark.parametrize(("size", "stride"), [(3, 1), (2, 2), (3, 2), (1, 2)])
def test_a_checkpoint_means_what_a_dense_convolution_does(me, device, size, stride):
    x, layer = scattered(me), me.MinkowskiConvolution(2, 3, size, stride, bias=True, dimension=3)
    saved = {"kernel": torch.randn(size**3, 2, 3), "bias": torch.randn(1, 3)}
    layer.load_state_dict(saved)
    y, dense = layer(x), torch.zeros(2, 8, 8, 8, 2)
    dense[*(x.C + torch.tensor([0, 4, 4, 4])).T] = x.F
    weight = saved["kernel"].view(size, size, size, 2, 3).permute(4, 3, 2, 1, 0)
    whole = F.conv3d(dense.movedim(-1, 1), weight, saved["bias"][0], stride, size // 2 * (size % 2))
    item, *where = y.C.T
    expected = whole.movedim(1, -1)[item, *((axis + 4) // stride for axis in where)]
    assert_same_with_gradients(y.F, expected, x.F)
    assert y.tensor_stride == [stride] * 3
    assert sorted(map(tuple, y.C.tolist())) == sites_of(rounded(x, stride))


@pytest.mark.parametrize("rank", [1, 2, 3, 4])
def test_down_and_up_again_returns_to_the_same_rows(me, device, rank):
    x = scattered(me, rank, span=2, tensor_stride=2)
    down = me.MinkowskiConvolution(2, 3, kernel_size=3, stride=2, dimension=rank)
    up = me.MinkowskiConvolutionTranspose(3, 2, 2, stride=2, bias=True, dimension=rank)
    y = down(x)
    z = up(y)
    assert_convolves(down, x, y, joins(y, x, box(*[(-2, 0, 2)] * rank)))
    assert_convolves(up, y, z, joins(y, z, box(*[(0, 2)] * rank)).mT)
    assert torch.equal(me.cat(x, z).C, x.C)


@pytest.mark.parametrize(
    ("options", "offsets"),
    [
        ({"kernel_size": [2, 3], "dilation": [2, 1]}, box((0, 2), (-1, 0, 1))),
        ({"kernel_size": 1, "stride": [3, 1]}, [(0, 0)]),
        (
            {"kernel_size": [5, 3], "region_type": 1},
            [(0, 0), (1, 0), (2, 0), (-2, 0), (-1, 0), (0, 1), (0, -1)],
        ),
    ],
    ids=["dilated", "strided", "cross"],
)
def test_taps_are_in_the_order_of_the_checkpoints(me, options, offsets):
    shape = me.KernelGenerator(**options, dimension=2)
    x, layer = scattered(me, 2), me.MinkowskiConvolution(2, 3, kernel_generator=shape, dimension=2)
    y = layer(x)
    assert_convolves(layer, x, y, joins(y, x, offsets))


@pytest.mark.parametrize("rank", [1, 4])
@pytest.mark.parametrize("distance", [10**4, 2**31 - 8])
def test_coordinates_may_be_any_int32(me, device, rank, distance):
    near = scattered(me, rank, span=2)
    far = torch.tensor([0, *[distance] * rank], dtype=torch.int32)
    sites = torch.cat([near.C - far, near.C, near.C + far])
    x = me.SparseTensor(torch.randn(len(sites), 2), sites, requires_grad=True)
    assert torch.equal(x.C, sites)
    for stride in (1, 2):
        layer = me.MinkowskiConvolution(2, 2, 3, stride, dimension=rank)
        y = layer(x)
        assert sites_of(y.C) == sites_of(rounded(x, stride))
        assert_convolves(layer, x, y, joins(y, x, box(*[(-1, 0, 1)] * rank)))


def test_sites_need_not_be_multiples_of_their_stride(me):
    sites = scattered(me, 2)
    x = me.SparseTensor(sites.F, sites.C, tensor_stride=2)
    layer = me.MinkowskiConvolution(2, 2, 3, 2, dimension=2)
    y = layer(x)
    assert_convolves(layer, x, y, joins(y, x, box((-2, 0, 2), (-2, 0, 2))))


def test_a_kernel_of_one_is_a_matrix(me, device):
    x, layer = scattered(me), me.MinkowskiConvolution(2, 3, 1, bias=True, dimension=3)
    y = layer(x)
    assert_same_with_gradients(y.F, x.F @ layer.kernel + layer.bias, x.F, *layer.parameters())
    assert y.coordinate_map_key == x.coordinate_map_key


def test_a_generative_layer_makes_new_sites_and_pruning_drops_some(me, device):
    x = me.MinkowskiMaxPooling(2, 2, dimension=2)(scattered(me, 2, rows=9))
    layer = me.MinkowskiGenerativeConvolutionTranspose(2, 3, 3, stride=2, dimension=2)
    y, offsets = layer(x), box((-1, 0, 1), (-1, 0, 1))
    reached = x.C + F.pad(torch.tensor(offsets), (1, 0))[:, None]
    assert sorted(map(tuple, y.C.tolist())) == sites_of(reached.flatten(0, 1))
    assert_convolves(layer, x, y, joins(x, y, offsets).mT)
    is_kept = y.F[:, 0] > 0
    kept = me.MinkowskiPruning()(y, is_kept)
    assert torch.equal(kept.C, y.C[is_kept])
    assert_same_with_gradients(kept.F, y.F[is_kept], x.F)
    coarse = me.MinkowskiAvgPooling(2, 2, dimension=2)(kept)
    assert sites_of(coarse.C) == sites_of(rounded(kept, 2))
    none = me.MinkowskiPruning()(y, torch.zeros_like(is_kept))
    assert me.MinkowskiConvolution(3, 5, 3, 2, dimension=2)(none).shape == (0, 5)
    assert [len(rows) for rows in none.decomposed_features] == [0, 0]


def test_a_layer_expands_its_sites_or_lands_on_given_ones(me):
    x, offsets = scattered(me, 2, rows=9), box((-1, 0, 1), (-1, 0, 1))
    layer = me.MinkowskiConvolution(2, 3, 3, expand_coordinates=True, dimension=2)
    y = layer(x)
    assert joins(y, x, offsets).sum() == 9 * len(x)
    assert_convolves(layer, x, y, joins(y, x, offsets))
    onto = scattered(me, 2, coordinate_manager=x.coordinate_manager)
    layer = me.MinkowskiConvolution(2, 3, 3, dimension=2)
    for given in (onto, onto.coordinate_map_key, onto.C):
        y = layer(x, given)
        assert torch.equal(y.C, onto.C)
        assert_convolves(layer, x, y, joins(y, x, offsets))


def test_a_channelwise_convolution(me, device):
    x, layer = scattered(me, 2), me.MinkowskiChannelwiseConvolution(2, 3, 2, dimension=2)
    y = layer(x)
    table = joins(y, x, box((-1, 0, 1), (-1, 0, 1)))
    expected = torch.einsum("toi,ic,tc->oc", table, x.F, layer.kernel)
    assert_same_with_gradients(y.F, expected, x.F, layer.kernel)


@pytest.mark.parametrize("kind", ["Sum", "Avg", "Max"])
@pytest.mark.parametrize(
    ("size", "stride", "line"), [(3, 2, (-1, 0, 1)), (3, 3, (0, 1, 2)), (2, 3, (0, 1))]
)
def test_pools_over_windows(me, device, kind, size, stride, line):
    x = scattered(me, 2, rows=14)
    y = getattr(me, f"Minkowski{kind}Pooling")(size, stride, dimension=2)(x)
    table = joins(y, x, box(line, line)).sum(0)
    expected = {
        "Sum": table @ x.F,
        "Avg": table @ x.F / table.sum(1, keepdim=True).clamp(min=1),
        "Max": torch.where(table[..., None] > 0, x.F, torch.finfo().min).amax(1),
    }
    assert table.sum(1).all() == (size >= stride)
    assert_same_with_gradients(y.F, expected[kind], x.F)
    if kind == "Sum":
        back = me.MinkowskiPoolingTranspose(size, stride, dimension=2)(y)
        assert_same_with_gradients(back.F, table.T @ y.F, x.F)


def test_layers_over_batch_items(me, device):
    x = scattered(me)
    items, of_row = [x.F[x.C[:, 0] == item] for item in (0, 1)], x.C[:, 0].long()
    for kind, reduce in (("Sum", torch.sum), ("Max", torch.amax), ("Avg", torch.mean)):
        pooled = getattr(me, f"MinkowskiGlobal{kind}Pooling")()(x)
        assert_same_with_gradients(pooled.F, torch.stack([reduce(i, 0) for i in items]), x.F)
    assert pooled.C.tolist() == [[0, 0, 0, 0], [1, 0, 0, 0]]
    shared = pooled.F[of_row]
    for kind, expected in {
        "": shared,
        "Addition": x.F + shared,
        "Multiplication": x.F * shared,
        "Concatenation": torch.cat([x.F, shared], 1),
    }.items():
        y = getattr(me, f"MinkowskiBroadcast{kind}")()(x, pooled)
        assert_same_with_gradients(y.F, expected, x.F)
    norm = me.MinkowskiInstanceNorm(2)
    norm.load_state_dict({"weight": torch.randn(1, 2), "bias": torch.randn(1, 2)})
    spread = torch.stack([item.std(0, correction=0) for item in items])[of_row]
    expected = (x.F - shared) / spread * norm.weight + norm.bias
    assert_same_with_gradients(norm(x).F, expected, x.F, norm.weight)


def test_instance_norm_of_halves_takes_constant_and_large_channels(me):
    features = torch.tensor([[5, -300], [5, 300]], dtype=torch.float16)
    x = me.SparseTensor(features, torch.tensor([[0, 0], [0, 1]], dtype=torch.int32))
    found = me.MinkowskiInstanceNorm(2).half()(x).F
    assert (found.dtype, found.tolist()) == (torch.float16, [[0, -1], [0, 1]])


def test_pointwise_layers_keep_their_parameters_under_the_known_names(me, load):
    x, functional = scattered(me), load("MinkowskiEngine.MinkowskiFunctional")
    model = torch.nn.Sequential(me.MinkowskiLinear(2, 3), me.MinkowskiBatchNorm(3))
    model.append(me.MinkowskiPReLU(init=0.5))
    saved = model.state_dict()
    rows = x.F @ saved["0.linear.weight"].T + saved["0.linear.bias"]
    rows = F.batch_norm(rows, None, None, saved["1.bn.weight"], saved["1.bn.bias"], True)
    expected = F.prelu(rows, saved["2.module.weight"])
    torch.testing.assert_close(functional.softmax(model(x), dim=1).F, expected.softmax(1))
    torch.testing.assert_close(functional.mse_loss(x, x.F + 2), torch.tensor(4.0))
    before = model.eval()(x).F
    model = me.MinkowskiSyncBatchNorm.convert_sync_batchnorm(model)
    assert isinstance(model[1].bn, torch.nn.SyncBatchNorm)
    torch.testing.assert_close(model(x).F, before)


@pytest.mark.parametrize(("name", "sizes"), [("BasicBlock", (3, 3)), ("Bottleneck", (1, 3, 1))])
def test_residual_blocks(me, load, name, sizes):
    kind, x = getattr(load("MinkowskiEngine.modules.resnet_block"), name), scattered(me, 2)
    shortcut = me.MinkowskiConvolution(2, 3 * kind.expansion, 1, stride=2, dimension=2)
    block, y = kind(2, 3, stride=2, downsample=shortcut, dimension=2), x
    for number, size in enumerate(sizes, 1):
        layer, norm = (block.get_submodule(f"{stem}{number}") for stem in ("conv", "norm"))
        assert layer.kernel.shape[:-2] == ((9,) if size == 3 else ())
        y = norm(layer(y if number == 1 else me.MinkowskiReLU()(y)))
    expected = (y.F + shortcut(x).F).relu()
    assert_same_with_gradients(block(x).F, expected, x.F)
    torch.save(block, saved := io.BytesIO())
    for twin in (
        copy.deepcopy(block),
        torch.load(io.BytesIO(saved.getvalue()), weights_only=False),
    ):
        torch.testing.assert_close(twin(x).F, expected)


def test_kernels_are_drawn_by_their_fans(me):
    for shape, mode, fan in [
        ((27, 20, 80), "fan_out", 27 * 80),
        ((27, 20, 80), "fan_in", 27 * 20),
        ((100, 400), "fan_out", 100),
    ]:
        drawn = me.utils.kaiming_normal_(torch.empty(shape), mode=mode, nonlinearity="relu")
        assert drawn.std().item() == pytest.approx((2 / fan) ** 0.5, rel=0.02)


def test_a_tensor_from_inference_mode_can_be_trained_on(me):
    layer = me.MinkowskiConvolution(2, 2, 3, 2, dimension=3)
    model = torch.nn.Sequential(
        layer, me.MinkowskiInstanceNorm(2), me.MinkowskiAvgPooling(2, 2, dimension=3)
    )
    x = scattered(me)
    with torch.inference_mode():
        expected = model(x).F
    found = model(x).F
    found.sum().backward()
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda me, x: me.MinkowskiConvolution(2, 2, 3), ValueError, "dimension"),
        (lambda me, x: me.MinkowskiConvolution(2, 2, dimension=3), ValueError, "kernel size"),
        (lambda me, x: me.MinkowskiConvolution(2, 2, 3, dimension=6), NotImplementedError, "6 dim"),
        (lambda me, x: me.MinkowskiConvolution(4, 2, 3, dimension=3)(x), ValueError, "2 channels"),
        (lambda me, x: me.MinkowskiConvolution(2, 2, 3, dimension=2)(x), ValueError, "dimension 2"),
        (lambda me, x: me.MinkowskiConvolution(2, 2, 1, dimension=3)(x.double()), TypeError, "64"),
        (lambda me, x: me.MinkowskiSumPooling(3, dimension=3)(x.F), TypeError, "SparseTensor"),
        (lambda me, x: me.MinkowskiPoolingTranspose(2, 2, dimension=3)(x), ValueError, "divide"),
        (lambda me, x: me.MinkowskiPruning()(x, x.F[:, 0]), ValueError, "boolean"),
        (
            lambda me, x: me.KernelGenerator(3, region_type=2, dimension=3),
            NotImplementedError,
            "CUS",
        ),
        (lambda me, x: me.MinkowskiUnionFunction.apply(x), NotImplementedError, "UnionFunction"),
        (lambda me, x: me.utils.summary(x), NotImplementedError, "summary"),
    ],
)
def test_mistakes_and_what_is_not_supplied_are_named(me, call, error, words):
    with pytest.raises(error, match=words):
        call(me, scattered(me))
