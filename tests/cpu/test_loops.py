"""What the pool takes to run: a `Loop`, machine code from LLVM IR, or Python."""

import threading

import numpy as np
import pytest

from xsparse.backends.cpu._jit import _pool, link_ir, run_chunks, run_tasks

from .loops import shift
from .scripts import run_script

MISREAD = {
    "strided": np.arange(16)[::2],
    "reversed": np.arange(8)[::-1],
    "transposed": np.arange(8).reshape(2, 4).T,
    "broadcast": np.broadcast_to(np.int64(1), 8),
    "misaligned": np.zeros(65, np.uint8)[1:].view(np.int64),
    "byte-swapped": np.arange(8).astype(np.dtype(np.int64).newbyteorder()),
}
# fields[0][chunk] = fields[1] + slot
RECORD_SLOTS = """
define void @record(i64* %fields, i64 %chunk, i64 %slot) {
  %address = load i64, i64* %fields
  %second = getelementptr i64, i64* %fields, i64 1
  %base = load i64, i64* %second
  %out = inttoptr i64 %address to i64*
  %place = getelementptr i64, i64* %out, i64 %chunk
  %value = add i64 %base, %slot
  store i64 %value, i64* %place
  ret void
}
"""


@pytest.fixture(scope="module")
def code():
    return link_ir(RECORD_SLOTS, "record")


@pytest.mark.parametrize("x", MISREAD.values(), ids=MISREAD)
def test_a_view_that_a_pointer_would_misread_is_refused(x):
    out = np.zeros(8, np.int64)
    shift(8, 3, np.array(x, np.int64, order="C"), 5, out)
    with pytest.raises(ValueError, match=r"argument 0 of the loop shift .* contiguous copy"):
        shift(8, 3, x, 0, out)
    np.testing.assert_array_equal(out, x.ravel() + 5)


@pytest.mark.parametrize("threads", [1, 3])
def test_machine_code_gets_addresses_integers_and_a_slot(code, threads):
    out = np.zeros(1002, np.int64)
    run_chunks(code.addresses["record"], 1000, [out[1::2], np.int32(-7)], threads)
    assert (out[0], out[-1]) == (0, 0)
    assert set(out[1:-1]) <= set(range(-7, threads - 7))


@pytest.mark.parametrize(("field", "error"), [(0.5, TypeError), (2**63, OverflowError)])
def test_a_field_that_is_no_int64_is_refused_before_any_chunk(code, field, error):
    out = np.ones(4, np.int64)
    with pytest.raises(error):
        run_chunks(code.addresses["record"], 4, [out, field], 1)
    assert (out == 1).all()


def test_bad_ir_and_a_missing_name_are_errors():
    with pytest.raises(RuntimeError, match="parsing"):
        link_ir("define")
    with pytest.raises(LookupError, match="other"):
        link_ir(RECORD_SLOTS, "other")


def test_machine_code_runs_on_a_cold_cache_without_numba(tmp_path):
    script = f"""
from xsparse.backends.cpu._jit import link_ir, run_chunks
code, out = link_ir({RECORD_SLOTS!r}, "record"), np.zeros(9, np.int64)
run_chunks(code.addresses["record"], 9, [out, 1], 2)
print(out.all(), "numba" in sys.modules)
"""
    assert run_script(script, NUMBA_CACHE_DIR=tmp_path) == "True False"


def test_the_caller_repeats_a_task_that_failed_in_a_worker(monkeypatch):
    def task(number):
        if threading.current_thread() is not caller:
            has_failed.set()
            raise MemoryError
        assert has_failed.wait(200)
        done.append(number)

    caller, has_failed, done = threading.current_thread(), threading.Event(), []
    monkeypatch.setattr(_pool, "thread_count", lambda _: 2)
    run_tasks(task, 5)
    assert sorted(done) == list(range(5))
    with pytest.raises(ZeroDivisionError):
        run_tasks(lambda number: 1 // number, 5)
