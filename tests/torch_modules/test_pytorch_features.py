"""The modules under PyTorch's own machinery: halves, autocast, graphs, checkpointing and DDP."""

import copy
import io
import subprocess
import sys

import pytest

import xsparse as xs

torch = pytest.importorskip("torch")
sp = pytest.importorskip("xsparse.torch")
checkpoint = pytest.importorskip("torch.utils.checkpoint").checkpoint
opcheck = pytest.importorskip("tests.torch_modules.opcheck")

# PyTorch warns of its own deprecated parts: TorchScript, and what its compiler imports.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def scan(sites, seed, dtype=torch.float32):
    generator = torch.Generator().manual_seed(seed)
    chosen = torch.randperm(2 * 6**3, generator=generator)[:sites]
    indices = torch.stack(torch.unravel_index(chosen, (2, 6, 6, 6)), 1).int()
    return torch.randn(sites, 3, generator=generator).to(dtype).requires_grad_(), indices


class Network(torch.nn.Module):
    """Every operator, between plain tensors."""

    def __init__(self, call=lambda block, x: block(x)):
        super().__init__()
        torch.manual_seed(0)
        self.call = call
        self.stem = sp.SparseSequential(
            sp.SubMConv3d(3, 4, 3, bias=False), torch.nn.BatchNorm1d(4), torch.nn.LeakyReLU(0.9)
        )
        self.detour = sp.SparseSequential(
            sp.SparseConv3d(4, 6, 3, 2, 1, indice_key="down"),
            sp.SubMConv3d(6, 6, 1),
            sp.SparseInverseConv3d(6, 4, 3, "down"),
        )
        self.head = sp.SparseSequential(sp.SparseAvgPool3d(2), sp.SparseGlobalAvgPool())

    def forward(self, features, indices):
        x = self.stem(sp.SparseConvTensor(features, indices, [6, 6, 6], 2))
        x = x + self.call(self.detour, x)
        return x.features, self.head(x)


def step(model, features, indices):
    """Return the outputs, all gradients and the running statistics."""
    outputs = model(features, indices)
    loss = sum(output.float().square().sum() for output in outputs)
    return *outputs, *torch.autograd.grad(loss, [features, *model.parameters()]), *model.buffers()


