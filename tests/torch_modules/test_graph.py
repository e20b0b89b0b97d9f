"""`xsparse.torch.graph`, against a loop over the nodes in plain PyTorch."""

import copy
import pickle
import tracemalloc

import pytest

import xsparse as xs
from xsparse.ops.aggregation import MAX_RUN

torch = pytest.importorskip("torch")
graph = pytest.importorskip("xsparse.torch.graph")
opcheck = pytest.importorskip("tests.torch_modules.opcheck")

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # PyTorch's own.
assert_close = torch.testing.assert_close
REDUCTIONS = ["sum", "mean", "max", "min", "prod"]
SOURCES, TARGETS = 7, 5


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def random_edges(count):
    """Unsorted and with repeats. The first target and the last source have none."""
    return torch.stack([torch.randint(SOURCES - 1, (count,)), torch.randint(1, TARGETS, (count,))])


def floats(*shape, dtype=torch.float64):
    return torch.randn(shape).to(dtype).requires_grad_()


def one_by_one(values, index, size, reduce):
    def of(rows):
        if reduce in ("max", "min") and len(rows):
            return getattr(rows, reduce)(0).values  # The first of equals takes the gradient.
        return rows.prod(0) if reduce == "prod" else rows.sum(0) / divisor(rows)

    def divisor(rows):
        return max(len(rows), 1) if reduce == "mean" else 1

    return torch.stack([of(values[index == group]) for group in range(size)])


def messages(x, weights, sources):
    if weights is None:
        return x[sources]
    return x[sources] * weights.reshape(*weights.shape, *[1] * (x.ndim - weights.ndim))


def softmax_one_by_one(scores, index):
    shares = scores.clone()
    for group in index.unique():
        shares[index == group] = scores[index == group].softmax(0)
    return shares


def assert_same_with_gradients(found, expected, *inputs):
    assert_close(found, expected)
    inputs, upstream = [x for x in inputs if x is not None], torch.randn_like(expected)
    assert_close(*(torch.autograd.grad(y, inputs, upstream) for y in (found, expected)))


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_scatter(device, reduce):
    for count, shape in [(30, ()), (30, (3, 4)), (30, (0,)), (0, (2,))]:
        values, index = floats(count, *shape), random_edges(count)[1]
        edges = graph.Edges(torch.stack([index * 0, index]), (1, TARGETS))
        for found in (
            graph.scatter(values, index, TARGETS, reduce=reduce),
            edges.scatter(values, reduce=reduce),
        ):
            assert_same_with_gradients(found, one_by_one(values, index, TARGETS, reduce), values)


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_aggregate(device, reduce):
    layouts = [((), None), ((3,), ()), ((2, 9), (2,)), ((2, 3), (2, 1)), ((4,), (4,)), ((0,), ())]
    for count in (25, 0):
        index = random_edges(count)
        edges = graph.Edges(index.int(), (SOURCES, TARGETS))
        for shape, heads in layouts:
            x, weights = floats(SOURCES, *shape), None if heads is None else floats(count, *heads)
            expected = one_by_one(messages(x, weights, index[0]), index[1], TARGETS, reduce)
            found = edges.aggregate(x, weights, reduce=reduce)
            assert_same_with_gradients(found, expected, x, weights)


@pytest.mark.parametrize("count", [25, 0])
def test_dots_softmax_and_gathers(device, count):
    sources, targets = index = random_edges(count)
    edges = graph.Edges(index, (SOURCES, TARGETS))
    for shape in [(5,), (2, 9), (2, 3, 1), (2, 0)]:
        a, b, scores = floats(SOURCES, *shape), floats(TARGETS, *shape), floats(count, *shape[1:])
        assert_same_with_gradients(edges.dots(a, b), (a[sources] * b[targets]).sum(-1), a, b)
        assert_same_with_gradients(edges.from_sources(a), a[sources], a)
        assert_same_with_gradients(edges.from_targets(b), b[targets], b)
        assert_same_with_gradients(graph.gather(a, sources), a[sources], a)
        for found in (edges.softmax(scores), graph.scatter_softmax(scores, targets, TARGETS)):
            assert_same_with_gradients(found, softmax_one_by_one(scores, targets), scores)


