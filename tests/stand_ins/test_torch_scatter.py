"""torch_scatter's functions, against a loop over the groups."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

REDUCTIONS = {
    "sum": torch.sum,
    "mean": lambda x: x.sum() / max(len(x), 1),
    "mul": torch.prod,
    "max": lambda x: x[x.argmax()] if len(x) else x.sum(),
    "min": lambda x: x[x.argmin()] if len(x) else x.sum(),
    "logsumexp": lambda x: x.logsumexp(0) if len(x) else x.sum(),
}
LAYOUTS = [  # The source's shape, the index's, how that lies against the source, and the axis.
    ((7, 3), (7,), (7, 1), 0),
    ((2, 7), (7,), (1, 7), -1),
    ((2, 7, 3), (2, 7), (2, 7, 1), 1),
    ((2, 3, 7), (2, 1, 7), (2, 1, 7), -1),
    ((7, 2), (7, 2), (7, 2), 0),
]


def by_loop(function, src, index, dim, size):
    src, index = src.movedim(dim, -1), index.expand(src.shape).movedim(dim, -1)
    lines = np.ndindex(src.shape[:-1])
    results = [function(src[line][index[line] == group]) for line in lines for group in range(size)]
    return torch.stack(results).view(*src.shape[:-1], size).movedim(-1, dim)


@pytest.mark.parametrize(("shape", "given", "meant", "dim"), LAYOUTS)
def test_scatters_along_any_axis(load, device, shape, given, meant, dim):
    module, index = load("torch_scatter"), torch.randint(4, given)
    src = torch.randint(1, 4, shape).float().requires_grad_()  # With ties.
    for name, function in REDUCTIONS.items():
        found = getattr(module, f"scatter_{name}")(src, index, dim, dim_size=5)
        found = found[0] if name in ("max", "min") else found
        expected = by_loop(function, src, index.view(meant), dim, 5)
        torch.testing.assert_close(found, expected)
        upstream = torch.randn_like(found)
        gradients = (torch.autograd.grad(y, src, upstream) for y in (found, expected))
        torch.testing.assert_close(*gradients)


def test_extremes_say_where_they_were(load, device):
    src, index = torch.tensor([[5, 7, 7], [3, 1, 2]]), torch.tensor([[0, 2, 2], [1, 1, 1]])
    values, places = load("torch_scatter").scatter_max(src, index)
    assert (values.tolist(), places.tolist()) == ([[5, 0, 7], [0, 3, 0]], [[0, 3, 1], [3, 0, 3]])


def test_out_takes_part(load):
    module, src, index = load("torch_scatter"), torch.tensor([2.0, 4.0]), torch.tensor([0, 0])
    for reduce, expected in {"add": 9, "mul": 24, "mean": 4.5, "max": 4, "min": 2}.items():
        out = torch.tensor([3.0, -1.0])
        assert module.scatter(src, index, 0, out, reduce=reduce) is out
        assert out.tolist() == [expected, -1]


def test_means_of_integers_round_as_each_original_does(load):
    module, src, index = load("torch_scatter"), torch.tensor([-1, -2]), torch.tensor([0, 0])
    assert module.scatter_mean(src, index).item() == -2
    assert module.segment_coo(src, index, reduce="mean").item() == -1


def test_segments_ignore_rows_outside_them(load, device):
    module, src = load("torch_scatter"), torch.randn(6, 2)
    indptr, index = torch.tensor([1, 3, 3, 5]), torch.tensor([-1, 0, 0, 2, 2, -1])
    for reduce in ("sum", "mean", "max", "min"):
        expected = by_loop(REDUCTIONS[reduce], src, index[:, None], 0, 3)
        torch.testing.assert_close(module.segment_csr(src, indptr, reduce=reduce), expected)
        torch.testing.assert_close(
            module.segment_coo(src[1:5], index[1:5], reduce=reduce), expected
        )
    assert torch.equal(module.gather_csr(src[:3], indptr - 1), src[[0, 0, 2, 2]])
    with pytest.raises(ValueError, match="indptr must rise"):
        module.segment_csr(src, indptr.flip(0))


def test_statistics_of_each_group(load, device):
    module, src, index = load("torch_scatter.composite"), torch.randn(2, 6), torch.arange(6) % 2
    groups = src.view(2, 3, 2)
    torch.testing.assert_close(module.scatter_softmax(src, index), groups.softmax(1).view(2, 6))
    logs = module.scatter_log_softmax(src, index)
    torch.testing.assert_close(logs, groups.log_softmax(1).view(2, 6))
    torch.testing.assert_close(module.scatter_std(src, index), groups.std(1))


def test_an_index_out_of_range_is_refused(load):
    with pytest.raises(IndexError, match="holds 1, which is out of range for size 1"):
        load("torch_scatter").scatter_sum(torch.ones(2, 2), torch.eye(2).long(), 0, dim_size=1)


@pytest.mark.parametrize("index", [[0, 0.5], [[0, 0.5], [1, 0]], [[True, False], [False, True]]])
def test_an_index_must_hold_integers_in_any_layout(load, index):
    with pytest.raises(TypeError, match="index must hold integers"):
        load("torch_scatter").scatter_sum(torch.ones(2, 2), torch.tensor(index), 0)
