"""`xsparse.torch.spatial` beside plain PyTorch: values, gradients, halves and the compiler."""

import numpy as np
import pytest

import xsparse as xs
from conformance.devices import sampling
from conformance.geometry import crowded_boxes, iou_of

torch = pytest.importorskip("torch")
spatial = pytest.importorskip("xsparse.torch.spatial")
assert_close = torch.testing.assert_close

# PyTorch warns of its own deprecated parts, which its compiler imports.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

BATCH = {"offsets": [0, 7, 7, 9], "query_offsets": torch.tensor([0, 3, 4, 6], dtype=torch.int32)}


def normal(*shape, dtype=torch.float32):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, generator=generator).to(dtype).requires_grad_()


def boxes(count, dtype=torch.float32):
    return torch.from_numpy(crowded_boxes(np.random.default_rng(0), count, "f8", 3)).to(dtype)


def between(queries, points):
    return (queries[:, None] - points).norm(dim=2)


@pytest.mark.extra
def test_searches_are_those_of_a_whole_matrix(device):
    points, queries = normal(300, 3), normal(40, 3)
    whole = between(queries, points)
    assert_close(spatial.knn(points, queries, k=5), tuple(whole.topk(5, largest=False)))
    near = spatial.radius(points, queries, r=0.7)
    assert near.layout == torch.sparse_csr
    assert_close(near.to_dense(), whole.where(whole < 0.7, 0))
    firsts = torch.arange(300).where(whole < 0.7, 300).sort().values[:, :6]
    assert_close(
        spatial.ball_query(points, queries, r=0.7, limit=6), firsts.where(firsts < 300, -1)
    )


@pytest.mark.extra
def test_sampling_and_boxes_are_those_of_arrays(device):
    points, given, scores, offsets = normal(90, 3), boxes(30), normal(30), [0, 10, 30]
    cloud, own, ranks = (each.detach().numpy() for each in (points, given, scores))
    for name, tensors, arrays, options in [
        ("farthest_points", (points, 4), (cloud, 4), {"start": 2}),
        ("farthest_points", (points[:30], [3, 5]), (cloud[:30], [3, 5]), {"offsets": offsets}),
        ("nms", (given, scores, 0.1), (own, ranks, 0.1), {"offsets": offsets}),
        ("points_in_boxes", (points, given), (cloud, own), {}),
    ]:
        expected = xs.to_numpy(getattr(xs.spatial, name)(*arrays, **options))
        assert_close(getattr(spatial, name)(*tensors, **options), torch.tensor(expected))
    for mode in "3d", "bev":
        expected = torch.tensor(iou_of(own, own, mode == "3d"), dtype=torch.float32)
        assert_close(spatial.box_iou(given.requires_grad_(), given, mode=mode), expected)


@pytest.mark.extra
def test_features_are_those_of_indexing(device):
    features, points, queries = normal(30, 2, 4), normal(30, 3), normal(9, 3)
    distances, indices = between(queries, points).topk(3, largest=False)
    assert_close(spatial.group(features, indices.int()), features[indices])
    weights = (1 / distances) / (1 / distances).sum(1, keepdim=True)
    expected = (features[indices] * weights[..., None, None]).sum(1)
    assert_close(spatial.weighted_sum(features, indices, weights), expected)
    assert_close(spatial.interpolate(features, points, queries), expected)


@pytest.mark.extra
def test_a_missing_neighbour_gives_zeros_whatever_the_first_row_holds(device):
    features, indices = torch.tensor([[torch.nan], [2.0]]), torch.tensor([[1, -1]])
    assert spatial.group(features, indices).tolist() == [[[2], [0]]]
    assert spatial.weighted_sum(features, indices, torch.ones(1, 2)).tolist() == [[2]]
    assert spatial.group(features[:0], indices[:, 1]).tolist() == [[0]]
    points, queries = normal(9, 3), normal(6, 3)
    carried = spatial.interpolate(torch.ones(9), points, queries, **BATCH)
    assert_close(carried, torch.tensor([1.0, 1, 1, 0, 1, 1]))
    assert spatial.interpolate(torch.ones(0), points[:0], queries).tolist() == [0] * 6


