"""The kit's ``test_*`` modules as trials, a function at a time. Only these need pytest."""

import ast
import importlib.util
import os
from functools import partial
from pathlib import Path

from ..attempts import Attempt
from ..progress import announce
from .trial import SkipError, Trial

_ROOT = Path(__file__).parents[1]
_KIT = __package__.rpartition(".")[0]
# These only hand the tables to pytest, and the command runs the tables itself.
_DRIVERS = {
    "ops/test_operations/test_operation",
    "standard/test_dense/test_dense",
    "standard/test_dense/test_large",
    "standard/test_sparse/test_sparse",
}


def trials(device):
    """Yield a trial for each test function. No module is imported until its turn."""
    for path in sorted(_ROOT.rglob("test_*.py")):
        module = path.relative_to(_ROOT).with_suffix("").as_posix()
        for node in ast.parse(path.read_bytes()).body:
            name = getattr(node, "name", "")
            if name.lower().startswith("test") and (label := f"{module}/{name}") not in _DRIVERS:
                yield Trial(label, module, [name], partial(_attempts, path, name, device))


def _attempts(path, name, device):
    if not importlib.util.find_spec("pytest"):
        raise SkipError("these need pytest: pip install pytest")
    yield Attempt(name, f"the tests {name} of {path.name}", partial(_run, path, name, device))


def _run(path, name, device):
    import pytest

    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    os.environ.pop("PYTEST_ADDOPTS", None)
    os.environ.pop("CI", None)  # It would make the lack of a second device a failure.
    # The user's own settings and conftest files have no say.
    options = ["-c", os.devnull, "--noconftest", f"--rootdir={_ROOT}", "--import-mode=importlib"]
    options += ["-p", f"{_KIT}.devices", "-p", f"{_KIT}.report", "-p", "no:cacheprovider"]
    options += ["-p", "no:faulthandler", "-x", "-q", "--tb=line", "--exhaustive"]
    log = _Log()
    status = pytest.main([*options, f"--device={device}", f"{path}::{name}"], [log])
    assert not log.failures, log.failures[0]
    assert status == pytest.ExitCode.OK, f"pytest ended with {status!r}"
    if not log.passed:
        raise SkipError("they do not apply to this device")


class _Log:
    """A pytest plugin that keeps what went wrong."""

    def __init__(self):
        self.passed, self.failures = 0, []

    def pytest_runtest_logstart(self, nodeid):
        announce(f"the test {nodeid}")

    def pytest_collectreport(self, report):
        if report.failed:
            self.failures.append(report.longreprtext.splitlines()[-1])

    def pytest_runtest_logreport(self, report):
        self.passed += report.passed and report.when == "call"
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            self.failures.append(crash.message if crash else report.longreprtext)
