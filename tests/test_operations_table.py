"""The manual's table of operations tells what really launches a kernel under each plan."""

import re

import pytest

import xsparse as xs
from array_api.backend import Operation
from array_api.extend import recorded
from conformance.ops.table import CASES, settings_of
from conformance.ops.trial import attempts
from tools.manual import DOCS
from xsparse.ops import registry

ROW = re.compile(r"^\| `\w+\.(\w+)` \|.* \| (?P<chunks>[^|]+) \| (?P<groups>[^|]+) \|$", re.M)
TABLE = {row[1]: row for row in ROW.finditer((DOCS / "operations.md").read_text())}


def test_every_optional_operation_has_a_row():
    assert set(TABLE) == {name for name, each in registry().items() if not each.is_required}


@pytest.fixture
def launches(name, monkeypatch):
    """Collect the dtype of each call that an override of `name` answers by launching a kernel."""
    dtypes, plain = set(), Operation.overridden

    def overridden(operation, *arguments, **named):
        if operation.name != name:
            return plain(operation, *arguments, **named)
        with xs.profile() as calls:
            result = recorded(plain)(operation, *arguments, **named)
        if any(step.startswith("spirv:") for call in calls for step in call.steps):
            dtypes.add(str(getattr(arguments[operation.typed], "dtype", None)))
        return result

    monkeypatch.setattr(Operation, "overridden", overridden)
    return dtypes


@pytest.mark.parametrize("plan", ["chunks", "groups"])
@pytest.mark.parametrize("name", TABLE)
def test_a_cell_is_what_launches(name, plan, xpu, launches, pytestconfig):
    cell = re.sub("some(?!:)", "all", TABLE[name][plan])  # With no list, it is of any dtype.
    claimed = set(re.findall(r"\w+", cell)) - {"some", "composed"}

    def found():
        return {"all"} if launches and "all" in claimed else launches

    for case in CASES[name]:
        for attempt in attempts(case, xpu, [plan], settings_of(case)):
            attempt.run()
            if found() == claimed and not pytestconfig.getoption("exhaustive"):
                return
    assert found() == claimed
