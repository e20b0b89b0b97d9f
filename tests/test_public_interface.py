"""Every public name and signature is on record, so that a break cannot pass unnoticed.

After adding to the interface, run this file as a script to bring the record up to date.
"""

import importlib
import inspect
from pathlib import Path

import typer

from xsparse.ops import registry

RECORD = Path(__file__).with_name("public_interface.txt")
MODULES = ["array_api", "array_api.backend", "array_api.fft", "array_api.linalg", "xsparse"]
MODULES += [
    "xsparse.dask",
    "xsparse.io",
    "xsparse.nn",
    "xsparse.ops",
    "xsparse.random",
    "xsparse.solvers",
    "xsparse.sparse",
    "xsparse.spatial",
    "xsparse.torch",
    "xsparse.torch.graph",
    "xsparse.torch.spatial",
]


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [parameter.replace(annotation=parameter.empty) for parameter in parameters]
    return str(inspect.Signature(bare))


def describe(name, value):
    yield name + (signature(value) if inspect.isfunction(value) else "")
    if not inspect.isclass(value):
        return
    ours = [base for base in value.__mro__ if base.__module__.startswith(("array_api", "xsparse"))]
    for member in sorted({member for base in ours for member in vars(base)}):
        found = inspect.getattr_static(value, member)
        found = getattr(found, "__func__", found)
        is_operator = member.startswith("__") and inspect.isfunction(found)
        if is_operator or not member.startswith("_"):
            yield from (
                describe(f"{name}.{member}", found)
                if inspect.isfunction(found)
                else [f"{name}.{member}"]
            )


def interface():
    seen = {}
    for module in map(importlib.import_module, MODULES):
        for name in sorted(module.__all__):
            value, full = getattr(module, name), f"{module.__name__}.{name}"
            first = seen.setdefault(id(value), full) if callable(value) else full
            yield from describe(full, value) if first == full else [f"{full} is {first}"]
    for name, operation in registry().items():
        if operation.is_required:  # The others may change in any release.
            yield f"xsparse.ops.{operation.family}.{name}{signature(operation.declaration)}"
    app = typer.main.get_command(importlib.import_module("xsparse.cli._app").app)
    for name, command in sorted(app.commands.items()):
        yield from (f"xsparse {name} {parameter.opts[0]}" for parameter in command.params)


def test_the_interface_is_the_recorded_one(torch):
    recorded, current = set(RECORD.read_text().splitlines()), set(interface())
    assert sorted(recorded - current) == [], "released names and arguments must keep working"
    assert sorted(current - recorded) == [], f"to add these for good, run {__file__}"


if __name__ == "__main__":
    RECORD.write_text("\n".join(interface()) + "\n")
