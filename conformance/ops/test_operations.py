"""One test for each operation in the registry, so that none can be added without a case."""

import pytest

from xsparse.ops import registry

from .trial import try_operation


@pytest.mark.parametrize("name", registry())
def test_operation(device, name):
    try_operation(registry()[name], device)
