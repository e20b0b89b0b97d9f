"""pointops and torch_cluster, on a batch whose first item is smaller than a neighbourhood."""

import pytest

torch = pytest.importorskip("torch")
oracles = pytest.importorskip("tests.stand_ins.oracles")
integers = oracles.integers

ENDS, NEW_ENDS = torch.tensor([2, 32]).int(), torch.tensor([1, 5]).int()
BATCH, NEW_BATCH = torch.tensor([0] * 2 + [1] * 30), torch.tensor([0] + [1] * 4)


@pytest.fixture
def xyz():
    return torch.rand(32, 3)


@pytest.fixture
def new_xyz():
    return torch.rand(5, 3)


def three_nearest(xyz, new_xyz, padding):
    few_gaps, few = oracles.nearest(xyz[:2], new_xyz[:1], 2)
    gaps, rows = oracles.nearest(xyz[2:], new_xyz[1:], 3)
    pad = torch.nn.functional.pad
    rows = torch.cat([pad(few, (0, 1), value=padding), rows + 2]).int()
    return rows, torch.cat([pad(few_gaps, (0, 1), value=1e5), gaps])


def test_sampling(load, device, xyz):
    expected, outs = [0] + [2 + row for row in oracles.farthest(xyz[2:], 4)], integers(3, 5)
    arguments = 2, torch.tensor(30), xyz, ENDS, NEW_ENDS, torch.ones(32)
    load("pointops_cuda").furthestsampling_cuda(*arguments, outs[0])
    load("pointops._C").farthest_point_sampling_cuda(*arguments, outs[1])
    outs[2] = load("pointops").farthest_point_sampling(xyz, ENDS, NEW_ENDS)
    assert outs.tolist() == [expected] * 3
    assert load("torch_cluster").fps(xyz, BATCH, 0.11, random_start=False).tolist() == expected
    first, *rest = load("torch_cluster").fps(xyz, ratio=0.25).tolist()
    assert [first, *rest] == oracles.farthest(xyz, 8, first)


@pytest.mark.parametrize("dtype", [torch.int64, torch.bfloat16])
def test_the_ratio_of_samples_is_not_rounded_to_a_coarser_dtype(load, dtype):
    points = torch.cartesian_prod(torch.arange(7), torch.arange(43)).to(dtype)
    assert len(load("torch_cluster").fps(points, ratio=0.5)) == 151


def test_each_spelling_pads_neighbours_in_its_own_way(load, device, xyz, new_xyz):
    found = load("pointops").knn_query(3, xyz, ENDS, new_xyz, NEW_ENDS)
    torch.testing.assert_close(found, three_nearest(xyz, new_xyz, -1))
    found = load("pointops2.pointops").knnquery(3, xyz, new_xyz, ENDS, NEW_ENDS)
    torch.testing.assert_close(found, three_nearest(xyz, new_xyz, 0))
    kernels = {-1: load("pointops._C").knn_query_cuda, 0: load("pointops_cuda").knnquery_cuda}
    for padding, kernel in kernels.items():
        kernel(5, 3, xyz, new_xyz, ENDS, NEW_ENDS, idx := integers(5, 3), out := torch.empty(5, 3))
        torch.testing.assert_close((idx, out.sqrt()), three_nearest(xyz, new_xyz, padding))