def test_softmax_of_extreme_scores(device):
    scores = torch.tensor([1e30, 1e30, -torch.inf, -1e30, -1e30, -torch.inf, torch.nan, 0])
    index = torch.tensor([0, 0, 0, 1, 1, 2, 3, 3])
    found = graph.scatter_softmax(scores, index, 4)
    assert_close(found, softmax_one_by_one(scores, index), equal_nan=True)


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_first_and_second_derivatives(reduce):
    edges = graph.Edges(random_edges(12), (SOURCES, TARGETS))

    def layer(x, y, bias):
        weights = edges.softmax(edges.dots(x, y) + bias)
        return edges.aggregate(x, weights, reduce=reduce), edges.scatter(bias, reduce=reduce)

    inputs = floats(SOURCES, 2, 2), floats(TARGETS, 2, 2), floats(12, 2)
    assert torch.autograd.gradcheck(layer, inputs, fast_mode=True)
    assert torch.autograd.gradgradcheck(layer, inputs, fast_mode=True)


def test_derivatives_of_a_product_with_zeros():
    values = torch.tensor([0, 2, 3, 0, 0, 4, 0, 0, 0, 5.0], dtype=torch.float64, requires_grad=True)
    index = torch.tensor([0, 0, 0, 1, 1, 1, 2, 2, 2, 3])

    def product(values):
        return graph.scatter(values, index, 5, reduce="prod")

    assert torch.autograd.gradcheck(product, values)
    assert torch.autograd.gradgradcheck(product, values)


def test_a_weighted_product_multiplies_whole_terms(device):
    edges = graph.Edges(torch.zeros(2, 20, dtype=torch.int64), 1)
    x, weights = torch.tensor([1e3], requires_grad=True), torch.full((20,), 1e-3).requires_grad_()
    expected = (x * weights).prod(0, keepdim=True)  # Either factor's own product leaves float32.
    assert_same_with_gradients(edges.aggregate(x, weights, reduce="prod"), expected, x, weights)


def test_derivatives_of_a_weighted_product_with_zeros():
    edges = graph.Edges(torch.tensor([[0, 1, 0, 1, 1, 1, 1], [0, 0, 1, 1, 2, 3, 3]]), (2, 4))
    x = torch.tensor([[0, 2], [3, 4.0]], dtype=torch.float64, requires_grad=True)
    weights = torch.tensor([2, 3, 5, 0, 0, 0, 0.0], dtype=torch.float64, requires_grad=True)

    def product(x, weights):
        return edges.aggregate(x, weights, reduce="prod")

    assert torch.autograd.gradcheck(product, (x, weights))
    assert torch.autograd.gradgradcheck(product, (x, weights))


def test_a_tangent_is_refused_and_not_dropped():
    x, edges = torch.ones(SOURCES), graph.Edges(random_edges(9), (SOURCES, TARGETS))
    with pytest.raises(NotImplementedError, match="jvp"):
        torch.func.jvp(edges.aggregate, (x,), (x,))


def test_a_hub_is_cut_up_and_its_first_maximum_wins(device):
    count = MAX_RUN**2 + 9  # Three levels.
    targets = torch.full((count,), 1).index_fill(0, torch.tensor([3, 7]), 3)
    edges = graph.Edges(torch.stack([torch.arange(count), targets]), (count, 4))
    x = torch.full((count,), 0.1).index_fill(0, torch.tensor([count - 2, 70_000, 7]), 2)
    assert_close(
        edges.aggregate(x), one_by_one(x.double(), targets, 4, "sum").float(), rtol=1e-5, atol=0
    )
    edges.aggregate(x.requires_grad_(), reduce="max").sum().backward()
    assert x.grad.nonzero().flatten().tolist() == [7, 70_000]
    assert graph.scatter_extremes(x, targets, 4, reduce="min")[1].tolist() == [-1, 0, -1, 3]


def test_ties_infinities_and_nan(device):
    values = torch.tensor([1, 5, 5, -torch.inf, 9, torch.nan, torch.nan], requires_grad=True)
    found, rows = graph.scatter_extremes(values, torch.tensor([0, 0, 0, 1, 3, 3, 3]), 4)
    assert_close(found, torch.tensor([5, -torch.inf, 0, torch.nan]), equal_nan=True)
    assert_close(rows, torch.tensor([1, 3, -1, 5]))
    found.backward(torch.tensor([1, 2, torch.nan, 4]))
    assert values.grad.tolist() == [0, 1, 0, 2, 0, 4, 0]


