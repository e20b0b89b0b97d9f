"""One test for each operation in the registry, so that none can be added without a case."""

import difflib

import pytest

from xsparse.ops import registry

from .trial import try_operation


@pytest.mark.parametrize("name", registry())
def test_operation(device, name):
    try_operation(registry()[name], device)


def test_no_method_is_a_misspelt_operation(device):
    """`implements` rules this out, but nothing checks the methods of a `Primitives`."""
    for method in set(dir(device._backend.primitives)) - set(registry()):
        meant = difflib.get_close_matches(method, registry(), n=1, cutoff=0.93)
        assert method.startswith("_") or not meant, f"{method} never runs; did you mean {meant[0]}?"