def test_balls_are_nearest_first_or_in_a_given_order(load, device, xyz, new_xyz):
    rows, gaps = load("pointops").ball_query(4, 0.5, 0.1, xyz, ENDS, new_xyz, NEW_ENDS)
    order, shuffled = torch.cat([torch.arange(2), torch.randperm(30) + 2]).int(), integers(5, 4)
    load("pointops._C").random_ball_query_cuda(
        5, 4, 0.1, 0.5, order, xyz, new_xyz, ENDS, NEW_ENDS, shuffled, torch.empty(5, 4)
    )
    everything = oracles.distances(new_xyz, xyz).float()
    for query, centre in enumerate(new_xyz):
        hits = [
            row for row in oracles.hits(xyz, centre, 0.5, 0.1) if BATCH[row] == NEW_BATCH[query]
        ]
        hits.sort(key=everything[query].__getitem__)
        spread = [hits[k * len(hits) // 4] for k in range(4)] if len(hits) > 4 else hits
        assert rows[query].tolist() == (spread + [-1] * 4)[:4]
        assert shuffled[query].tolist() == ([r for r in order.tolist() if r in hits] + [-1] * 4)[:4]
    torch.testing.assert_close(gaps, everything.gather(1, rows.relu().long()).where(rows >= 0, 1e5))


def test_grouping_and_interpolation(load, device, xyz, new_xyz):
    module, features = load("pointops"), torch.randn(32, 2, requires_grad=True)
    rows, gaps = three_nearest(xyz, new_xyz, -1)
    expected = torch.cat([xyz[rows] - new_xyz[:, None], features[rows]], 2) * (rows >= 0)[..., None]
    found, _ = module.knn_query_and_group(features, xyz, ENDS, new_xyz, NEW_ENDS, None, 3, True)
    oracles.assert_same_with_gradient(found, expected, features)
    for group in (module.knn_query_and_group, module.ball_query_and_group):
        found, _ = group(features, xyz, new_xyz=new_xyz, idx=rows, with_xyz=True)
        torch.testing.assert_close(found, expected)
        with pytest.raises(TypeError, match="pass offset"):
            group(features, xyz, nsample=3)
    weights = torch.nn.functional.normalize(1 / gaps, 1)
    found = module.interpolation(xyz, new_xyz, features, ENDS, NEW_ENDS)
    oracles.assert_same_with_gradient(found, (features[rows] * weights[..., None]).sum(1), features)


def test_compiled_gradients(load, device):
    module, idx = load("pointops_cuda"), torch.randint(5, (5, 3)).int()
    shapes = (5, 4), (5, 4), (5, 3, 4), (5, 3, 2)
    x, y, position, weight = (torch.randn(shape, requires_grad=True) for shape in shapes)
    module.subtraction_forward_cuda(5, 3, 4, x, y, idx, out := torch.empty(5, 3, 4))
    torch.testing.assert_close(out, expected := x[:, None] - y[idx])
    oracles.assert_backward(
        lambda *tensors: module.subtraction_backward_cuda(5, 3, 4, idx, *tensors), expected, x, y
    )
    oracles.assert_backward(
        lambda up, total: module.grouping_backward_cuda(5, 3, 4, up, idx, total), x[idx], x
    )
    inputs = x, position, weight
    module.aggregation_forward_cuda(5, 3, 4, 2, *inputs, idx, out := torch.empty(5, 4))
    torch.testing.assert_close(out, expected := ((x[idx] + position) * weight.tile(2)).sum(1))
    oracles.assert_backward(
        lambda *tensors: module.aggregation_backward_cuda(5, 3, 4, 2, *inputs, idx, *tensors),
        expected,
        *inputs,
    )


def test_attention_along_pairs(load):
    module, (query, key), scale = load("pointops"), torch.randn(2, 4, 2, 3), torch.rand(3)
    targets, sources = torch.randint(4, (2, 9))
    scores = module.attention_relation_step(query, key, scale, targets, sources)
    torch.testing.assert_close(scores, (query[targets] * key[sources] * scale).sum(2))
    expected = torch.zeros(4, 2, 3).index_add(0, targets, scores[..., None] * key[sources])
    torch.testing.assert_close(
        module.attention_fusion_step(scores, key, targets, sources), expected
    )


def test_torch_clusters_pairs(load, device, xyz, new_xyz):
    module, (rows, _) = load("torch_cluster"), three_nearest(xyz, new_xyz, -1)
    expected = [
        [query, row] for query, each in enumerate(rows.tolist()) for row in each if row >= 0
    ]
    assert module.knn(xyz, new_xyz, 3, BATCH, NEW_BATCH).T.tolist() == expected
    assert module.nearest(new_xyz, xyz, NEW_BATCH, BATCH).tolist() == rows[:, 0].tolist()
    _, rows = oracles.nearest(xyz, xyz, 3)
    assert module.knn_graph(xyz, 2)[0].tolist() == rows[:, 1:].flatten().tolist()
    balls = [[row for row in oracles.hits(xyz, xyz[k], 0.4) if row != k][:3] for k in range(32)]
    expected = [[row, query] for query, ball in enumerate(balls) for row in ball]
    assert module.radius_graph(xyz, 0.4, max_num_neighbors=3).T.tolist() == expected
    assert module.radius(xyz[:0], xyz, 1).shape == (2, 0)
    with pytest.raises(ValueError, match="batch must be sorted"):
        module.knn_graph(xyz, 2, BATCH.flip(0))


def test_a_grid_counts_along_its_first_axis(load):
    points = torch.tensor([[0.0, 0], [11, 9], [2, 8], [7, 2]])
    assert load("torch_cluster").grid_cluster(points, torch.tensor([5.0, 5])).tolist() == [
        0,
        5,
        3,
        1,
    ]
