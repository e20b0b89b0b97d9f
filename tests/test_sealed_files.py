"""A file of a cache reads back whole, or not at all."""

import pytest

from xsparse.backends._sealed_files import ignoring_system_errors, read_sealed, write_sealed


def test_any_cut_or_changed_byte_is_refused_and_can_be_written_over(tmp_path):
    path = tmp_path / "new" / "code"
    assert write_sealed(path, b"machine code", stamp=b"source")
    whole = path.read_bytes()
    for place in range(len(whole)):
        flipped = whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]
        for damaged in (whole[:place], flipped):
            path.write_bytes(damaged)
            assert read_sealed(path, b"source") is None
    assert write_sealed(path, b"machine code", stamp=b"source")
    assert read_sealed(path, b"source") == b"machine code"
    assert list(path.parent.iterdir()) == [path]


def test_code_from_another_source_or_under_another_name_is_refused(tmp_path):
    write_sealed(tmp_path / "a", b"code", stamp=b"old")
    assert read_sealed(tmp_path / "a", b"new") is None
    assert read_sealed((tmp_path / "a").rename(tmp_path / "b"), b"old") is None


def test_a_place_that_cannot_hold_a_file_is_no_error(tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path, tmp_path / "file" / "code"):
        assert not write_sealed(path, b"code")
        assert read_sealed(path) is None


def test_a_handlers_timeout_is_not_taken_for_the_disks():
    with pytest.raises(TimeoutError), ignoring_system_errors():
        raise TimeoutError("mine")
