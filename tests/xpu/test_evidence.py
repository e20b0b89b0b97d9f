"""The replay, the trace and the real driver pass our kernels, and each can fail."""

import os
import shutil

import numpy as np
import pytest

import xsparse as xs
from array_api.backend import Pairs
from tools import _access, _capture, _corpus, _generated, _oclgrind, _races
from tools._launches import Span, save
from tools._recording import recording
from xsparse.ops.convolution import convolve
from xsparse.ops.ordering import sort_keys


@pytest.fixture(autouse=True)
def _programs(backend):
    if backend.is_gpu:
        pytest.skip("the evidence is gathered on the SYCL CPU device")
    if missing := [name for name in _oclgrind.PROGRAMS if not shutil.which(name)]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{missing} not installed")


@pytest.fixture
def launches():
    rng = np.random.default_rng(0)
    with recording() as recorded:
        keys = xs.asarray(rng.integers(0, 200, 2500))
        sort_keys(keys, 200)
        keys[keys < 50]
        matrix = xs.to_csr(xs.asarray(rng.random((9, 80)) < 0.5, dtype=xs.float32))
        matrix @ xs.ones(80, dtype=xs.float32)
        each, halves = xs.arange(3, dtype=xs.int32), xs.asarray(np.float16(rng.random((1, 4, 4))))
        convolve(halves[0, ...], halves, False, None, Pairs(each, each, (0, 3)), 3, 1.0)
    return recorded


def test_the_kernels_with_barriers_and_sub_groups_replay_clean(launches):
    assert {"move_digits_groups", "spmm_f4_groups", "convolve_16_f2_groups"} <= set(launches)
    assert {name: fault for name, own in launches.items() if (fault := _races.replay(own))} == {}


@pytest.mark.parametrize("module", ["count_digits_groups", "spmm_f4_groups"])
def test_the_replay_misses_no_deleted_barrier(launches, module):
    assert set(_races.deletions_caught(launches[module])) == {True}


def test_the_replay_sees_a_read_past_the_end_and_a_wrong_result(launches):
    launch = launches["count_digits_groups"][0]
    size, *rest = launch.tiling
    assert "Invalid read" in _races.replay([launch._replace(tiling=(size + 1, *rest))])
    assert "counts: int64 is not what" in _races.replay([launch._replace(after=launch.before)])


def test_arguments_that_overlap_share_a_memory(launches):
    counts, _, out, _ = launches["scan_tiles_groups"][0].arguments
    assert isinstance(counts, Span)
    assert counts[:2] == out[:2]


def test_the_real_driver_takes_our_launches(launches, tmp_path, capfd):
    save(tmp_path / "launches", launches)
    assert _capture.launch_all(tmp_path / "launches", ["count_digits_groups", "spmm_f4_groups"])
    assert "built 2 modules" in capfd.readouterr().out


def test_the_trace_counts_lines_and_multiply_adds():
    with _access.traced() as counts:
        words = xs.asarray(np.zeros((2048, 16), np.int32))
        xs.asarray(words[:, 0], copy=True)
        copy = counts.pop("generated")
        each = xs.asarray(np.arange(12, dtype=np.int32))
        shares = _access.useful_shares(Pairs(each, each, (0, 12)), 12, 12, 16, 16, counts)
    assert shares == (12 / 16,) * 3  # Pairs are taken eight at a time.
    assert copy["stores"] == copy["store lines"] == 2048 // 16
    assert copy["load lines"] - copy["loads"] == 15 * copy["stores"]  # Its other loads are uniform.


def test_generated_modules_pass_the_same_checks():
    chosen = [each for each in _corpus.samples() if each.name.startswith("fused softmax")]
    assert len(chosen) == 1
    assert list(_generated.faults(chosen, every_gpu=False)) == []


def test_the_checks_of_generated_modules_can_fail():
    def widened(x):
        return xs.astype(x[::16], xs.float64)

    sample = _corpus.Sample("widened", "float32", widened, ((4096,),), most_lines=2)
    float64, scattered = _generated.faults([sample], every_gpu=False)
    assert "declares Float64" in float64
    assert "touches" in scattered
    ((launch,),) = _generated.launches_of([sample]).values()
    cut = [each[:-4] for each in launch.before]
    ends = [each._replace(nbytes=each.nbytes - 4) for each in launch.arguments[:2]]
    stray = launch._replace(before=cut, arguments=ends + launch.arguments[2:])
    assert "Invalid" in _races.replay([stray])