@pytest.mark.extra
def test_chamfer_distance_of_each_item(device):
    def expected(a, b):
        squares = between(a, b) ** 2
        return squares.amin(0).mean() + squares.amin(1).mean()

    a, b = normal(50, 3), normal(31, 3)
    assert_close(spatial.chamfer_distance(a, b), expected(a, b))
    found = spatial.chamfer_distance(a, b, offsets=[0, 20, 20, 49, 50], b_offsets=[0, 5, 5, 31, 31])
    each = expected(a[:20], b[:5]), 0, expected(a[20:49], b[5:]), torch.inf
    assert_close(found, torch.stack([torch.as_tensor(value) for value in each]))


DIFFERENTIABLE = {
    "knn": lambda p, q, f: spatial.knn(p, q, k=3, **BATCH)[0].nan_to_num(posinf=0),
    "knn of the points": lambda p, q, f: spatial.knn(p, k=3)[0],
    "radius": lambda p, q, f: spatial.radius(p, q, r=2, **BATCH).values(),
    "radius made dense": lambda p, q, f: spatial.radius(p, r=2, limit=3).to_dense(),
    "group": lambda p, q, f: spatial.group(f, spatial.ball_query(p, q, r=2, limit=4)),
    "interpolate": lambda p, q, f: spatial.interpolate(f, p, q, **BATCH),
    "chamfer_distance": lambda p, q, f: spatial.chamfer_distance(p, q),
}


@pytest.mark.parametrize("name", DIFFERENTIABLE)
@pytest.mark.extra
def test_gradients_are_the_numerical_ones(device, name):
    if not device.has_float64:
        pytest.skip("finite differences need float64")
    inputs = [normal(*shape, dtype=torch.float64) for shape in [(9, 3), (6, 3), (9, 2)]]
    assert torch.autograd.gradcheck(DIFFERENTIABLE[name], inputs, fast_mode=True)
    if not name.startswith("radius"):
        assert torch.autograd.gradgradcheck(DIFFERENTIABLE[name], inputs, fast_mode=True)


@pytest.mark.parametrize("mode", ["3d", "bev"])
@sampling("turn", [0, 1], 1)
def test_the_gradient_of_an_overlap_is_the_numerical_one(mode, turn):
    scale, shift = (
        torch.tensor([1, 1, 0.3, 0.3, 0.3, 0.3, turn]),
        torch.tensor([0, 0, 0, 3, 2, 2, 0]),
    )
    a, b = (normal(count, 7, dtype=torch.float64) * scale + shift for count in (4, 5))
    assert spatial.box_iou(a, b, mode=mode).count_nonzero() > 10
    assert torch.autograd.gradcheck(lambda *given: spatial.box_iou(*given, mode=mode), (a, b))


@pytest.mark.extra
def test_equal_points_and_boxes_have_finite_gradients(device):
    points, given = torch.ones(5, 3, requires_grad=True), boxes(30).requires_grad_()
    loss = spatial.chamfer_distance(points, points) + spatial.radius(points, r=1).values().sum()
    loss = loss + spatial.interpolate(torch.arange(5.0), points, points).sum()
    (loss + spatial.box_iou(given, given).sum()).backward()
    assert not points.grad.any()
    assert given.grad.isfinite().all()


def test_queries_that_find_no_points_have_gradients_of_zero():
    queries = normal(2, 3)
    spatial.interpolate(normal(0, 4), normal(0, 3), queries).sum().backward()
    assert_close(queries.grad, torch.zeros(2, 3))


def test_a_tangent_is_refused_and_not_dropped():
    given = boxes(3)
    for function in lambda x: spatial.box_iou(x, given), lambda x: spatial.knn(x, k=2)[0]:
        with pytest.raises(NotImplementedError, match="jvp"):
            torch.func.jvp(function, (given,), (given,))


