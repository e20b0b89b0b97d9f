"""Writes the pages of the manual that are made from the code: the operations and the reference."""

from __future__ import annotations

import inspect
import re
from pathlib import Path

import xsparse as xs
from array_api.backend import Operation
from array_api.extend import resolve_device
from conformance.standard.names import MAIN
from xsparse.ops import registry

DOCS = Path(__file__).parents[1] / "docs"

_OPERATIONS = """\
# Operations

An operation is a step of an algorithm that a [backend](backends.md) may do in its own way. Its
arguments have been checked, and an override gets a contiguous buffer for each `Array`. `Segments`,
`Pairs` and `Window` are in the [reference](reference.md). `python -m tools.manual` writes this page
from `xsparse/ops/`.

## The primitives

Every backend implements these fourteen.
"""
_OPTIONAL = """
## The optional operations

Each has a composed form, written on the primitives and the standard's functions, which serves where
a backend has no override or declines the call. They follow xsparse's algorithms, and **may change
or go in any release**. The contract of each is its docstring in `xsparse/ops/`.

The table gives the dtypes, of the first array, for which our backends have an override, with a
column for each [launch plan](kernels.md#launch-plans). A GPU takes `groups`. *Large* means above
the size at which `cpu` leaves NumPy, *some* that the override declares a further condition, and †
that it needs a device with float64.

| Operation | Does | `cpu` | `xpu`, `chunks` | `xpu`, `groups` |
|---|---|---|---|---|"""
_COLUMNS = ("cpu", None), ("xpu", "chunks"), ("xpu", "groups")
_REFERENCE = """\
# API reference

`import xsparse as xs` offers every name of the
[Array API standard, 2025.12](https://data-apis.org/array-api/2025.12/API_specification/), and those
below. `mkdocs serve` renders this page from the docstrings, which `help()` shows too.
`python -m tools.manual` lists the names from each module's `__all__`.

::: xsparse
    options:
      preload_modules: [array_api]
      members:
"""
_PACKAGES = (
    "xsparse.nn",
    "xsparse.spatial",
    "xsparse.solvers",
    "xsparse.random",
    "xsparse.io",
    "xsparse.torch",
    "xsparse.torch.graph",
    "xsparse.torch.spatial",
    "xsparse.dask",
    "array_api.backend",
)


def operations_page() -> str:
    """Give each primitive's contract, and what our backends accept of the other operations."""
    operations = registry().values()
    contracts = [_contract(each) for each in operations if each.is_required]
    rows = [_row(each) for each in operations if not each.is_required]
    return "\n".join([_OPERATIONS, "\n\n".join(contracts), _OPTIONAL, *rows, ""])


def reference_page() -> str:
    """List every public name that is not the standard's."""
    standard = {*MAIN.split(), "__array_namespace_info__"}
    ours = [name for name in xs.__all__ if name not in standard and callable(getattr(xs, name))]
    members = "".join(f"        - {name}\n" for name in sorted(ours, key=str.lower))
    return _REFERENCE + members + "".join(f"\n::: {package}\n" for package in _PACKAGES)


def _docstring(operation: Operation[..., object]) -> str:
    return (inspect.getdoc(operation) or "").replace("``", "`")


def _contract(operation: Operation[..., object]) -> str:
    """Turn a NumPy-style docstring into a heading, a signature, prose and a list."""
    signature = str(inspect.signature(operation.declaration)).replace("'", "")
    prose, *sections = re.split(r"^(\w+)\n-{3,}\n", _docstring(operation), flags=re.M)
    lines = [f"### {operation.family}.{operation.name}\n"]
    lines += [f"```py\n{operation.name}{signature}\n```\n", f"{prose.strip()}\n"]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        verb = "" if title == "Parameters" else f"{title} "
        for name, text in re.findall(r"^(\S.*)\n((?: +.*\n?)+)", body, flags=re.M):
            lines.append(f"- {verb}`{name}`: {' '.join(text.split())}")
    return "\n".join(lines)


def _row(operation: Operation[..., object]) -> str:
    summary = _docstring(operation).partition("\n")[0].rstrip(".").replace("|", r"\|")
    cells = [_accepted(operation, kind, plan) for kind, plan in _COLUMNS]
    return f"| `{operation.family}.{operation.name}` | {summary} | {' | '.join(cells)} |"


def _accepted(operation: Operation[..., object], kind: str, plan: str | None) -> str:
    """List the dtypes that have an override, each under its weakest condition."""
    overrides = resolve_device(kind)._backend.primitives.declared_for(operation)
    overrides = [each for each in overrides if each.modes is None or plan in each.modes]
    by_condition: dict[str, list[str]] = {}
    seen: set[str] = set()
    for each in sorted(overrides, key=lambda o: (bool(o.when), bool(o.work), o.needs_float64)):
        names = ["all"] if each.dtypes is None else [dtype.name for dtype in each.dtypes]
        if "all" not in seen and (new := [name for name in names if name not in seen]):
            condition = "some: " if each.when else "large: " if each.work else ""
            by_condition.setdefault(condition, []).extend(n + "†" * each.needs_float64 for n in new)
            seen.update(new)
    parts = (condition + ", ".join(names) for condition, names in by_condition.items())
    return (
        "; ".join(parts).replace("some: all", "some").replace("large: all", "large") or "composed"
    )


PAGES = {"operations.md": operations_page, "reference.md": reference_page}

if __name__ == "__main__":
    for _name, _page in PAGES.items():
        (DOCS / _name).write_text(_page())
