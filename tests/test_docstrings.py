"""Whatever is public and not the standard's describes its parameters and its result."""

import importlib
import inspect
import re

import pytest

from conformance.standard import names
from tests.test_public_interface import MODULES
from xsparse.ops import registry

STANDARD = {*f"{names.MAIN} {names.LINALG} {names.FFT}".split(), "__array_namespace_info__"}


def is_ours(value):
    return getattr(value, "__module__", "").startswith(("array_api", "xsparse"))


def sections(value):
    """Split a NumPy-style docstring by its headings."""
    _, *parts = re.split(r"^(\w+)\n-{3,}\n", inspect.cleandoc(value.__doc__ or ""), flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def described(section):
    """Return the names in a section that have a description under them."""
    entries = re.findall(r"^(\S[^:\n]*).*\n +\S", section, flags=re.M)
    return {name.strip(" *") for entry in entries for name in entry.split(",")}


def omissions(value):
    """List what the docstring of a function or a class leaves out."""
    if not value.__doc__:
        return ["docstring"]
    found, is_class = sections(value), inspect.isclass(value)
    if is_class and not any(map(has_constructor, filter(is_ours, value.__mro__))):
        return []
    signature = inspect.signature(value)
    listed = described(found.get("Parameters", ""))
    if is_class:
        listed |= described(found.get("Attributes", ""))
    missing = [name for name in signature.parameters if name not in {"self", "cls", *listed}]
    has_result = not is_class and signature.return_annotation not in (None, "None")
    if has_result and not described(found.get("Returns") or found.get("Yields", "")):
        missing.append("result")
    return missing


def has_constructor(cls):
    return "__init__" in vars(cls) or "_fields" in vars(cls)


def methods(cls):
    """Yield our public methods, but for those whose docstring is another library's."""
    foreign = [base for base in cls.__mro__ if not is_ours(base)]
    for name in dir(cls):
        member = inspect.getattr_static(cls, name, None)
        member = getattr(member, "__func__", member)
        if name.startswith("_") or not inspect.isfunction(member) or not is_ours(member):
            continue
        if member.__doc__ or not any(hasattr(base, name) for base in foreign):
            yield member


def documented(module):
    for name in module.__all__:
        value = getattr(module, name)
        if not callable(value) or not is_ours(value):
            continue
        if inspect.isclass(value):
            yield from (value, *methods(value))
        elif not is_standard(value):
            yield value


def is_standard(function):
    is_listed = function.__module__.startswith("array_api") and function.__name__ in STANDARD
    return is_listed and "format" not in inspect.signature(function).parameters


def faults(values):
    return {value.__qualname__: missing for value in values if (missing := omissions(value))}


@pytest.mark.parametrize("name", MODULES)
def test_public_names_are_described(name, request):
    if name.startswith("xsparse.torch"):
        request.getfixturevalue("torch")
    assert faults(documented(importlib.import_module(name))) == {}


def test_operations_are_described():
    assert faults(operation.declaration for operation in registry().values()) == {}


def test_an_omission_is_found():
    def function(x, y, *, z) -> int:
        """Do something with `y`.

        Parameters
        ----------
        x
            Described.
        z
        """

    assert omissions(function) == ["y", "z", "result"]
