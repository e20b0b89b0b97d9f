"""Runs the Array API consortium's test suite on one device, from a checkout made beforehand."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from pathlib import Path

import xsparse as xs


def main() -> int:
    """Run the suite and return pytest's exit status."""
    parser = argparse.ArgumentParser(
        prog="python -m conformance.official",
        description=__doc__,
        epilog="Other arguments go to pytest, as in: -k linalg --max-examples 20",
        allow_abbrev=False,
    )
    parser.add_argument("checkout", type=Path, help="data-apis/array-api-tests, with its submodule")
    parser.add_argument("--device", default="cpu", help="the device to test (default: cpu)")
    options, for_pytest = parser.parse_known_args()
    if not (options.checkout / "array-api" / "src").is_dir():
        parser.error(
            f"{options.checkout} lacks the suite or its array-api submodule; get both with "
            "git clone --recurse-submodules https://github.com/data-apis/array-api-tests"
        )
    try:
        device = xs.empty(0, device=options.device).device
    except (RuntimeError, ValueError) as error:
        parser.error(str(error))
    command = [sys.executable, "-m", "pytest", "-o", "testpaths=array_api_tests"]
    command += ["--derandomize", "--disable-deadline"]
    expected = Path(__file__).resolve().with_name(f"{device.kind}-xfails.txt")
    if expected.exists():
        command.append(f"--xfails-file={expected}")
    environment = {"ARRAY_API_TESTS_MODULE": "array_api", "XSPARSE_DEVICE": str(device)}
    return subprocess.call(
        [*command, *for_pytest], cwd=options.checkout, env=os.environ | environment
    )


if __name__ == "__main__":
    sys.exit(main())
