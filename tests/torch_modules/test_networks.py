"""Whole networks: the examples, empty scans, repeatable bits and agreement with spconv."""

import importlib.util
import os
import re
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

import xsparse as xs

torch = pytest.importorskip("torch")
sp = pytest.importorskip("xsparse.torch")
encoder = pytest.importorskip("examples.second_encoder")
unet = pytest.importorskip("examples.ground_unet")


def test_the_encoder_example_runs_on_a_scan_with_a_checkpoint(device, tmp_path, capsys):
    points, reflectance, _ = xs.nn.street_scene(steps=30)
    np.hstack([points, reflectance]).tofile(tmp_path / "scan.bin")
    torch.save(encoder.build_encoder().state_dict(), tmp_path / "weights.pt")
    encoder.main(tmp_path / "scan.bin", tmp_path / "weights.pt", str(device))
    assert "view (1, 256, 200, 176)" in capsys.readouterr().out


def test_the_unet_example_learns(device, tmp_path, capsys):
    unet.main(steps=16, headings=80, plot=tmp_path / "ground.png", device=str(device))
    report = capsys.readouterr().out.partition("loss:")[2]
    first, last, right, majority = map(float, re.findall(r"\d+\.\d+", report)[:4])
    assert last < first / 2
    assert right > majority + 10
    assert (tmp_path / "ground.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("build", [unet.build_unet, lambda: encoder.build_encoder(channels=1)])
def test_an_empty_scan_or_item_passes_forward_and_backward(device, build):
    torch.manual_seed(0)
    model, sites = build(), torch.nonzero(torch.rand(1, 41, 8, 8) < 0.05)

    def run(indices, items):
        features = torch.ones(len(indices), 1, requires_grad=True)
        y = model(sp.SparseConvTensor(features, indices, [41, 8, 8], items))
        return y.features, *torch.autograd.grad(
            y.dense().square().sum(), [features, *model.parameters()]
        )

    for part in run(sites[:0], 1):
        assert not part.any()
    assert all(buffer.isfinite().all() for buffer in model.buffers())
    alone, among_empty = run(sites, 1), run(sites + torch.tensor([1, 0, 0, 0]), 3)
    assert all(part.any() for part in alone)
    assert all(map(torch.equal, alone, among_empty))


def transposing():
    return sp.SparseSequential(
        sp.SparseMaxPool3d(2), sp.SparseAvgPool3d(3), sp.SparseConvTranspose3d(1, 2, 2, 2, 1)
    )


@pytest.mark.parametrize(
    "build", [unet.build_unet, lambda: encoder.build_encoder(channels=1), transposing]
)
def test_an_empty_scan_passes_without_bounds(device, build):
    model, grid = build(), xs.nn.voxelize(np.zeros((0, 3), np.float32), voxel_size=0.2)
    x = sp.SparseConvTensor.from_coo(grid)
    dense = model(x.replace_feature(x.features.requires_grad_())).dense()
    gradients = torch.autograd.grad(dense.sum(), [x.features, *model.parameters()])
    assert dense.shape[2:] == (1, 1, 1)
    assert not any(part.any() for part in (dense, *gradients))


TRAINING = """
import hashlib, sys, torch, xsparse as xs
from examples import ground_unet as unet
torch.set_num_threads(int(sys.argv[2]))
for run in range(2):
    torch.manual_seed(0)
    with xs.default_device(sys.argv[1]):
        street, model = unet.scan_street(0, 150), unet.build_unet()
    scores = model(street.voxels).features
    scores.backward(scores.detach() - street.shares)
    parts = [scores, *model.buffers(), *(each.grad for each in model.parameters())]
    print(hashlib.sha256(b"".join(part.detach().numpy().tobytes() for part in parts)).hexdigest())
"""


@pytest.mark.extra
def test_the_bits_do_not_depend_on_the_run_or_the_threads(device):
    digests, root = [], Path(__file__).parents[2]
    for threads in "12":
        settings = dict.fromkeys(("XSPARSE_NUM_THREADS", "DPCPP_CPU_NUM_CUS"), threads)
        command = [sys.executable, "-c", TRAINING, str(device), threads]
        digests += subprocess.check_output(command, env=os.environ | settings, cwd=root).split()
    assert digests == digests[:1] * 4


@pytest.fixture
def spconv():
    """spconv, on one thread: with more, its CPU convolution disagrees with a dense one."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if importlib.util.find_spec("spconv") is None:
            pytest.skip("spconv is not installed; it is among the benchmark's peers")
        torch.manual_seed(0)
        with torch.no_grad():
            yield importlib.import_module("spconv.pytorch")


def assert_same_output(ours, theirs):
    order = np.lexsort(theirs.indices.numpy().T[::-1])
    assert ours.spatial_shape == theirs.spatial_shape
    assert np.array_equal(xs.to_numpy(ours.to_coo().indices).T, theirs.indices[order])
    error = np.abs(xs.to_numpy(ours.to_coo().values) - theirs.features[order].numpy()).max()
    assert error <= 1e-4 * theirs.features.abs().max()


def test_spconv_itself_equals_a_dense_convolution(spconv):
    dense = torch.randn(1, 30, 40, 40, 16) * (torch.rand(1, 30, 40, 40, 1) < 0.3)
    layer = spconv.SparseConv3d(16, 16, 3, 2, 1, bias=False)
    expected = torch.conv3d(dense.movedim(4, 1), layer.weight.movedim(4, 1), None, 2, 1)
    torch.testing.assert_close(layer(spconv.SparseConvTensor.from_dense(dense)).dense(), expected)


def test_every_kind_of_layer_matches_spconv_from_its_checkpoint(device, spconv, monkeypatch):
    def build(library):
        return library.SparseSequential(
            library.SubMConv3d(3, 5, 1),
            library.SubMConv3d(5, 4, (3, 1, 5), stride=2, padding=2),
            library.SparseConv3d(4, 6, 1),
            library.SparseConv3d(6, 4, 2, 2, indice_key="down"),
            torch.nn.ReLU(),
            library.SparseMaxPool3d(3, 2, 1, indice_key="pool"),
            library.SparseInverseConv3d(4, 3, 3, "pool"),
            library.SparseInverseConv3d(3, 4, 2, "down"),
            library.SparseConvTranspose3d(4, 3, 2, 2, indice_key="up"),
            library.SparseInverseConv3d(3, 4, 2, "up"),
            library.SparseConv3d(4, 5, 1, 2),
            library.SparseConvTranspose3d(5, 2, 3, 2, 1),
        )

    theirs, ours = build(spconv), build(sp)
    ours.load_state_dict(theirs.state_dict())
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=0)
    sites = torch.nonzero(torch.rand(2, 9, 10, 11) < 0.2).int()
    arguments = torch.randn(len(sites), 3), sites[torch.randperm(len(sites))], [9, 10, 11], 2
    x, same = sp.SparseConvTensor(*arguments), spconv.SparseConvTensor(*arguments)
    torch.testing.assert_close(ours[1](ours[0](x)).features, theirs[1](theirs[0](same)).features)
    assert_same_output(ours(x), theirs(same))

    # spconv's backward pass asks for a CUDA stream that it does not use on the CPU.
    monkeypatch.setattr(spconv.ops, "get_current_stream", lambda: 0)
    with torch.enable_grad():
        ours(x).features.square().sum().backward()
        theirs(same).features.square().sum().backward()
    for model in (ours, theirs):
        torch.optim.SGD(model.parameters(), lr=0.01).step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=1e-4, atol=1e-5)


def test_the_encoder_matches_spconv_on_a_kitti_scan(device, spconv, data_folder):
    scan = np.hstack(xs.io.read_points(data_folder / "lidar" / "kitti_000000.bin"))
    grid = sp.SparseConvTensor.from_coo(xs.nn.voxelize(scan[:, :3], scan, voxel_size=0.05))
    order = torch.randperm(len(grid.features))
    arguments = grid.features[order], grid.indices[order], grid.spatial_shape, 1

    theirs, ours = encoder.build_encoder(spconv), encoder.build_encoder()
    for norm in theirs.modules():
        if isinstance(norm, torch.nn.BatchNorm1d):
            norm.momentum = 1  # One pass then sets statistics under which no layer fades.
            norm.weight.uniform_(0.5, 1.5), norm.bias.normal_(0, 0.3)
    theirs(spconv.SparseConvTensor(*arguments))
    ours.load_state_dict(theirs.state_dict())
    expected = theirs.eval()(spconv.SparseConvTensor(*arguments))
    assert_same_output(ours.eval()(sp.SparseConvTensor(*arguments)), expected)
