"""The committed SPIR-V matches its source, and the checks that say so can fail."""

import shutil

import pytest

from tools import _manifest
from tools.build_kernels import differences


@pytest.fixture
def copies(tmp_path):
    return tuple(
        shutil.copytree(folder, tmp_path / folder.name)
        for folder in (_manifest.SPIRV, _manifest.KERNELS)
    )


def append(path, extra):
    path.write_bytes(path.read_bytes() + extra)


def test_committed_modules_were_built_from_these_sources():
    assert _manifest.stale_sources() == [], "run `python -m tools.build_kernels`"
    manifest = _manifest.read()
    assert manifest["sources"].keys() == _manifest.source_hashes().keys()
    assert {path.stem for path in _manifest.SPIRV.glob("*.spv")} == manifest["modules"].keys()


def test_an_edited_kernel_is_stale_and_no_other(copies):
    append(copies[1] / "gather.py", b"# edited\n")
    assert _manifest.stale_sources(*copies) == ["gather"]


def test_an_edited_shared_file_makes_every_kernel_stale(copies):
    append(copies[1] / "_team.py", b"# edited\n")
    assert _manifest.stale_sources(*copies) == list(_manifest.source_hashes())


def test_windows_line_endings_are_not_an_edit(copies):
    source = copies[1] / "gather.py"
    source.write_bytes(source.read_bytes().replace(b"\n", b"\r\n"))
    assert _manifest.stale_sources(*copies) == []


def test_a_damaged_or_missing_module_is_found(copies):
    assert differences(copies[0], _manifest.SPIRV) == []
    append(copies[0] / "lengths.spv", bytes(4))
    (copies[0] / "ravel.spv").unlink()
    assert _manifest.stale_sources(*copies) == ["linear_keys", "segments"]
    assert differences(copies[0], _manifest.SPIRV) == ["lengths.spv", "ravel.spv"]
