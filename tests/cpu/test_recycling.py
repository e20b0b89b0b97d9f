"""Memory is reused only once nothing can reach it, and only so much is kept."""

import weakref

import numpy as np
import pytest

import xsparse as xs
from xsparse.backends.cpu._recycling import Recycler

EXPORTS = {
    "numpy": xs.to_numpy,
    "view of a view": lambda x: np.asarray(x)[3:].view(np.uint64)[::-1],
    "dlpack": np.from_dlpack,
    "memoryview": lambda x: memoryview(xs.to_numpy(x)),
    "subclass": lambda x: np.ma.masked_array(xs.to_numpy(x))[1:],
}


def repeated(value):
    return xs.repeat(xs.asarray([value], device="cpu"), 2**18)


@pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)
def test_an_export_outlives_its_array(export):
    kept = export(repeated(1))
    for _ in range(3):
        repeated(2)
    assert (np.asarray(kept) == 1).all()


def test_a_block_is_reused_after_its_last_view_has_gone():
    recycler = Recycler(2**20)
    view = recycler.lend(1000)[:10]
    address = view.ctypes.data
    other = recycler.lend(1000)
    assert not np.shares_memory(view, other)
    del view
    assert recycler.lend(900).ctypes.data == address
    assert address % 64 == 0


def test_idle_memory_is_bounded_and_dropped_when_the_work_grows():
    recycler = Recycler(3500)
    loans = [recycler.lend(1000) for _ in range(10)]
    blocks = [weakref.ref(loan.base.obj) for loan in loans]
    loans.clear()
    assert [block() is not None for block in blocks] == [False] * 7 + [True] * 3
    recycler.lend(2000)
    assert not any(block() is not None for block in blocks)
