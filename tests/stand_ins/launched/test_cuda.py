"""The ways in which programs name CUDA, under the launcher on a machine with no GPU."""

import copy
import io
import pickle
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch.utils.checkpoint import checkpoint

import xsparse.torch as spconv
from xsparse.torch._dispatch import are_plain

pytestmark = [
    pytest.mark.skipif(torch.accelerator.is_available(), reason="PyTorch has a GPU"),
    pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning"),
]
CPU = torch.device("cpu")


@pytest.mark.parametrize(
    "spelling",
    [
        "x.cuda()",
        "x.cuda(0, True)",
        "x.cuda(device='cuda:1', non_blocking=True)",
        "x.cuda(x.device)",
        "x.cuda(x.get_device())",
        "x.to('cuda')",
        "x.to(0)",
        "x.to(x.get_device())",
        "x.to(f'cuda:{x.get_device()}')",
        "x.to(f'cuda:{x.device.index}')",
        "x.double().to('cuda:0', torch.float32)",
        "x.to(device=torch.device('cuda', 3))",
        "x.to(torch.device(type='cuda', index=0))",
        "x.to(torch.device(torch.cuda.current_device()))",
        "x.long().type(torch.cuda.FloatTensor)",
        "x.long().type('torch.cuda.FloatTensor')",
        "x.pin_memory().cuda()",
        "x.new_tensor([0, 1], device='cuda')",
        "torch.arange(2.0, device=np.int64(0))",
        "torch.arange(2.0, pin_memory=True)",
        "torch.as_tensor(np.float32([0, 1]), device='cuda')",
        "torch.cuda.FloatTensor([0, 1])",
        "torch.cuda.FloatTensor(2, device=x.device).copy_(x)",
        "torch.cuda.FloatTensor(size=(2,)).copy_(x)",
        "torch.cuda.IntTensor(x.shape).copy_(x).float()",
    ],
)
def test_a_tensor_lands_on_the_cpu(spelling):
    x = torch.tensor([0.0, 1.0])
    found = eval(spelling, {"torch": torch, "np": np, "x": x})
    assert (found.device, found.dtype, found.tolist()) == (CPU, torch.float32, [0, 1])
    assert isinstance(found, torch.cuda.FloatTensor)
    assert not isinstance(found, torch.cuda.LongTensor)


def test_other_devices_keep_their_meaning():
    assert torch.ones(1, device="meta").is_meta
    assert torch.ones(1).to(torch.device("meta")).is_meta
    with pytest.raises(RuntimeError, match="gpu"):
        torch.device("gpu")


def test_a_move_copies_so_that_a_write_stays_on_its_side():
    data = np.zeros(2)
    x = torch.from_numpy(data)
    for moved in (x.cuda(), x.to("cuda"), x.to(torch.device("cuda:0")), x.cpu(), x.to("cpu")):
        moved += 1
    assert data.tolist() == [0, 0]
    assert x.to(x.device) is x


def test_a_tensor_made_on_cuda_shares_no_memory_with_its_source():
    data = np.zeros(2)
    x = torch.from_numpy(data)
    torch.cuda.DoubleTensor(data).add_(1)
    for convert in (torch.as_tensor, torch.asarray):
        for source in (data, x):
            assert convert(source, device="cuda").add_(1).tolist() == [1, 1]
            assert convert(source, device=x.device).data_ptr() == x.data_ptr()
    assert data.tolist() == [0, 0]
    weight = torch.nn.Parameter(x)
    assert torch.as_tensor(weight, device="cuda") is weight


def test_modules_keep_their_parameters():
    layer = torch.nn.Linear(2, 2)
    weight = layer.weight
    assert layer.cuda().cuda(0).to("cuda:0").to(device=0).cpu().weight is weight is weight.cuda()
    parallel = torch.nn.DataParallel(layer, device_ids=[0]).cuda()
    parallel(torch.ones(1, 2).cuda()).sum().backward()
    assert weight.grad.tolist() == [[1, 1], [1, 1]]