def assert_within(found, expected, share):
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours.double() - theirs).abs().max() <= share * theirs.abs().max()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_a_model_in_halves_trains(device, dtype):
    found = step(Network().to(dtype), *scan(40, 0, dtype))
    assert {each.dtype for each in found} == {dtype, torch.int64}
    assert_within(found, step(Network(), *scan(40, 0)), 8 * torch.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_a_gpu_reads_halves_as_they_are(xpu, dtype, monkeypatch):
    expected = step(Network(), *scan(40, 0))
    monkeypatch.setattr(xpu, "is_gpu", True)
    launched, name = set(), type(xpu._backend._launchers[None]).module_name
    run = copy.copy(xpu._backend._launchers["groups"])
    run._ready, run.module_name = {}, lambda kernel: launched.add(kernel) or name(run, kernel)
    monkeypatch.setitem(xpu._backend._launchers, None, run)
    with xs.default_device(xpu):
        found = step(Network().to(dtype), *scan(40, 0, dtype))
    assert_within(found, expected, 8 * torch.finfo(dtype).eps)
    layers = {kernel for kernel in launched if kernel[0] in ("convolve", "weight_gradient")}
    build = "f2" if dtype == torch.float16 else "u2"
    assert layers == {("convolve", "16", build), ("weight_gradient", "16", build)}


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_autocast_gives_halves_and_gradients_in_float32(device, dtype):
    with torch.autocast("cpu", dtype):
        found = step(Network(), *scan(40, 0))
    assert [each.dtype for each in found[:4]] == [dtype, dtype, torch.float32, torch.float32]
    assert_within(found, step(Network(), *scan(40, 0)), 8 * torch.finfo(dtype).eps)


def test_bfloat16_is_summed_in_float32(device):
    features = torch.tensor([[1.0], [256], [1]], dtype=torch.bfloat16)
    x = sp.SparseConvTensor(features, torch.tensor([[0, 0, 0], [0, 0, 1], [0, 0, 2]]), [1, 3], 1)
    layer = sp.SubMConv2d(1, 1, 3, bias=False)
    torch.nn.init.ones_(layer.weight)
    assert layer(x).features[1].item() == 258


def test_every_operator_passes_opcheck(device):
    opcheck.assert_operators_pass(lambda: step(Network(), *scan(20, 0)), sp._operators)


@pytest.mark.filterwarnings("ignore:The .grad attribute")  # Dynamo's own, at a graph break.
@pytest.mark.parametrize("is_whole", [False, True])
def test_a_compiled_model_gives_eagers_result_on_other_scans(is_whole):
    torch.compiler.reset()
    eager = Network()
    compiled = torch.compile(Network(), backend="aot_eager", fullgraph=is_whole, dynamic=is_whole)
    for scanned in (scan(30, 0), scan(30, 1), scan(45, 2))[: 2 + is_whole]:
        torch.testing.assert_close(step(compiled, *scanned), step(eager, *scanned))


def test_a_compiled_sum_compares_other_tensors_of_indices():
    def added(features, *indices):
        first, second = (sp.SparseConvTensor(features, each, [6] * 3, 2) for each in indices)
        return (first + second).features

    features, indices = (each.detach() for each in scan(10, 0))
    compiled = torch.compile(added, backend="eager")
    assert torch.equal(compiled(features, indices, indices.long()), 2 * features)
    with pytest.raises(ValueError, match="same sites"):
        compiled(features, indices, indices.flip(0).long())


@pytest.mark.parametrize("is_training", [False, True])
def test_a_traced_model_is_right_on_other_scans(device, is_training):
    eager, file = Network().train(is_training), io.BytesIO()
    traced = torch.jit.trace(eager, scan(30, 0), check_trace=False)
    torch.jit.save(traced, file)
    loaded = torch.jit.load(io.BytesIO(file.getvalue()))
    torch.testing.assert_close(step(loaded, *scan(45, 1)), step(eager, *scan(45, 1)))


def test_an_exported_model_is_right_on_other_scans():
    eager, rows = Network().eval(), torch.export.Dim("rows")
    with torch.no_grad():
        program = torch.export.export(eager, scan(30, 0), dynamic_shapes=[{0: rows}] * 2)
        torch.testing.assert_close(program.module()(*scan(45, 1)), eager(*scan(45, 1)))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_onnx_refuses_by_the_operators_name():
    with pytest.raises(RuntimeError, match="xsparse::"):
        torch.onnx.export(Network().eval(), scan(30, 0), io.BytesIO(), dynamo=False)


def test_checkpointing_gives_the_same_bits(device):
    model = Network(lambda block, x: checkpoint(block, x, use_reentrant=False))
    torch.testing.assert_close(
        step(model, *scan(40, 0)), step(Network(), *scan(40, 0)), atol=0, rtol=0
    )


def test_saved_tensors_may_be_copied_away(device):
    with torch.autograd.graph.saved_tensors_hooks(torch.clone, torch.clone):
        found = step(Network(), *scan(40, 0))
    torch.testing.assert_close(found, step(Network(), *scan(40, 0)), atol=0, rtol=0)


def test_inference_mode_works(device):
    model, scanned = Network().eval(), scan(40, 0)
    with torch.inference_mode():
        found = model(*(each.clone() for each in scanned))
    torch.testing.assert_close(found, model(*scanned))


def test_a_second_derivative_is_refused():
    features, indices = scan(10, 0)
    loss = Network()(features, indices)[0].square().sum()
    (gradient,) = torch.autograd.grad(loss, features, create_graph=True)
    with pytest.raises(RuntimeError, match="no autograd formula"):
        gradient.sum().backward()


def test_a_tangent_is_refused_and_not_dropped():
    (features, indices), modes = scan(10, 0), torch.autograd.forward_ad
    with modes.dual_level():
        dual = modes.make_dual(features.detach(), torch.ones_like(features))
        with pytest.raises(NotImplementedError, match="jvp"):
            Network().requires_grad_(False)(dual, indices)


def test_a_weight_changed_behind_autograd_is_never_stale(device):
    layer, x = sp.SubMConv3d(3, 40, 3, bias=False), sp.SparseConvTensor(*scan(40, 0), [6] * 3, 2)
    before = layer(x).features
    layer.weight.data.mul_(2)
    assert torch.equal(layer(x).features, 2 * before)


def _train_as_one_of_two(rank, folder):
    torch.distributed.init_process_group(
        "gloo", f"file://{folder}/meeting", rank=rank, world_size=2
    )
    model = torch.nn.parallel.DistributedDataParallel(Network())
    sum(output.square().sum() for output in model(*scan(30 + rank, rank))).backward()
    torch.save([each.grad for each in model.parameters()], f"{folder}/{rank}.pt")
    torch.distributed.destroy_process_group()


@pytest.mark.skipif(sys.platform != "linux", reason="it names Linux's loopback interface")
def test_ddp_averages_the_gradients_of_two_processes(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    workers = [subprocess.Popen([sys.executable, __file__, rank, tmp_path]) for rank in "01"]
    try:
        assert [worker.wait(120) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    count = len(list(Network().parameters()))
    alone = [step(Network(), *scan(30 + rank, rank))[3 : 3 + count] for rank in (0, 1)]
    expected = [(first + second) / 2 for first, second in zip(*alone, strict=True)]
    for rank in "01":
        torch.testing.assert_close(torch.load(tmp_path / f"{rank}.pt"), expected)


if __name__ == "__main__":
    _train_as_one_of_two(int(sys.argv[1]), sys.argv[2])
