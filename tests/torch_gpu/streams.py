"""Our kernels among PyTorch's streams and memory. `test_on_stand_in` runs these."""

import copy
from concurrent.futures import ThreadPoolExecutor

import pytest

import xsparse as xs

torch = pytest.importorskip("torch")
sp = pytest.importorskip("xsparse.torch")
graph = pytest.importorskip("xsparse.torch.graph")


def scan(home, sites=60, channels=4):
    torch.manual_seed(0)
    indices = torch.stack(torch.unravel_index(torch.randperm(6**3)[:sites], (1, 6, 6, 6)), 1)
    features = torch.randn(sites, channels).to(home).requires_grad_()
    return sp.SparseConvTensor(features, indices.int().to(home), [6, 6, 6], 1)


def twins():
    """Return a network on the CPU, and its copy on the GPU."""
    torch.manual_seed(1)
    network = sp.SparseSequential(
        sp.SubMConv3d(4, 16, 3),
        torch.nn.BatchNorm1d(16),
        torch.nn.ReLU(),
        sp.SparseConv3d(16, 16, 2, 2, indice_key="down"),
        torch.nn.Tanh(),
        sp.SparseInverseConv3d(16, 16, 2, "down"),
        sp.SparseMaxPool3d(2),
    )
    return network, copy.deepcopy(network).to("xpu")


def both_passes(network, x):
    y = network(x)
    gradients = torch.autograd.grad(y.features.square().sum(), [x.features, *network.parameters()])
    return [y.indices, y.features.detach(), *gradients]


def assert_close(found, expected):
    assert all(each.is_xpu for each in found)
    torch.testing.assert_close([each.cpu() for each in found], expected, rtol=1e-4, atol=1e-4)


def test_both_passes_agree_with_the_cpu():
    on_cpu, on_gpu = twins()
    assert_close(both_passes(on_gpu, scan("xpu")), both_passes(on_cpu, scan("cpu")))


def test_the_stand_in_notices_a_kernel_on_the_wrong_queue(gpu, monkeypatch):
    layer, x, stream = sp.SubMConv3d(4, 16, 3).to("xpu"), scan("xpu"), gpu.device._hardware._stream
    layer(x)
    stream.move_to(stream.queue)
    monkeypatch.setattr(stream, "move_to", lambda _: None)
    layer(x).features.relu()
    stream.wait()
    assert "unordered" in gpu.faults
    gpu.faults.clear()


def test_a_side_stream_takes_over_the_rulebooks_without_a_wait(gpu):
    (on_cpu, on_gpu), x, side = twins(), scan("xpu"), torch.Stream("xpu")
    expected = both_passes(on_cpu, scan("cpu"))
    both_passes(on_gpu, x)
    side.wait_stream(torch.xpu.current_stream())
    with side:
        found = both_passes(on_gpu, x)
    torch.xpu.current_stream().wait_stream(side)
    assert_close(found, expected)


def test_memory_from_one_stream_is_not_reused_under_a_kernel_on_another(gpu):
    """The rulebooks are freed to the first stream, which does not wait for the second."""
    layer, x, side = sp.SubMConv3d(4, 16, 3).to("xpu"), scan("xpu"), torch.Stream("xpu")
    stream, inputs = gpu.device._hardware._stream, (x.features, x.indices)
    layer(x)
    side.wait_stream(torch.xpu.current_stream())
    with side, torch.no_grad(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(stream, "_release_finished", lambda: None)  # As if the device were slow.
        layer(x)
        before = {address for address, block in gpu.blocks.items() if not block.is_free}
        for tensor in inputs:
            tensor.record_stream(side)
        sp._indices._latest.clear()
        del x
        freed = [gpu.blocks[address] for address in before if gpu.blocks[address].is_free]
        assert freed
        queue = hash(gpu.streams[side.stream_id])
        assert all(on != queue or time <= gpu.host[on] for on, time in (b.last_use for b in freed))
    side.synchronize()


def test_a_result_is_the_allocators_so_record_stream_protects_it(gpu):
    layer, x, side = sp.SubMConv3d(4, 16, 3).to("xpu"), scan("xpu"), torch.Stream("xpu")
    with torch.no_grad():
        y = layer(x).features
        expected = (y * 2).cpu()
        side.wait_stream(torch.xpu.current_stream())
        with side:
            doubled = y * 2
        y.record_stream(side)
        assert gpu.blocks[y.data_ptr()].other_streams
        del y
        layer(x)
    side.synchronize()
    assert torch.equal(doubled.cpu(), expected)


def test_threads_on_their_own_streams_stay_in_order():
    expected = both_passes(twins()[0], scan("cpu"))
    jobs = [(twins()[1], scan("xpu")) for _ in range(3)]

    def work(job):
        with (own := torch.Stream("xpu")):
            own.wait_stream(main)
            for _ in range(3):
                assert_close(both_passes(*job), expected)

    main = torch.xpu.current_stream()
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(work, jobs))


