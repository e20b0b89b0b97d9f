"""The solvers and the generator on a device that has no float64, as many GPUs do not."""

from tests.nested_pytest import assert_passed, run_pytest


def test_float32_is_enough(xpu):
    tests = "conformance/solvers", "conformance/test_random.py", "tests/solvers/test_examples.py"
    chosen = (
        "(float32 and (scipys or eigsh or least_squares or direct or shift or modes)) "
        "or stream or poisson or topics or preconditioner or without_mass"
    )
    assert_passed(run_pytest(*tests, "-k", chosen, "--device", "xpu", XSPARSE_XPU_FLOAT64="0"))
