"""The pytest plugin that writes what the kit found as a table of function, device and dtype.

Each test leaves its cell in its report, which pytest-xdist carries to the process that writes.
"""

import collections
import itertools
import json
from pathlib import Path

import pytest

from .inputs import DTYPES

_FORMATS = ["dense", "coo", "hybrid", "csr"]
_MARKS = {"host": " (on the host)", "partly": " (some calls)", "failed": " (**FAILED**)"}


def pytest_addoption(parser):
    parser.addoption(
        "--support-table",
        action="append",
        type=Path,
        metavar="PATH",
        help="write the support table to this .md or .json file; may be repeated",
    )


def pytest_configure(config):
    paths = config.getoption("support_table") or []
    for path in paths:
        if path.suffix not in (".md", ".json") or not path.parent.is_dir():
            raise pytest.UsageError(
                f"--support-table needs a .md or .json file in a folder that exists, got {path}"
            )
    if paths and not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Table(paths))


class _Cell:
    def __init__(self, notes):
        self._notes = notes

    def note(self, outcome):
        """Record that a call gave ``yes``, ``host``, ``refused`` or ``absent``."""
        if outcome not in self._notes:
            self._notes.append(outcome)


@pytest.fixture
def support(request):
    """Claim a cell of the table for this test, and return it for notes."""

    def claim(function, device, dtype, format):
        notes = []
        request.node.user_properties.append(
            ("support", [function, str(device), format, dtype, notes])
        )
        return _Cell(notes)

    return claim


class _Table:
    def __init__(self, paths):
        self._paths = paths
        self._cells = {}

    def pytest_runtest_logreport(self, report):
        claimed = dict(report.user_properties).get("support")
        if claimed and report.when == "call":
            *key, notes = claimed
            if notes or not report.passed:
                self._cells[tuple(key)] = _status(set(notes)) if report.passed else "failed"

    def pytest_sessionfinish(self):
        table = {}
        for key in sorted(self._cells, key=_order):
            function, device, format, dtype = key
            row = table.setdefault(function, {}).setdefault(device, {})
            row.setdefault(format, {})[dtype] = self._cells[key]
        for path in self._paths:
            text = json.dumps(table, indent=1) if path.suffix == ".json" else markdown(table)
            path.write_text(text + "\n", encoding="utf-8")


def _order(key):
    function, device, format, dtype = key
    group = (function.startswith("__"), function.rpartition(".")[0])
    return group, function, device, _FORMATS.index(format), DTYPES.index(dtype)


def _status(notes):
    if "failed" in notes:
        return "failed"
    if notes & {"refused", "partly"}:
        return "refused" if notes == {"refused"} else "partly"
    return "host" if "host" in notes else notes.pop()


def markdown(table):
    """Lay out ``table[function][device][format][dtype]``. Functions that agree share a row."""
    devices = sorted({device for row in table.values() for device in row})
    rows = collections.defaultdict(list)
    for function, row in table.items():
        found = [row.get(device, {}) for device in devices]
        cells = [cell for each in found for cell in (_dense_cell(each), _sparse_cell(each))]
        rows[tuple(cells)].append(f"`{function}`")
    header = [
        "Functions",
        *(f"{device}, {how}" for device in devices for how in ("dense", "sparse")),
    ]
    lines = [header, ["---"] * len(header)]
    lines += [[" ".join(functions), *cells] for cells, functions in rows.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _dense_cell(formats):
    return _listed(formats.get("dense", {}), _abridged)


def _sparse_cell(formats):
    """Name the formats that work in every dtype that was tried. The JSON has the dtypes."""
    statuses = {}
    for format in _FORMATS[1:]:
        if found := set(formats.get(format, {}).values()) - {"absent"}:
            statuses[format] = _status(found)
    return _listed(statuses, ", ".join)


def _listed(statuses, join):
    parts = []
    for status in ("yes", *_MARKS):
        if names := [name for name in statuses if statuses[name] == status]:
            parts.append(join(names) + _MARKS.get(status, ""))
    return "; ".join(parts) or ("no" if statuses else "")


def _abridged(names):
    """Name a kind of dtype in place of its members, if all of them are there."""
    if names == DTYPES:
        return "all"
    words = []
    for kind, members in itertools.groupby(DTYPES, lambda name: name.rstrip("0123456789")):
        members = list(members)
        present = [name for name in members if name in names]
        words += [kind] if present == members else present
    return ", ".join(words)