@pytest.mark.parametrize("dtype", [torch.int8, torch.int32, torch.int64])
def test_integers_keep_their_dtype_and_their_mean_rounds_down(device, dtype):
    top = torch.iinfo(dtype).max // 2
    values, index = torch.tensor([top, -3, top - 1, -4], dtype=dtype), torch.tensor([0, 2, 0, 2])
    for reduce, expected in {
        "sum": [2 * top - 1, 0, -7],
        "mean": [top - 1, 0, -4],
        "max": [top, 0, -3],
        "min": [top - 1, 0, -4],
    }.items():
        found = graph.scatter(values, index.to(dtype), 3, reduce=reduce)
        assert_close(found, torch.tensor(expected, dtype=dtype))
    assert graph.scatter(values > 0, index, 3, reduce="max").tolist() == [True, False, False]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_halves_are_summed_in_float32(device, dtype):
    ones = torch.ones(70_000, 1, dtype=dtype, requires_grad=True)
    mean = graph.scatter(ones, torch.zeros(70_000, dtype=torch.int32), 1, reduce="mean")
    assert_close(mean, ones[:1], rtol=0, atol=0)
    index = random_edges(4000)
    edges = graph.Edges(index, (SOURCES, TARGETS))
    x, weights = floats(SOURCES, 3, dtype=dtype), floats(4000, dtype=dtype)
    expected = one_by_one(messages(x.double(), weights.double(), index[0]), index[1], 5, "sum")
    assert_same_with_gradients(edges.aggregate(x, weights), expected.to(dtype), x, weights)
    assert edges.aggregate(x, weights.float()).dtype == torch.float32


def attention(edges, x, weight):
    """Every operator."""
    x = (x @ weight).view(-1, 2, 3)
    shares = edges.softmax(edges.dots(x, x) + edges.from_sources(x[..., 0]))
    pooled = [edges.aggregate(x, shares, reduce=reduce) for reduce in REDUCTIONS]
    return sum(pooled) + edges.scatter(shares, reduce="max")[..., None]


def step(function, edges, x, weight):
    y = function(edges, x, weight)
    return y, *torch.autograd.grad(y.square().sum(), (x, weight))


def problem(nodes, count):
    index = torch.randint(nodes, (2, count))
    return index, floats(nodes, 4, dtype=torch.float32), floats(4, 6, dtype=torch.float32)


def test_every_operator_passes_opcheck():
    index, x, weight = problem(6, 20)
    modules = xs.torch._graph_operators, xs.torch._graphs
    opcheck.assert_operators_pass(lambda: attention(graph.Edges(index, 6), x, weight), *modules)


def test_autocast(device):
    index, x, weight = problem(6, 20)
    edges = graph.Edges(index, 6)
    with torch.autocast("cpu", torch.bfloat16):
        found = step(attention, edges, x, weight)
    assert found[0].dtype == torch.bfloat16
    assert_close(found, step(attention, edges, x.bfloat16(), weight.bfloat16()), check_dtype=False)


def test_a_compiled_layer_serves_other_edges():
    torch.compiler.reset()
    compiled = torch.compile(attention, backend="aot_eager", fullgraph=True)
    for index, x, weight in (problem(7, 20), problem(7, 20)):
        edges = graph.Edges(index, 7)
        assert_close(step(compiled, edges, x, weight), step(attention, edges, x, weight))


def test_edges_of_any_size_are_made_and_checked_in_a_compiled_layer(device):
    def layer(index, x, weight):
        y = graph.Edges(index, x.shape[0]).aggregate(x @ weight)
        return graph.scatter(graph.gather(y, index[0]), index[1], x.shape[0], reduce="max")

    torch.compiler.reset()
    compiled = torch.compile(layer, backend="aot_eager", fullgraph=True, dynamic=True)
    for index, x, weight in (problem(7, 20), problem(9, 31)):
        assert_close(step(compiled, index, x, weight), step(layer, index, x, weight))
    with pytest.raises(IndexError, match="out of range for 9 sources"):
        compiled(index + 1, x, weight)


def test_kernels_stay_on_the_device_that_was_asked_for(xpu):
    index, x, weight = problem(6, 20)
    with xs.default_device(xpu):
        y = graph.scatter(attention(graph.Edges(index, 6), x, weight), index[0, :6], 6)
    with xs.profile() as calls:
        y.sum().backward()
    assert {str(call.device) for call in calls if call.steps} == {str(xpu)}


def test_edges_are_a_copy_that_outlives_modes_and_pickling():
    index, x, weight = problem(6, 20)
    expected = step(attention, graph.Edges(index.clone(), 6), x, weight)
    with torch.inference_mode():
        edges = graph.Edges(index, 6)
        attention(edges, x, weight)
    index[:] = 10**9
    for each in (edges, copy.deepcopy(edges), pickle.loads(pickle.dumps(edges))):
        assert_close(step(attention, each, x, weight), expected, rtol=0, atol=0)


