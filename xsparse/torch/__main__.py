"""``python -m xsparse.torch SCRIPT [ARGS]``: run a program that was written for CUDA."""

from __future__ import annotations

import argparse
import importlib.util
import runpy
import sys
from pathlib import Path

from .stand_ins import install


def main() -> None:
    """Run the script or module as Python would have."""
    parser = argparse.ArgumentParser(
        prog="python -m xsparse.torch", description="Run a program that was written for CUDA."
    )
    parser.add_argument("-m", action="store_true", dest="is_module", help="SCRIPT names a module")
    parser.add_argument("script", metavar="SCRIPT", help="the program")
    parser.add_argument("arguments", metavar="ARGS", nargs="*", default=[], help="passed on as is")
    given = sys.argv[1:]
    own = next((k + 1 for k, word in enumerate(given) if not word.startswith("-")), len(given))
    options = parser.parse_args(given[:own])
    sys.argv[:] = options.script, *given[own:]
    if options.is_module:
        install()
        if importlib.util.find_spec(options.script.partition(".")[0]) is None:
            parser.exit(2, f"{parser.prog}: there is no module named {options.script!r}\n")
        runpy.run_module(options.script, run_name="__main__", alter_sys=True)
        return
    if not Path(options.script).exists():
        parser.exit(2, f"{parser.prog}: there is no script {options.script!r}\n")
    if not sys.flags.safe_path:
        sys.path[0] = str(Path(options.script).resolve().parent)
    install()
    runpy.run_path(str(Path(options.script).absolute()), run_name="__main__")


if __name__ == "__main__":
    main()
