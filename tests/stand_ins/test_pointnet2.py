"""The PointNet++ extensions, called as their wrappers call them."""

import itertools

import pytest

torch = pytest.importorskip("torch")
oracles = pytest.importorskip("tests.stand_ins.oracles")
integers = oracles.integers


@pytest.fixture
def xyz():
    return torch.rand(2, 20, 3)


@pytest.fixture
def centres():
    """The last of each item is far from everything."""
    return torch.cat([torch.rand(2, 4, 3), torch.full((2, 1, 3), 9.0)], 1)


def grouped(features, indices):
    return torch.stack([item[:, rows] for item, rows in zip(features, indices, strict=True)])


@pytest.mark.parametrize("count", [6, 19, 23])
def test_sampling_starts_at_the_first_and_repeats_it_if_points_run_out(load, device, xyz, count):
    out, xyz[1, 15:] = integers(2, count), xyz[1, 3:8]
    load("pointnet2_cuda").furthest_point_sampling_wrapper(
        2, 20, count, xyz, torch.ones(2, 20), out
    )
    assert out.tolist() == [oracles.farthest(item, count) for item in xyz]


def test_pointnet2_ops_does_not_sample_the_origin(load, device, xyz):
    xyz += 2
    xyz[:, [0, 7]] = torch.tensor([[0.0], [-0.01]])
    xyz[1, 0] = 2
    found = load("pointnet2_ops.pointnet2_utils").furthest_point_sample(xyz, 19)
    assert found.dtype == torch.int32
    assert found.tolist() == [oracles.farthest(x, 19, 0, x.norm(dim=1) > 0.1) for x in xyz]


def test_balls(load, device, xyz, centres):
    def expected(inner):
        return [oracles.balls(*item, 0.5, 6, inner) for item in zip(xyz, centres, strict=True)]

    centres[0, 0], outs = xyz[0, 9], integers(3, 2, 5, 6)
    load("pointnet2_batch_cuda").ball_query_wrapper(2, 20, 5, 0.5, 6, centres, xyz, outs[0])
    load("pointops_cuda").ballquery_cuda(2, 20, 5, 0.5, 6, centres, xyz, outs[1])
    outs[2] = load("pointnet2._ext").ball_query(centres, xyz, 0.5, 6)
    assert outs.tolist() == [expected(0)] * 3
    load("ball_query_ext").ball_query_wrapper(2, 20, 5, 0.3, 0.5, 6, centres, xyz, outs[0])
    radii = {"min_radius": 0.3, "max_radius": 0.5}
    load("mmcv._ext").ball_query_forward(centres, xyz, outs[1], b=2, n=20, m=5, nsample=6, **radii)
    outs[2] = load("mmcv.ops").ball_query(0.3, 0.5, 6, xyz, centres)
    assert outs.tolist() == [expected(0.3)] * 3


def test_neighbours(load, device, xyz, centres):
    gaps, rows = map(torch.stack, zip(*map(oracles.nearest, xyz, centres, [3, 3]), strict=True))
    squares, indices = torch.empty(2, 5, 3), integers(2, 5, 3)
    load("pointnet2_cuda").three_nn_wrapper(2, 5, 20, centres, xyz, squares, indices)
    torch.testing.assert_close((squares, indices), (gaps**2, rows.int()))
    found = load("pointnet2_ops.pointnet2_utils").three_nn(centres, xyz)
    torch.testing.assert_close(found, (gaps, rows.int()))
    torch.testing.assert_close(load("mmcv.ops").knn(3, xyz, centres), rows.int().mT)
    torch.testing.assert_close(load("knn_cuda").KNN(3, True)(xyz, centres), (gaps, rows))
    torch.testing.assert_close(load("knn_cuda").KNN(3)(xyz.mT, centres.mT), (gaps.mT, rows.mT))
    load("knn_ext").knn_wrapper(2, 2, 5, 3, xyz[:, :2], centres, indices, squares)
    assert (indices[..., 2].unique().item(), squares[..., 2].unique().item()) == (0, 1e10)