def test_large_integers_are_told_apart():
    line = 2**25 + torch.tensor([[0], [1], [3]])
    distances, indices = spatial.knn(line, k=2)
    assert_close(distances, torch.tensor([[0, 1], [0, 1], [0, 2.0]]))
    assert indices.tolist() == [[0, 1], [1, 0], [2, 1]]
    assert_close(spatial.radius(line, r=2).values(), torch.tensor([0, 1, 1, 0, 0.0]))
    cubes = torch.tensor([[0, 0, 0, 2, 2, 2, 0]] * 2)
    assert_close(spatial.box_iou(cubes, cubes), torch.ones(2, 2))
    assert spatial.nms(cubes, line[:2, 0], 0.5).tolist() == [1]


def test_a_missing_neighbour_adds_nothing_whatever_its_weight():
    distances, indices = spatial.knn(torch.tensor([[2.0]]), torch.tensor([[0.0]]), k=2)
    assert spatial.weighted_sum(torch.tensor([3.0]), indices, distances).tolist() == [6]


def test_offsets_and_indices_of_any_integer_dtype():
    line, offsets = torch.tensor([[0.0], [3.0]]), torch.tensor([0, 1, 2], dtype=torch.int16)
    found = spatial.chamfer_distance(line, line * 2, offsets=offsets, b_offsets=offsets)
    assert found.tolist() == [0, 18]
    assert spatial.group(line, torch.tensor([1], dtype=torch.uint32)).tolist() == [[3]]


def test_the_gradient_of_a_radius_is_never_dense():
    points = torch.arange(200_000.0)[:, None].requires_grad_()
    spatial.radius(points, r=1.5).values().sum().backward()
    assert points.grad[:, 0].tolist() == [-2, *[0] * 199_998, 2]


def network(points, features, given):
    """A set abstraction, a feature propagation and a detector's losses."""
    centres = spatial.group(points, spatial.farthest_points(points, 6))
    pooled = spatial.group(features, spatial.ball_query(points, centres, r=1.5, limit=4)).sum(1)
    carried = spatial.interpolate(pooled, centres / 2, points)
    kept = spatial.group(given, spatial.nms(given, given[:, 0], 0.3))
    held = spatial.points_in_boxes(points, given)
    chamfer = spatial.chamfer_distance(
        points, centres, offsets=[0, points.shape[0]], b_offsets=[0, 6]
    )
    return carried, chamfer, spatial.box_iou(kept, given).sum(0), held


