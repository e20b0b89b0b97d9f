"""Every case on dense arrays, in each dtype, contiguous and not."""

import itertools

import numpy as np
import pytest

from conformance.inputs import DTYPES, views

from .cases import CASES
from .trials import described, lacks, sampled
from .verdict import takes_device, verify

# In the order in which `views` yields them.
STRIDES = ["contiguous", "offset", "strided", "reversed", "transposed"]
_REPRESENTATIVE = ["bool", "int64", "uint8", "float32", "float64", "complex64"]


def _trials():
    """Each case in each dtype, with all but a few of its dtypes marked as extra."""
    for case, dtype in itertools.product(CASES.values(), DTYPES):
        # int64 is what a list of whole numbers becomes, so every function meets it.
        usual = dtype == "int64" or (dtype in _REPRESENTATIVE and case.requires(dtype))
        yield pytest.param(case.name, dtype, marks=() if usual else pytest.mark.extra)


@pytest.mark.parametrize(("name", "dtype"), list(_trials()))
def test_dense(name, dtype, device, support, request):
    case, cell = CASES[name], support(name, device, dtype, "dense")
    if lacks(device, dtype):
        cell.note("absent")
        return
    for place, call in enumerate(case.calls(dtype, device.has_float64)):
        arrays = call.arrays()
        ways = STRIDES if arrays else ["default device", "named device"][: 1 + takes_device(case)]
        for way in sampled(ways, place, request, first=len(ways)):
            with described(case, call, way):
                operands = [_placed(array, way) for array in arrays]
                try:
                    results, used_host = verify(
                        case, call, operands, device, name_device=way == "named device"
                    )
                except TypeError:
                    if case.requires(dtype):
                        raise
                    cell.note("refused")
                    continue
                assert all(result.format == "dense" for result in results)
                if not call.error:
                    cell.note("host" if used_host else "yes")


def _placed(array, strides):
    # A copy, because the cpu backend would share the memory that the result is compared with.
    *_, view = itertools.islice(views(np.array(array)), STRIDES.index(strides) + 1)
    return view
