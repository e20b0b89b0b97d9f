"""The conformance suite, run as a backend's author would: on a plugin, and without float64."""

import json
from pathlib import Path

import pytest

import xsparse as xs
from conformance.standard.cases import CASES
from tests.nested_pytest import assert_passed, run_pytest

INSTALLED = {"PYTHONPATH": str(Path(__file__).with_name("site"))}


def test_the_plugin_is_found_only_through_its_entry_point():
    with pytest.raises(RuntimeError, match="no backend provides the device 'toy'"):
        xs.zeros(1, device="toy")
    run = run_pytest("conformance/standard/test_objects.py", "-x", "--device", "toy")
    assert run.returncode == pytest.ExitCode.TESTS_FAILED
    assert "no backend provides the device 'toy'" in run.stdout


def test_the_suite_passes_on_the_plugin(tmp_path, pytestconfig):
    path, is_whole = tmp_path / "support.json", pytestconfig.getoption("exhaustive")
    sample = [] if is_whole else ["-p", "tests.plugin.sampling"]
    options = ["--device", "toy", "--support-table", path, *sample]
    assert_passed(run_pytest("conformance", *options, **INSTALLED))
    functions = set(json.loads(path.read_text()))
    assert functions == set(CASES) if is_whole else set() < functions < set(CASES)


def test_the_table_is_written_under_xdist(tmp_path):
    path, details = tmp_path / "support.md", tmp_path / "support.json"
    options = ["--device", "toy", "-n", 2, "--support-table", path, "--support-table", details]
    tests = "conformance/standard/test_dense.py", "conformance/standard/test_sparse.py"
    chosen = "cholesky or signbit"
    assert_passed(run_pytest(*tests, "--exhaustive", "-k", chosen, *options, **INSTALLED))
    table = json.loads(details.read_text())
    assert table["signbit"]["toy"]["dense"]["float64"] == "absent"
    assert table["signbit"]["toy"]["csr"]["float32"] == "yes"
    assert table["linalg.cholesky"]["toy"]["coo"]["float32"] == "refused"
    assert path.read_text().splitlines() == [
        "| Functions | toy, dense | toy, sparse |",
        "| --- | --- | --- |",
        "| `signbit` | bool, int, uint, float16, float32 | coo, hybrid, csr |",
        "| `linalg.cholesky` | bool, int, uint, float32, complex64 | no |",
    ]


def test_xpu_without_float64(xpu, pytestconfig):
    """Integers, which become floats by default, are what could reach float64 unasked."""
    selection = ["conformance"]
    if not pytestconfig.getoption("exhaustive"):
        selection = ["conformance/standard", "-k", "(test_dense and -int64) or objects"]
    assert_passed(run_pytest(*selection, "--device", "xpu", XSPARSE_XPU_FLOAT64="0"))
