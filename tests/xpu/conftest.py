"""Fixtures for tests of the xpu backend's own machinery."""

import os
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def backend(xpu):
    return xpu._backend


@pytest.fixture
def fresh_process():
    """Run a script in a new interpreter with some variables set, or unset by None."""

    def run(script, **settings):
        environment = {k: v for k, v in (os.environ | settings).items() if v is not None}
        command = [sys.executable, "-c", textwrap.dedent(script)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def explain():
    """A script that prints why there is no xpu device, or nothing."""
    return """
import xsparse as xs
try:
    xs.zeros(1, device="xpu")
except RuntimeError as error:
    print(error)
"""
