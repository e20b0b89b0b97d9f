"""A search whose indices and distances each fit in the host's memory, but not together."""

import numpy as np
import pytest

import xsparse as xs
from xsparse.backends.cpu import _memory


@pytest.mark.parametrize(
    ("search", "options", "size"),
    [(xs.spatial.radius, {"r": 1}, "48,000,000"), (xs.spatial.knn, {"k": 2000}, "64,000,000")],
)
def test_it_is_refused_with_its_size(monkeypatch, search, options, size):
    points = xs.asarray(np.zeros((2000, 3), "f4"), device="cpu")
    monkeypatch.setattr(_memory, "_LIMIT", 40_000_000)
    with pytest.raises(MemoryError, match=f"4,000,000 neighbours .* {size} bytes"):
        search(points, **options)
