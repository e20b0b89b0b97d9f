"""Fixtures for what is not installed with the test extra: public data files, and PyTorch."""

import importlib
import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_folder():
    """The public sample files, which are not ours to commit."""
    if not (folder := os.environ.get("XSPARSE_TEST_DATA")):
        pytest.skip("the public sample files are absent; set XSPARSE_TEST_DATA to their folder")
    return Path(folder).resolve(strict=True)


@pytest.fixture(scope="session")
def torch():
    """PyTorch. Without it a test skips, but fails in CI."""
    try:
        return importlib.import_module("torch")
    except ImportError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"PyTorch is needed: {error}")
