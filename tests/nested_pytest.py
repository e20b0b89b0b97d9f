"""Runs pytest in a new process, for settings that a library reads once, when it is imported."""

import os
import subprocess
import sys
from pathlib import Path


def run_pytest(*arguments, launcher=(), **environment):
    command = [sys.executable, *launcher, "-m", "pytest", "-q", "--tb=short", "--maxfail=10"]
    return subprocess.run(
        [*command, "-p", "no:cacheprovider", *map(str, arguments)],
        cwd=Path(__file__).parents[1],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
    )


def assert_passed(run):
    assert run.returncode == 0, run.stdout[-8000:] + run.stderr[-2000:]
