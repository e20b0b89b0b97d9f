"""``xsparse check`` as a user runs it: exit statuses, the report, and cases that go badly wrong."""

import getpass
import json
import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from xsparse.cli import main
from xsparse.cli._check._privacy import scrubbed

ROOT = Path(__file__).parents[2]
SITES = [ROOT, ROOT / "tests/check/site", ROOT / "tests/plugin/site"]
WRAPPER = """
from array_api_strict import *
from array_api_strict import __array_api_version__, __array_namespace_info__
"""


def run(*arguments, cwd=ROOT, path=(), **variables):
    variables["PYTHONPATH"] = os.pathsep.join(map(str, [*path, *SITES]))
    command = [sys.executable, "-P", *arguments]
    return subprocess.run(
        command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True, timeout=600
    )


def check(line, **options):
    return run("-m", "xsparse", "check", *line.split(), **options)


def only(names):
    return " ".join(f"--only {name}" for name in names.split())


def test_a_crash_or_a_hang_is_one_cases_failure():
    cases = only("cos " + "sin tan sinh cosh asin acos atan ".replace(" ", "/float32 "))
    done = check(f"--device troubled --json --timeout 8 {cases}", PYTHONOPTIMIZE="1")
    report = json.loads(done.stdout)
    assert (done.returncode, report["ok"], done.stderr) == (1, False, "")
    failures = {each["function"]: each for each in report["failures"]}
    assert {name: each["kind"] for name, each in failures.items()} == {
        "sin": "crash",
        "cos": "hang",
        "tan": "crash",
        "sinh": "wrong",
        "asin": "wrong",
        "atan": "wrong",
    }
    assert "signal 9" in failures["sin"]["message"]
    assert failures["sin"]["call"] == "sin(float32[3, 5, 71]), contiguous"
    assert failures["sinh"]["message"] == "OSError: <user> on <host> cannot open <path>"
    (summary,) = report["checked"]
    assert summary["passed"] == 2  # Of cosh and acos.
    assert list(summary["skipped"]) == ["cos hung in another case"]
    assert run("-c", failures["tan"]["reproduce"]).returncode == 1
    assert run("-c", failures["atan"]["reproduce"]).returncode == 0


def test_the_report_outlives_a_device_that_cannot_be_opened_again(tmp_path):
    done = check(f"--device troubled --json {only('log2')}", cwd=tmp_path)
    report = json.loads(done.stdout)
    assert done.returncode == 1
    crash, restart = report["failures"]
    assert (crash["case"], crash["kind"]) == ("log2/float16", "crash")
    assert "the driver does not answer" in restart["message"]
    assert list(report["checked"][0]["skipped"]) == ["no new process could start on the device"]


def test_a_namespace_in_the_current_folder(tmp_path):
    (tmp_path / "mine.py").write_text(f"{WRAPPER}\nceil = floor\n")
    done = check(f"--namespace mine {only('ceil floor')}", cwd=tmp_path)
    assert done.returncode == 1
    assert done.stdout.count("FAILED") == 1
    assert "FAILED ceil: ceil(float32[" in done.stdout
    assert len(done.stdout.splitlines()) < 8

    report = json.loads(check("--namespace mine --json --only ceil/float32", cwd=tmp_path).stdout)
    script = report["failures"][0]["reproduce"]
    assert "xsparse" not in script
    wrong, right = (
        run("-c", each, path=[tmp_path]).stdout
        for each in (script, script.replace("mine", "array_api_strict"))
    )
    assert wrong != right != ""


def test_a_namespace_is_judged_by_what_it_declares(tmp_path):
    flags = "api_version='2023.12', boolean_indexing=False, data_dependent_shapes=False"
    setup = f"import array_api_strict as xp; xp.set_array_api_strict_flags({flags})"
    (tmp_path / "older.py").write_text(f"{setup}\n{WRAPPER}\n__array_api_version__ = '2023.12'")
    names = only("diff/int8 nonzero/int8 __getitem__/int8 add/int8 take/int8 repeat/int8")
    done = check(f"--namespace older --json {names}", cwd=tmp_path)
    report = json.loads(done.stdout)
    assert (done.returncode, report["failures"]) == (0, []), done.stdout
    assert (report["checked"][0]["passed"], sum(report["checked"][0]["skipped"].values())) == (4, 2)


def test_only_the_full_kit_wants_pytest(tmp_path):
    hide = "import sys; sys.modules.update(pytest=None)"
    (tmp_path / "sitecustomize.py").write_text(hide)
    line = f"--device toy --json {only('ops/segments add/int8')}"
    (summary,) = json.loads(check(line, path=[tmp_path]).stdout)["checked"]
    assert (summary["failed"], summary["skipped"]) == (0, {})

    line = f"--device toy --json --full {only('standard/test_objects/test_namespace')}"
    assert json.loads(check(line).stdout)["checked"][0]["passed"] == 1
    (summary,) = json.loads(check(line, path=[tmp_path]).stdout)["checked"]
    assert "pip install pytest" in next(iter(summary["skipped"]))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--device tpu", "no backend provides the device 'tpu'"),
        ("--device cpu --only nothing", "no function or case is named 'nothing'"),
        ("--namespace no_such_module", "cannot import no_such_module"),
        ("--namespace json", "json is not an Array API namespace"),
        ("--namespace array_api_strict --device tpu", "has no device 'tpu'"),
        ("--namespace dies", "before any case could run, the process exited with status 3"),
        ("--timeout 0", "positive"),
    ],
)
def test_what_cannot_run_gets_one_line(line, cause, capsys, tmp_path, monkeypatch):
    (tmp_path / "dies.py").write_text("import os; os._exit(3)")
    monkeypatch.chdir(tmp_path)
    assert main(["check", *line.split()]) == 2
    out, error = capsys.readouterr()
    assert (out, error.count("\n")) == ("", 1)
    assert cause in error


@pytest.mark.parametrize(
    "path",
    ["/srv/ada/k.so", "'/srv/Ada King/k.so'", r"C:\Users\ada\k.dll", "~/ada", "file=/srv/ada"],
)
def test_a_path_is_scrubbed(path):
    assert "ada" not in scrubbed(f"cannot load {path}: 1/2 done").lower().replace("load", "")
    assert scrubbed(f"{path} 1/2 of add/int8").endswith(" 1/2 of add/int8")


def test_names_are_scrubbed():
    assert scrubbed(f"{getpass.getuser()}@{platform.node()}") == "<user>@<host>"