def test_what_is_not_finite_neither_finds_nor_is_found(load, device):
    points = torch.tensor([[[torch.nan, 0, 0], [0, torch.inf, 0], [0, 0, 0]]])
    module = load("pointnet2._ext")
    assert module.ball_query(points, points, 1, 2).tolist() == [[[0, 0], [0, 0], [2, 2]]]
    squares, indices = module.three_nn(points, points)
    assert squares.isfinite().nonzero().tolist() == indices.nonzero().tolist() == [[0, 2, 0]]
    assert load("chamfer").forward(points, points)[0][0, 0].isnan()


@pytest.mark.parametrize("shape", [(2, 5), (2, 5, 4)])
def test_grouping(load, device, shape):
    features, indices = torch.randn(2, 3, 7, requires_grad=True), torch.randint(7, shape).int()
    expected, module = grouped(features, indices), load("pointnet2_batch_cuda")
    found = load("pointnet2_ops.pointnet2_utils").grouping_operation(features, indices)
    oracles.assert_same_with_gradient(found, expected, features)
    module.group_points_wrapper(2, 3, 7, 5, 4, features, indices, out := torch.empty(found.shape))
    assert torch.equal(out, expected)
    oracles.assert_backward(
        lambda up, total: module.gather_points_grad_wrapper(2, 3, 7, 5, up, indices, total),
        expected,
        features,
    )
    with pytest.raises(IndexError, match="an item has 7 points"):
        load("pointnet2._ext").group_points(features, indices + 7)


def test_interpolation(load, device):
    features, indices = torch.randn(2, 4, 7, requires_grad=True), torch.randint(7, (2, 5, 3)).int()
    weights, module, out = torch.rand(2, 5, 3), load("mmcv._ext"), torch.empty(2, 4, 5)
    expected = (grouped(features, indices) * weights[:, None]).sum(3)
    module.three_interpolate_forward(features, indices, weights, out, b=2, c=4, m=7, n=5)
    torch.testing.assert_close(out, expected)
    oracles.assert_backward(
        lambda up, total: module.three_interpolate_backward(up, indices, weights, total, b=2),
        expected,
        features,
    )


def test_the_modules_keep_their_checkpoints_keys(load, xyz):
    modules, features = load("pointnet2_ops.pointnet2_modules"), torch.randn(2, 2, 20)
    down, up = modules.PointnetSAModule([2, 4], 5, 0.5, 3), modules.PointnetFPModule([6, 1], False)
    assert [name for name, _ in down.named_parameters()][::2] == [
        "mlps.0.0.weight",
        "mlps.0.1.bias",
    ]
    centres, pooled = down.eval()(xyz, features)
    assert centres.tolist() == [item[oracles.farthest(item, 5)].tolist() for item in xyz]
    rows = torch.tensor([oracles.balls(*item, 0.5, 3) for item in zip(xyz, centres, strict=True)])
    inputs = torch.cat([grouped(xyz.mT, rows) - centres.mT[..., None], grouped(features, rows)], 1)
    torch.testing.assert_close(pooled, down.mlps[0](inputs).amax(3))
    gaps, rows = map(torch.stack, zip(*map(oracles.nearest, centres, xyz, [3, 3]), strict=True))
    weights = torch.nn.functional.normalize(1 / (gaps + 1e-8), 1, 2)
    inputs = torch.cat([(grouped(pooled, rows) * weights[:, None]).sum(3), features], 1)
    torch.testing.assert_close(
        up(xyz, centres, features, pooled), up.mlp(inputs[..., None])[..., 0]
    )