@pytest.mark.parametrize("copies", [True, False])
def test_arrays_dpnp_and_tensors_take_turns(gpu, copies):
    layer, x = sp.SubMConv3d(4, 4, 3), scan("cpu")
    expected = layer(sp.SparseConvTensor.from_coo(x.to_coo())).features.detach()
    ours = scan("xpu").to_coo(copy=copies)
    ours = ours.with_values(ours.values @ xs.eye(4, dtype=xs.float32, device=gpu.device))
    y = layer.to("xpu")(sp.SparseConvTensor.from_coo(ours, copy=copies))
    product = y.to_coo(copy=copies).values @ xs.eye(4, dtype=xs.float32, device=gpu.device)
    assert_close([y.features.detach(), torch.from_dlpack(product)], [expected, expected])


def test_views_halves_and_empty_tensors_are_taken():
    def run(home, dtype):
        x, layer = scan(home, channels=8), copy.deepcopy(model).to(home, dtype)
        strided = x.features.detach().to(dtype)[:, 1::2]
        none = sp.SparseConvTensor(strided[:0], x.indices[:0], [6, 6, 6], 1)
        return [layer(each).features.detach() for each in (x.replace_feature(strided), none)]

    model = sp.SparseConv3d(4, 16, 3)
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        torch.testing.assert_close([each.cpu() for each in run("xpu", dtype)], run("cpu", dtype))


def test_a_network_inside_a_fused_function():
    on_cpu, on_gpu = twins()
    assert_close(xs.fuse(both_passes)(on_gpu, scan("xpu")), both_passes(on_cpu, scan("cpu")))


def test_graph_operators_share_the_stream_too():
    def run(home):
        x = rows.to(home).requires_grad_()
        y = graph.Edges(ends.to(home), 9).aggregate(x)
        return [y.detach(), *torch.autograd.grad(y.square().sum(), x)]

    rows, ends = torch.randn(9, 5), torch.randint(9, (2, 30))
    assert_close(run("xpu"), run("cpu"))


@torch.no_grad()
def test_a_layer_on_known_sites_takes_two_launches_and_compares_only_indices_that_were_seen(gpu):
    layer, x = sp.SparseConv3d(4, 16, 2, 2).to("xpu"), scan("xpu")
    y, following = layer(x), sp.SubMConv3d(16, 16, 3).to("xpu")
    following(y)
    gpu.counts.clear()
    following(y)
    assert [gpu.counts[each] for each in ("ours", "theirs", "waits", "events")] == [2, 0, 0, 0]
    assert y.indices.is_xpu
    with xs.profile() as calls:
        following(y)
    assert [(call.op, call.launches, call.waits) for call in calls] == [
        ("compare_indices", 3, 1),
        ("convolve", 2, 0),
    ]


@torch.no_grad()
def test_a_strided_layer_does_not_compare_the_indices_that_it_has_just_made(gpu):
    y, layer = sp.SparseMaxPool3d(2, 1)(scan("xpu")), sp.SparseConv3d(4, 16, 2, 2).to("xpu")
    layer(y)
    gpu.counts.clear()
    layer(y)
    assert [gpu.counts[each] for each in ("ours", "waits")] == [4, 0]


@torch.no_grad()
def test_edits_that_change_no_version_number_are_seen():
    def run(home):
        x, layer = scan(home), copy.deepcopy(model).to(home)
        layer(x)
        layer.weight.data.neg_()
        x.indices.data.copy_(x.indices.flip(0))
        return [layer(x).features]

    model = sp.SubMConv3d(4, 16, 3)
    assert_close(run("xpu"), run("cpu"))
