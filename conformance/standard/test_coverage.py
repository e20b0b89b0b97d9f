"""The table leaves nothing out, and its checks can fail."""

import dataclasses

import numpy as np
import pytest

import array_api
import xsparse as xs
from array_api.backend import note_transfer
from array_api.extend import recorded

from ..inputs import DTYPES
from . import names
from .cases import CASES
from .table import call
from .verdict import SCALAR_BYTES, verify


def test_every_name_has_a_case():
    main, linalg, fft = names.MAIN.split(), names.LINALG.split(), names.FFT.split()
    assert [len(set(each)) for each in (main, linalg, fft)] == [135, 25, 14]
    wanted = {*main, *(f"linalg.{name}" for name in linalg), *(f"fft.{name}" for name in fft)}
    wanted |= {f"__{name}__" for name in names.OTHER_OPERATORS.split()}
    for form in ("", "r", "i"):
        wanted |= {f"__{form}{name}__" for name in names.ARITHMETIC_OPERATORS.split()}
    wanted |= {name for name in array_api.__all__ if name.startswith("nan") and name != "nan"}
    assert wanted - set(CASES) == set()


def test_every_case_would_show_a_trip_to_the_host():
    without_data = {"can_cast", "result_type", "finfo", "iinfo"}
    for case in CASES.values():
        dtype = min(filter(case.requires, DTYPES), key=lambda name: np.dtype(name).itemsize)
        calls = [each for each in case.calls(dtype) if not each.error]
        assert calls, case.name
        sizes = [array.nbytes for each in calls for array in each.arrays() if array.ndim]
        assert case.name in without_data or not sizes or max(sizes) > SCALAR_BYTES, case.name


def _changes_input(x):
    result = -x
    x[0] = 9
    return result


@recorded
def _visits_host(x):
    note_transfer(x.size * x.dtype.itemsize)
    return -x


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (lambda x: -x * (1 + 2e-7), "values differ"),
        (lambda x: 0 - x, "1 of 200 values differ"),
        (lambda x: xs.where(x == 5, xs.nan, -x), "1 of 200 values differ"),
        (lambda x: xs.astype(-x, xs.float16), "float16"),
        (lambda x: -x[None], r"\(1, 200\)"),
        (lambda x: -xs.to_numpy(x), "not an array|crossed"),
        (_changes_input, "input was changed"),
        (_visits_host, "800 bytes crossed"),
    ],
)
def test_a_fault_is_found(faulty, message, device):
    values = np.arange(200, dtype=np.float32)

    def check(function):
        def method(x):
            return function(x) if isinstance(x, xs.Array) else -x

        case = dataclasses.replace(CASES["negative"], method=method)
        verify(case, call(values), [xs.asarray(values.copy())], device)

    check(xs.negative)
    with pytest.raises(AssertionError, match=message):
        check(faulty)
