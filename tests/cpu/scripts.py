"""Runs a script in a new interpreter, for what is settled once per process."""

import os
import subprocess
import sys
from pathlib import Path

PRELUDE = """
import os, sys, warnings
import numpy as np
import xsparse as xs
from tests.cpu import loops, workloads

warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
backend = xs.empty(0).device._backend
"""
ROOT = Path(__file__).parents[2]


def run_script(code, *, folder=ROOT, **environment):
    """Return what `code` prints. It imports xsparse from `folder`, and None unsets a variable."""
    variables = os.environ | {"XSPARSE_DEVICE": "cpu", "PYTHONPATH": str(ROOT)} | environment
    done = subprocess.run(
        [sys.executable, "-W", "error", "-c", PRELUDE + code],
        cwd=folder,
        env={name: str(value) for name, value in variables.items() if value is not None},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout.strip()
