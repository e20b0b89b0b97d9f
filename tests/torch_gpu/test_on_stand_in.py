"""Runs `streams.py` and `workloads.py`, in a process whose PyTorch has the GPU of `stand_in`."""

import shutil
import sys
from pathlib import Path

import pytest

from tests.nested_pytest import assert_passed, run_pytest


@pytest.mark.exhaustive
@pytest.mark.parametrize("module", ["streams.py", "workloads.py"])
def test_work_stays_on_the_gpu(torch, xpu, module):
    if sys.platform != "linux" or xpu.is_gpu or not torch.__version__.startswith("2.13.0+cpu"):
        pytest.skip(
            "the stand-in is for the SYCL CPU device and PyTorch 2.13's CPU build, on Linux"
        )
    if not shutil.which("g++"):
        pytest.skip("the stand-in needs g++")
    assert_passed(run_pytest("-p", "tests.torch_gpu.stand_in", Path(__file__).with_name(module)))
