"""Fixtures for what is not installed with the test extra: public data files, and PyTorch."""

import importlib
import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_folder():
    """The public sample files, which are not ours to commit."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("XSPARSE_TEST_DATA") or default)
    if not folder.is_dir():
        pytest.skip("the public sample files are absent; set XSPARSE_TEST_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def torch():
    """PyTorch. Without it a test skips, but fails in CI."""
    try:
        return importlib.import_module("torch")
    except ImportError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"PyTorch is needed: {error}")