def test_defaults_and_generators():
    with torch.device("cuda"):
        assert torch.ones(1).device == CPU
    torch.set_default_tensor_type("torch.cuda.DoubleTensor")
    assert torch.ones(1).dtype == torch.float64
    torch.set_default_tensor_type(torch.cuda.FloatTensor)
    generator = torch.Generator(device="cuda").manual_seed(3)
    assert isinstance(generator, torch.Generator)
    torch.cuda.manual_seed_all(3)
    state, first = torch.cuda.get_rng_state(), torch.rand(2, device="cuda")
    torch.cuda.set_rng_state(state)
    assert first.tolist() == torch.rand(2, generator=generator).tolist() == torch.rand(2).tolist()


def test_the_namespace_answers_for_one_device():
    from torch.cuda import is_available

    assert (is_available(), torch.cuda.device_count()) == (True, 1)
    torch.cuda.set_device(0)
    torch.cuda.empty_cache()
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    stream = torch.cuda.Stream()
    with torch.cuda.device(0), torch.cuda.stream(stream), torch.cuda.nvtx.range("step"):
        start.record()
        time.sleep(0.002)
        end.record()
    torch.cuda.current_stream().wait_stream(stream)
    torch.ones(1).record_stream(stream)
    torch.cuda.synchronize()
    assert start.elapsed_time(end) >= 2
    assert torch.cuda.get_device_properties(0).name == torch.cuda.get_device_name()
    assert torch.cuda.max_memory_allocated() / torch.cuda.get_device_properties(0).total_memory == 0


@pytest.mark.parametrize("devices", [None, [0]])
def test_a_forked_generator_is_restored(devices):
    with torch.random.fork_rng(devices):
        inside = torch.rand(2, device="cuda")
    assert inside.tolist() == torch.rand(2, device="cuda").tolist()


def test_a_program_may_replace_a_name(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: "mine")
    assert torch.cuda.is_available() == "mine"


