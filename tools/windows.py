"""Run xsparse on Windows' Python, under Wine: the demo, the self-test and the portable tests.

It needs Debian 12, uv and micromamba, and installs nothing outside the user's cache.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

from . import _wine

# Each is a process of its own, which bounds the memory that compiled kernels take.
_TESTS = (
    "tests/xpu",
    "conformance --device cpu",
    "tests/cpu",
    "tests/fusion",
)
_STEPS = {
    "demo": ["xsparse demo"],
    "check": [f"xsparse check --device {name} --timeout 600" for name in ("cpu", "xpu")],
    "tests": [f"pytest -q -p no:cacheprovider {paths}" for paths in _TESTS],
}


def _passes(command: list[str]) -> bool:
    print(f"\n== python -m {' '.join(command)}", flush=True)
    with tempfile.TemporaryDirectory() as elsewhere:  # The command must be the wheel's.
        folder = _wine.PROJECT if command[0] == "pytest" else Path(elsewhere)
        return not _wine.python("-m", *command, folder=folder)


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(prog="python -m tools.windows", description=__doc__)
    option = parser.add_argument
    option("--only", action="append", choices=_STEPS, help="run this step; may be repeated")
    option("--pytest", nargs=argparse.REMAINDER, help="run pytest with the remaining arguments")
    arguments = parser.parse_args()
    steps = arguments.only or (() if arguments.pytest else _STEPS)
    commands = [command.split() for step in steps for command in _STEPS[step]]
    commands += [["pytest", *arguments.pytest]] if arguments.pytest else []
    _wine.install("test", "torch")
    failed = [f"failed: {' '.join(command)}" for command in commands if not _passes(command)]
    sys.exit("\n".join(failed) or None)


if __name__ == "__main__":
    main()