def step(function, count, dtype=torch.float32, rounding=torch.float32):
    inputs = normal(count, 3), normal(count, 2), boxes(count // 4).requires_grad_()
    inputs = [each.to(rounding).to(dtype) for each in inputs]
    outputs = function(*inputs)
    loss = sum(output.float().sum() for output in outputs[:3])
    return *outputs, *torch.autograd.grad(loss, inputs)


@pytest.mark.exhaustive
def test_one_compiled_graph_serves_clouds_of_any_size(device):
    torch.compiler.reset()
    compiled = torch.compile(network, backend="aot_eager", fullgraph=True, dynamic=True)
    for count in 40, 57:
        assert_close(step(compiled, count), step(network, count))
    with pytest.raises(ValueError, match=r"points\[0\] is not finite"):
        compiled(normal(40, 3) * torch.nan, normal(40, 2), boxes(10).requires_grad_())


@pytest.mark.exhaustive
def test_a_compiled_function_may_ask_for_a_radius():
    torch.compiler.reset()
    points, total = normal(40, 3), lambda p: spatial.radius(2 * p, r=1).values().sum()
    assert_close(torch.compile(total, backend="aot_eager")(points.detach()), total(points))


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
@pytest.mark.extra
def test_halves_are_computed_in_float32(device, half):
    points = (normal(200, 3) * 300).to(half)  # Their squares are beyond float16.
    distances, indices = spatial.knn(points.float(), k=4)
    assert_close(spatial.knn(points, k=4), (distances.to(half), indices), rtol=0, atol=0)
    for found, expected in zip(
        step(network, 40, half, half), step(network, 40, rounding=half), strict=True
    ):
        assert found.dtype in (half, torch.int64)
        assert (found - expected).abs().max() <= 0.03 * expected.abs().max()


@pytest.mark.extra
def test_autocast_and_a_second_run_change_no_bit(device):
    with torch.autocast("cpu"):
        found = step(network, 40)
    assert_close(found, step(network, 40), rtol=0, atol=0)


def test_operators_keep_to_their_declarations():
    points, given, ops = normal(20, 3), boxes(8), torch.ops.xsparse
    offsets, fixed = torch.tensor([0, 8, 20]), points.detach()
    for operator, arguments in [
        (ops.knn, (points, normal(5, 3), 3, None, None, "")),
        (ops.knn, (fixed.long(), None, 3, None, None, "")),
        (ops.radius, (points, None, 1.0, None, offsets, None, "")),
        (ops.ball_query, (fixed, None, 1.0, 3, offsets, None, "")),
        (ops.farthest_points, (fixed, 3, None, torch.tensor(1), offsets, "")),
        (ops.farthest_points, (fixed, 0, torch.tensor([2, 5]), torch.tensor(1), offsets, "")),
        (ops.nms, (given, given[:, 0], 0.2, None, "")),
        (ops.neighbour_rows, (torch.tensor([[1, -1]]), 3)),
    ]:
        torch.library.opcheck(operator, arguments, test_utils=("test_schema", "test_faketensor"))


def test_kernels_run_on_the_device_that_was_asked_for(xpu):
    points = normal(30, 3)
    with xs.profile() as calls:
        spatial.interpolate(normal(30, 2), points, points + 1, device=xpu).sum().backward()
    assert {str(call.device) for call in calls if call.steps} == {str(xpu)}


@pytest.mark.extra
def test_bad_input_is_named(device):
    points, indices = torch.zeros(4, 3), torch.tensor([[0, 4]])
    short = {"offsets": [0, 3], "b_offsets": [0, 4]}
    for error, message, call in [
        (IndexError, "holds 4, but there are 4 rows", lambda: spatial.group(points, indices)),
        (IndexError, "holds -2", lambda: spatial.weighted_sum(points, indices - 2, indices * 1.0)),
        (TypeError, "indices must hold integers", lambda: spatial.group(points, indices * 1.0)),
        (ValueError, "both have shape", lambda: spatial.weighted_sum(points, indices // 2, points)),
        (ValueError, "a row for each", lambda: spatial.interpolate(points[1:], points, points)),
        (ValueError, "both offsets", lambda: spatial.chamfer_distance(points, points, offsets=[0])),
        (ValueError, "join a batch's items", lambda: spatial.knn(points[None], k=1)),
        (ValueError, "must not decrease", lambda: spatial.knn(points, k=1, offsets=[0, 3, 2, 4])),
        (ValueError, "queries is on meta", lambda: spatial.knn(points, points.to("meta"), k=1)),
        (TypeError, "points must be a dense tensor", lambda: spatial.knn(points.numpy(), k=1)),
        (TypeError, "got torch.sparse_coo", lambda: spatial.knn(points.to_sparse(), k=1)),
        (
            ValueError,
            "^offsets must end",
            lambda: spatial.chamfer_distance(points, points, **short),
        ),
        (TypeError, "count must hold integers", lambda: spatial.farthest_points(points, 0.5)),
        (MemoryError, "bytes", lambda: spatial.knn(points, k=2**50)),
        (MemoryError, "bytes", lambda: spatial.ball_query(points, r=1, limit=2**50)),
    ]:
        with pytest.raises(error, match=message):
            call()
