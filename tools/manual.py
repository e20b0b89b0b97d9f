"""Writes the pages of the manual that are made from the code: the operations and the reference."""

from __future__ import annotations

import inspect
import itertools
from pathlib import Path

import xsparse as xs
from array_api.backend import Operation, Override
from array_api.extend import resolve_device
from conformance.standard.names import MAIN
from xsparse.ops import registry

DOCS = Path(__file__).parents[1] / "docs"

_OPERATIONS = """\
# Operations

An operation is a step of an algorithm that a [backend](backends.md) may do in its own way. A
*required* one, a primitive, has no other form. Each of the others has a composed form, which serves
where a backend has none of its own or declines the call. `python -m tools.manual` writes this page
from `xsparse/ops/`.

Arguments are checked already, and are passed by position. In the tables, *large* means above the
size at which `cpu` leaves NumPy, and *some* that the override states a further condition.
"""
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
    "xsparse.solvers",
    "xsparse.random",
    "xsparse.io",
    "xsparse.torch",
    "xsparse.dask",
    "array_api.backend",
)


def operations_page() -> str:
    """Describe each operation, and what our backends accept of it."""
    lines = [_OPERATIONS]
    for family, members in itertools.groupby(registry().values(), lambda each: each.family):
        operations = list(members)
        lines += [f"## {family}\n", f"{inspect.getdoc(inspect.getmodule(operations[0]))}\n"]
        lines += ["| Operation | Required | `cpu` | `xpu` |", "|---|---|---|---|"]
        for each in operations:
            cells = "yes" * each.is_required, _versions(each, "cpu"), _versions(each, "xpu")
            lines.append(f"| `{each.name}` | {' | '.join(cells)} |")
        for each in operations:
            signature = str(inspect.signature(each.declaration)).replace("'", "")
            contract = (inspect.getdoc(each) or "").replace("``", "`")
            lines.append(f"\n```py\n{each.name}{signature}\n```\n\n{contract}")
        lines.append("")
    return "\n".join(lines)


def reference_page() -> str:
    """List every public name that is not the standard's."""
    standard = {*MAIN.split(), "__array_namespace_info__"}
    ours = [name for name in xs.__all__ if name not in standard and callable(getattr(xs, name))]
    members = "".join(f"        - {name}\n" for name in sorted(ours, key=str.lower))
    return _REFERENCE + members + "".join(f"\n::: {package}\n" for package in _PACKAGES)


def _versions(operation: Operation[..., object], kind: str) -> str:
    overrides = resolve_device(kind)._backend.primitives
    return "; ".join(map(_accepted, overrides.declared_for(operation))) or "composed"


def _accepted(override: Override) -> str:
    limits = ["large"] * bool(override.work) + ["some"] * bool(override.when)
    return ", ".join([*limits, *map(str, override.dtypes or ())]) or "all"


PAGES = {"operations.md": operations_page, "reference.md": reference_page}

if __name__ == "__main__":
    for _name, _page in PAGES.items():
        (DOCS / _name).write_text(_page())