@pytest.mark.parametrize(
    "where", [None, "cuda:1", {"cuda:0": "cuda:1"}, lambda storage, _: storage.cuda(0)]
)
def test_a_checkpoint_from_cuda_loads(where):
    saved, forged = io.BytesIO(), io.BytesIO()
    torch.save({"weight": torch.arange(3)}, saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(forged, "w") as archive:
        for name in source.namelist():  # The pickle names each storage's device.
            archive.writestr(name, source.read(name).replace(b"\3\0\0\0cpu", b"\6\0\0\0cuda:0"))
    assert b"cuda:0" in forged.getvalue()
    forged.seek(0)
    assert torch.load(forged, map_location=where)["weight"].tolist() == [0, 1, 2]


def test_numpys_numbers_load_but_other_objects_still_do_not():
    def reloaded(value):
        torch.save({"rate": np.float64(0.5), "other": value}, file := io.BytesIO())
        file.seek(0)
        return torch.load(file)

    found = reloaded(np.int32(-3))
    assert [(type(each), each) for each in found.values()] == [(np.float64, 0.5), (np.int32, -3)]
    for value in (np.str_("text"), np.array([None]), time.sleep):
        with pytest.raises(pickle.UnpicklingError):
            reloaded(value)


@pytest.mark.parametrize(
    "autocast",
    [
        torch.cuda.amp.autocast,
        lambda: torch.autocast("cuda", torch.bfloat16),
        lambda: torch.autocast(torch.device("cuda").type),
        lambda: torch.amp.autocast(device_type=torch.ones(1).cuda().device.type, dtype=torch.half),
    ],
)
def test_mixed_precision_computes_in_float32_and_scales_gradients(autocast):
    layer, scaler = torch.nn.Linear(2, 1, bias=False), torch.cuda.amp.GradScaler()
    optimizer, before = torch.optim.SGD(layer.parameters(), 1), layer.weight.detach().clone()
    with autocast():
        loss = checkpoint(layer, torch.ones(1, 2).half(), use_reentrant=False).sum()
    assert loss.dtype == torch.float32
    scaler.scale(loss).backward()
    assert layer.weight.grad.tolist() == [[65536, 65536]]
    scaler.step(optimizer)
    torch.testing.assert_close(layer.weight, before - 1)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_programs_own_halves_stay_halves_under_autocast(dtype):
    import flash_attn

    x, cuts = torch.ones(3, 1, 2, dtype=dtype), torch.tensor([0, 1, 3])
    with torch.autocast("cuda"):
        attended = flash_attn.flash_attn_varlen_qkvpacked_func(torch.stack([x] * 3, 1), cuts, 2)
        torch.testing.assert_close(torch.cat([attended, x]), x.repeat(2, 1, 1))
        assert torch.nn.functional.linear(x, torch.ones(1, 2)).dtype == torch.float32


class Doubling(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cuda", cast_inputs=torch.float32)
    def forward(ctx, x):
        return 2 * x

    @staticmethod
    @torch.amp.custom_bwd(device_type="cuda")
    def backward(ctx, upstream):
        return upstream.cuda() * torch.full((), 2, device="cuda")


def test_custom_gradients_may_name_cuda():
    x = torch.ones(1, dtype=torch.half, requires_grad=True)
    with torch.autocast("cuda"):
        assert Doubling.apply(x).dtype == torch.float32
    Doubling.apply(x).backward()
    torch.autograd.backward(Doubling.apply(x))
    assert (x.grad.item(), torch.autograd.grad(Doubling.apply(x), x)[0].item()) == (4, 2)


def test_dtypes_that_only_cuda_has():
    labels = torch.tensor([0, 2, 2, 7])
    for counts in (torch.histc(labels, bins=3, min=0, max=2), labels.histc(3, 0, 2)):
        assert (counts.dtype, counts.tolist()) == (torch.int64, [1, 0, 2])
    pooled = torch.nn.AvgPool3d(2)(torch.arange(8).half().view(1, 2, 2, 2))
    assert (pooled.dtype, pooled.item()) == (torch.half, 3.5)


def test_nccl_starts_a_group(tmp_path):
    dist.init_process_group("NCCL", (tmp_path / "store").as_uri(), world_size=1, rank=0)
    try:
        dist.barrier(dist.new_group([0], backend="nccl"), device_ids=[0])
        model = torch.nn.SyncBatchNorm.convert_sync_batchnorm(torch.nn.BatchNorm1d(1)).cuda()
        model = torch.nn.parallel.DistributedDataParallel(model, [0], output_device=0)
        model(torch.tensor([[1.0], [3.0]])).sum().backward()
        assert model.module.bias.grad.item() == 2
    finally:
        dist.destroy_process_group()


def test_threads_inherit_it():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: torch.ones(1, device="cuda").cuda().item()).result() == 1


def test_scripts_still_compile():
    def doubled(x):
        return x + torch.ones(1, device=x.device) * x

    assert torch.jit.script(doubled)(torch.ones(1).cuda()).item() == 2


def test_our_layers_stay_off_the_dispatcher_and_can_be_copied():
    x = spconv.SparseConvTensor(torch.ones(1, 1).cuda(), torch.zeros(1, 4).int().cuda(), [1] * 3, 1)
    layer = pickle.loads(pickle.dumps(copy.deepcopy(spconv.SubMConv3d(1, 1, 3, bias=False).cuda())))
    assert are_plain([x.features])
    with torch.autocast("cuda"):
        assert layer(x).features.item() == layer.weight[0, 1, 1, 1, 0].item()
    with torch.overrides.BaseTorchFunctionMode():
        assert not are_plain([x.features])


def test_cuda_sources_are_not_compiled():
    from torch.utils.cpp_extension import load

    extension = load(name="mine", sources=["mine.cpp", "mine.cu"])
    with pytest.raises(NotImplementedError, match=r"mine\.forward"):
        extension.forward()