def test_bits_do_not_follow_the_threads():
    threadpoolctl = pytest.importorskip("threadpoolctl")
    index, x, weight = problem(500, 40_000)
    with threadpoolctl.threadpool_limits(1):
        alone = graph.Edges(index, 500).aggregate(x @ weight)
    torch.set_num_threads(2)
    assert torch.equal(graph.Edges(index, 500).aggregate(x @ weight), alone)


@pytest.mark.parametrize("reduce", ["sum", "max"])
def test_aggregate_makes_no_row_for_each_edge(reduce):
    count, width = 100_000, 64
    edges = graph.Edges(torch.randint(200, (2, count)), 200)
    x, weights = floats(200, width, dtype=torch.float32), floats(count, dtype=torch.float32)

    def run():
        xs.release_memory()
        edges.aggregate(x, weights, reduce=reduce).sum().backward()

    run()  # It compiles the loops.
    with torch.profiler.profile(profile_memory=True) as profile:
        tracemalloc.start()
        run()
        ours = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    theirs = max(event.cpu_memory_usage for event in profile.events())
    assert 0 < ours + theirs < count * width * 4 / 4


def test_the_example_learns_and_agrees_with_pytorch(device):
    pytest.importorskip("networkx")
    from examples import graph_attention

    report = graph_attention.main(steps=30, device=str(device))
    assert (report["nodes"], report["links"]) == (77, 254)
    assert report["area under the ROC curve"] > 0.72  # Untrained, it is under 0.67.
    assert report["difference from PyTorch"] < 1e-4


def test_bad_input_is_named(device):
    index, x = torch.tensor([[0, 1, 2], [1, 1, 0]]), torch.ones(3, 2)
    edges = graph.Edges(index, (3, 2))
    for error, message, call in [
        (IndexError, r"edge_index\[0, 2\] is 2.* 2 sources", lambda: graph.Edges(index, 2)),
        (IndexError, r"edge_index\[1, 0\] is 1.* 1 targets", lambda: graph.Edges(index, (3, 1))),
        (IndexError, r"index\[0\] is -1.* size 3", lambda: graph.scatter(x, index[0] - 1, 3)),
        (IndexError, r"index\[0\] is 0.* size 0", lambda: graph.scatter(x[:, :0], index[0], 0)),
        (IndexError, r"index\[2\] is 3", lambda: graph.gather(x, index[0] + 1)),
        (ValueError, r"\(3, 2\); expected \(2, edges\)", lambda: graph.Edges(index.T, 3)),
        (ValueError, "expected a count", lambda: graph.Edges(index, (3, 3, 3))),
        (ValueError, "size must not be negative", lambda: graph.scatter(x, index[0], -1)),
        (ValueError, "expected one axis", lambda: graph.scatter(x, index, 3)),
        (ValueError, "3 rows, one for each index", lambda: graph.scatter(x[1:], index[0], 3)),
        (ValueError, "3 rows, one for each source", lambda: edges.aggregate(x[1:])),
        (ValueError, "2 rows, one for each target", lambda: edges.dots(x, x)),
        (ValueError, "agree after the first", lambda: edges.dots(x, x[1:, :1])),
        (ValueError, "3 rows, one for each edge", lambda: edges.aggregate(x, x[1:, 0])),
        (ValueError, "the heads of x", lambda: edges.aggregate(x, torch.ones(3, 4))),
        (ValueError, "reduce must be one of", lambda: edges.aggregate(x, reduce="amax")),
        (ValueError, "x is on meta", lambda: edges.aggregate(x.to("meta"))),
        (TypeError, "must hold integers", lambda: graph.Edges(index.float(), 3)),
        (TypeError, "must be a dense tensor, got list", lambda: graph.Edges([[0], [0]], 1)),
        (TypeError, "size must be an integer", lambda: graph.scatter(x, index[0], 3.0)),
        (TypeError, "real floats", lambda: edges.softmax(index[0])),
        (TypeError, "real numbers", lambda: edges.aggregate(x * 1j)),
        (TypeError, "cannot hold uint64", lambda: edges.aggregate(x.to(torch.uint64))),
        (MemoryError, "8,000,000,000,000 bytes", lambda: graph.scatter(x, index[0], 10**12)),
        (MemoryError, "GiB", lambda: graph.Edges(index, (3, 10**12)).aggregate(x, reduce="max")),
    ]:
        with pytest.raises(error, match=message):
            call()
