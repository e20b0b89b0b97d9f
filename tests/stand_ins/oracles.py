"""Searches of one small cloud, written as plain loops, and checks of gradients."""

import torch


def distances(queries, points):
    return (queries[:, None] - points).double().norm(dim=2)


def farthest(points, count, start=0, allowed=None):
    """Once every point is picked all distances are zero, and the first point wins."""
    picks = [start]
    while len(picks) < count:
        gaps = distances(points, points[picks]).amin(1)
        picks.append(int((gaps if allowed is None else gaps * allowed).argmax()))
    return picks[:count]


def hits(points, centre, radius, inner=0):
    gaps = distances(centre[None], points)[0].tolist()
    return [row for row, gap in enumerate(gaps) if gap == 0 or inner <= gap < radius]


def balls(points, centres, radius, width, inner=0):
    """The first hits, padded with the first, or zeros."""
    found = [hits(points, centre, radius, inner) or [0] for centre in centres]
    return [(each + each[:1] * width)[:width] for each in found]


def nearest(points, queries, k):
    gaps, rows = distances(queries, points).sort(dim=1)
    return gaps[:, :k].float(), rows[:, :k]


def integers(*shape):
    return torch.zeros(shape, dtype=torch.int32)


def assert_backward(backward, expected, *leaves):
    """Check a kernel, called with the upstream gradient and a total for each leaf, by autograd."""
    upstream, totals = torch.randn(expected.shape), [torch.zeros(each.shape) for each in leaves]
    backward(upstream, *totals)
    gradients = torch.autograd.grad(expected, leaves, upstream, retain_graph=True)
    torch.testing.assert_close(totals, list(gradients))


def assert_same_with_gradient(found, expected, leaf):
    upstream = torch.randn(expected.shape)
    torch.testing.assert_close(found, expected)
    gradients = (
        torch.autograd.grad(y, leaf, upstream, retain_graph=True) for y in (found, expected)
    )
    torch.testing.assert_close(*gradients)