def test_stacked_items(load, device, xyz, centres):
    module, points, queries = load("pointnet2_stack_cuda"), xyz.flatten(0, 1), centres.flatten(0, 1)
    counts, query_counts = torch.tensor([12, 28]).int(), torch.tensor([5, 5]).int()
    items, picks, idx = points.split([12, 28]), integers(7), integers(10, 4)
    module.stack_farthest_point_sampling_wrapper(points, points[:, 0], counts, picks, counts // 5)
    assert picks.tolist() == oracles.farthest(items[0], 2) + [
        12 + row for row in oracles.farthest(items[1], 5)
    ]

    module.ball_query_wrapper(2, 10, 0.9, 4, queries, query_counts, points, counts, idx)
    expected = torch.tensor(
        [oracles.balls(*item, 0.9, 4) for item in zip(items, centres, strict=True)]
    )
    expected[:, 4, 0] = -1
    assert idx.tolist() == expected.flatten(0, 1).tolist()

    features, out, idx = torch.randn(40, 2, requires_grad=True), torch.empty(10, 2, 4), idx.relu()
    module.group_points_wrapper(2, 10, 2, 4, features, counts, idx, query_counts, out)
    expected = features[idx + torch.tensor([0] * 5 + [12] * 5)[:, None]].mT
    assert torch.equal(out, expected)
    oracles.assert_backward(
        lambda up, total: module.group_points_grad_wrapper(2, up, idx, query_counts, counts, total),
        expected,
        features,
    )

    squares, idx, out = torch.empty(10, 3), integers(10, 3), torch.empty(10, 2)
    module.three_nn_wrapper(queries, query_counts, points, counts, squares, idx)
    gaps, rows = oracles.nearest(items[1], centres[1], 3)
    torch.testing.assert_close((squares[5:], idx[5:]), (gaps**2, rows.int() + 12))
    weights = torch.rand(10, 3)
    module.three_interpolate_wrapper(features, idx, weights, out)
    torch.testing.assert_close(out, expected := (features[idx] * weights[..., None]).sum(1))
    oracles.assert_backward(
        lambda up, total: module.three_interpolate_grad_wrapper(up, idx, weights, total),
        expected,
        features,
    )


def test_a_voxel_query_walks_its_window_in_order(load):
    grid, xyz = torch.randperm(24).view(2, 2, 2, 3).int() - 4, torch.rand(20, 3)
    coords, centres = torch.tensor([[1, 0, 0, 0], [0, 1, 1, 1], [0, 9, 0, 0]]).int(), xyz[:3]
    load("pointnet2_stack_cuda").voxel_query_wrapper(
        3, 2, 2, 3, 3, 0.9, 1, 1, 1, centres, xyz, coords, grid, idx := integers(3, 3)
    )
    for (item, *cell), centre, found in zip(coords.tolist(), centres, idx.tolist(), strict=True):
        window = grid[item][tuple(slice(max(each - 1, 0), each + 2) for each in cell)].flatten()
        near = [int(row) for row in window if row >= 0 and (xyz[row] - centre).norm() <= 0.9]
        assert found == (near + near[:1] * 3 or [-1, 0, 0])[:3]


@pytest.mark.parametrize("rank", [2, 3])
def test_chamfer(load, device, rank):
    a, b = (torch.rand(2, size, rank, requires_grad=True) for size in (5, 8))
    squares = (a[:, :, None] - b[:, None]).square().sum(3)
    (forth, forth_rows), (back, back_rows) = squares.min(2), squares.min(1)
    expected = [forth, back, forth_rows.int(), back_rows.int()]
    upstream = [torch.randn(2, 5), torch.randn(2, 8)]
    gradients = list(torch.autograd.grad([forth, back], [a, b], upstream))
    returning = load("chamfer")
    torch.testing.assert_close(returning.forward(a, b), expected)
    torch.testing.assert_close(returning.backward(a, b, *expected[2:], *upstream), gradients)
    for module in (returning, load(f"chamfer_{rank}D")):
        outs = [torch.zeros_like(each) for each in itertools.chain(expected, gradients)]
        module.forward(a, b, *outs[:4])
        module.backward(a, b, *outs[4:], *upstream, *outs[2:4])
        torch.testing.assert_close(outs, expected + gradients)
