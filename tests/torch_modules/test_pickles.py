"""Models, tensors and rulebooks that version 0.1 pickled load, and give what they gave then."""

import gzip
import pickle
from pathlib import Path

import pytest

import xsparse as xs

torch = pytest.importorskip("torch")


@pytest.fixture
def saved():
    """Small networks of every kind of layer from each name, with their inputs and results."""
    file = Path(__file__).with_name("samples") / "v0.1.pickle.gz"
    return pickle.loads(gzip.decompress(file.read_bytes()))


@pytest.mark.parametrize("name", ["own", "spconv"])
def test_a_model_and_its_tensors_load(saved, name):
    for parts in (saved[name], pickle.loads(pickle.dumps(saved[name]))):
        torch.testing.assert_close(parts["model"](parts["x"]), parts["y"])
        restored = parts["up"](parts["down"])
        torch.testing.assert_close(restored.features, parts["restored"])
        assert torch.equal(restored.indices, parts["x"].indices)


def test_a_voxel_generator_and_a_rulebook_load(saved):
    assert saved["generator"](torch.tensor([[1.5, 0.5]]))[1].tolist() == [[0, 1]]
    x, book = saved["own"]["x"].to_coo(), saved["rulebook"]
    weight = xs.ones((2, 2, 1, 1), dtype=x.dtype, device=x.device)
    y = xs.nn.conv2d(x, weight, stride=2, rulebook=book)
    expected = torch.nn.functional.avg_pool2d(saved["own"]["x"].dense(), 2, divisor_override=1)
    torch.testing.assert_close(torch.tensor(xs.to_numpy(y)).movedim(-1, 1), expected)
