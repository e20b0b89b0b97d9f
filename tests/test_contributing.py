"""The contributor's guide works when it is followed to the letter, in a copy of the tree."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
GUIDE = (ROOT / "CONTRIBUTING.md").read_text().partition("## Add an operation")[2]
# Each block is the file that was named last before it.
FILES = {
    re.findall(r"`([\w/]+/intervals\.py)`", GUIDE[: block.start()])[-1]: block[1]
    for block in re.finditer(r"^```py\n(.*?)^```", GUIDE, re.M | re.S)
}
COMMANDS = re.search(r"^```sh\n(.*?)^```", GUIDE, re.M | re.S)[1].splitlines()


def follow(folder, files, commands):
    for name in ("array_api", "xsparse", "conformance", "tests", "tools", "docs"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("conftest.py", "pyproject.toml"):
        shutil.copy(ROOT / name, folder)
    for name in files:
        (folder / name).write_text(FILES[name])
    for command in commands:
        words = [sys.executable, "-m", *shlex.split(command.removeprefix("python -m "))]
        environment = os.environ | {"PYTHONPATH": str(folder)}
        done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{command}\n{done.stdout[-4000:]}{done.stderr[-2000:]}"
    return done.stdout


def test_the_steps_for_the_host(tmp_path):
    tests = "conformance/ops/test_operations.py tests/test_docstrings.py"
    command = f"pytest -v {tests} --device cpu -k 'widths or operations_are_described'"
    printed = follow(tmp_path, [name for name in FILES if "xpu" not in name], [command])
    assert "test_operation[cpu-widths] PASSED" in printed


def test_every_step(tmp_path, xpu, pytestconfig):
    if not pytestconfig.getoption("exhaustive"):
        pytest.skip("needs --exhaustive, the linters and the kernel compiler")
    style = [f"ruff {check} {' '.join(FILES)}" for check in ("check", "format --check")]
    follow(tmp_path, FILES, [*style, *COMMANDS])
