"""The device fixtures, and the names that docstring examples use."""

import numpy as np
import pytest

import xsparse as xs

pytest_plugins = ["conformance.devices", "conformance.report"]


@pytest.fixture(autouse=True)
def _doctest_names(doctest_namespace):
    doctest_namespace.update(np=np, xs=xs)
