"""spconv 1's spellings, against dense convolutions."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")
F = torch.nn.functional


@pytest.fixture
def spconv(load):
    return load("spconv")


def scattered(spconv):
    sites = (torch.rand(2, 4, 4, 4) < 0.5).nonzero().int()
    features = torch.randn(len(sites), 2, requires_grad=True)
    return spconv.SparseConvTensor(
        features, sites[torch.randperm(len(sites))], np.array([4] * 3), 2
    )


def assert_convolves(x, y, weight, **options):
    """`weight` is (k, k, k, in, out)."""
    options = options or {"padding": "same"}
    dense = F.conv3d(x.dense(), weight.permute(4, 3, 0, 1, 2), **options)
    found, expected = y.features, dense.movedim(1, -1)[*y.indices.T]
    torch.testing.assert_close(found, expected)
    upstream = torch.randn_like(found)
    gradients = (
        torch.autograd.grad(z, x.features, upstream, retain_graph=True) for z in (found, expected)
    )
    torch.testing.assert_close(*gradients)


def test_checkpoints_load_as_they_are(spconv, device):
    x, saved = scattered(spconv), {"weight": torch.randn(2, 2, 2, 2, 3)}
    down = spconv.SparseConv3d(2, 3, 2, stride=2, bias=False, indice_key="down", use_hash=True)
    up = spconv.SparseInverseConv3d(3, 2, 2, indice_key="down", bias=False)
    down.load_state_dict(saved)
    y = down(x)
    assert_convolves(x, y, saved["weight"], stride=2)
    dense = F.conv_transpose3d(y.dense(), up.weight.permute(3, 4, 0, 1, 2), stride=2)
    torch.testing.assert_close(up(y).features, dense.movedim(1, -1)[*x.indices.T])


def test_a_kernel_of_one_ignores_its_stride_and_padding(spconv):
    x, layer = scattered(spconv), spconv.SparseConv3d(2, 3, 1, stride=2, padding=1, bias=False)
    torch.testing.assert_close(layer(x).features, x.features @ layer.weight[0, 0, 0])


@pytest.mark.parametrize("size", [1, 3])
def test_other_layouts_give_the_same_layer(spconv, size):
    from xsparse.torch import convert_state_dict

    x, newer = scattered(spconv), spconv.pytorch.SubMConv3d(2, 5, size, bias=False)
    older = spconv.SubMConv3d(2, 5, size, bias=False)
    older.load_state_dict(newer.state_dict())
    torch.testing.assert_close(older(x).features, newer(x).features)
    dense = torch.nn.Conv3d(2, 5, size, bias=False)
    older.load_state_dict(convert_state_dict(older, dense.state_dict(), "torch"))
    assert_convolves(x, older(x), dense.weight.permute(2, 3, 4, 1, 0))


@pytest.mark.parametrize("size", [(3, 1, 3), (3, 3, 3)])
def test_a_shared_key_gives_later_kernels_the_first_ones_window(spconv, device, size):
    x = scattered(spconv)
    first, later = (
        spconv.SubMConv3d(2, 2, k, bias=False, indice_key="k") for k in ((1, 3, 3), size)
    )
    assert_convolves(x, first(x), first.weight)
    assert_convolves(x, later(x), later.weight.flatten(0, 2)[:9].view(1, 3, 3, 2, 2))
    fresh = scattered(spconv)
    assert_convolves(fresh, later(fresh), later.weight)


def test_reuse_that_has_no_meaning_is_refused(spconv):
    x, layer = scattered(spconv), spconv.SubMConv3d(2, 2, 3, indice_key="k")
    coarse = spconv.SparseMaxPool3d(2, 2)(layer(x))
    with pytest.raises(ValueError, match="on other sites"):
        layer(coarse)
    with pytest.raises(ValueError, match="already holds the rulebook"):
        spconv.SubMConv3d(2, 2, (1, 3, 3), indice_key="k")(x)
    with pytest.raises(NotImplementedError, match="dilated"):
        spconv.SubMConv3d(2, 2, 3, dilation=2)(x)


def test_features_are_assigned_by_programs_and_by_sequences(spconv, load):
    class Residual(load("spconv.modules").SparseModule):
        def forward(self, x):
            y = layer(x)
            y.features += x.features
            return y

    x, layer = scattered(spconv), spconv.SubMConv3d(2, 2, 1, bias=False)
    activated = x.features.relu()
    y = spconv.SparseSequential(torch.nn.ReLU(), Residual())(x)
    torch.testing.assert_close(y.features, activated @ layer.weight[0, 0, 0] + activated)
    torch.testing.assert_close(x.features, activated)


def test_voxel_generators(spconv):
    points = np.float32([[2.5, 0, 0, 1], [0, 1, 0, 2], [9, 0, 0, 3], [2, 0, 0, 4], [2, 0, 0, 5]])
    settings = [1, 1, 1], [0, 0, 0, 3, 2, 1], 2, 4
    generator = spconv.utils.VoxelGenerator(*settings)
    voxels, sites, counts = generator.generate(points)
    assert generator.grid_size.tolist() == [3, 2, 1]
    assert (voxels[..., 3].tolist(), counts.tolist()) == ([[1, 4], [2, 0]], [2, 1])
    assert sites.tolist() == [[0, 0, 2], [0, 1, 0]]
    assert len(generator.generate(points, max_voxels=1)[0]) == 1
    padded = spconv.utils.VoxelGeneratorV2(*settings).generate_multi_gpu(points)
    assert padded["voxel_num"] == 2
    assert padded["voxel_point_mask"][..., 0].tolist() == [[1, 1], [1, 0], [0, 0], [0, 0]]
    with pytest.raises(NotImplementedError, match="block_filtering"):
        spconv.utils.VoxelGeneratorV2(*settings, block_filtering=True)
