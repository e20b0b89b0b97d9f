"""The device fixtures, and the names that docstring examples use."""

import importlib.util

import numpy as np
import pytest

import xsparse as xs

pytest_plugins = ["conformance.devices", "conformance.report"]
# Collecting docstring examples imports each module, and PyTorch is not in the test extra.
collect_ignore = [] if importlib.util.find_spec("torch") else ["xsparse/torch"]


@pytest.fixture(autouse=True)
def _doctest_names(doctest_namespace):
    doctest_namespace.update(np=np, xs=xs)
