"""Binsparse as others write it, and the guards that every binary or compressed file meets."""

import bz2
import gzip
import io
import json
import lzma
import random
import sys
import tracemalloc
import zipfile

import h5py
import numpy as np
import pytest

import xsparse as xs
from conformance.checks import assert_equal
from xsparse.io import _compression, _source

MATRIX = [[0, 1, 2], [0, 0, 0], [3, 0, 0], [0, 0, 4]]
CSR = {"pointers_to_1": [0, 2, 2, 3, 4], "indices_1": [1, 2, 0, 2], "values": [1, 2, 3, 4]}
BY_COLUMN = {"indices_1": [2, 0, 0, 3], "values": [3, 1, 2, 4]}
LAYOUTS = {
    "CSR": CSR,
    "DCSR": {**CSR, "indices_0": [0, 2, 3], "pointers_to_1": [0, 2, 3, 4]},
    "COOR": {"indices_0": [0, 0, 2, 3], "indices_1": [1, 2, 0, 2], "values": [1, 2, 3, 4]},
    "CSC": {**BY_COLUMN, "pointers_to_1": [0, 1, 2, 4]},
    "DCSC": {**BY_COLUMN, "indices_0": [0, 1, 2], "pointers_to_1": [0, 1, 2, 4]},
    "COOC": {**BY_COLUMN, "indices_0": [0, 1, 2, 2]},
    "DMATR": {"values": np.ravel(MATRIX)},
    "DMATC": {"values": np.ravel(MATRIX, "F")},
}


@pytest.fixture
def binsparse(tmp_path):
    def save(arrays, group="/", types=None, **changes):
        declared = {name: "int64" if name == "values" else "uint64" for name in arrays}
        descriptor = {
            "version": "0.1",
            "format": "CSR",
            "shape": [4, 3],
            "number_of_stored_values": len(arrays["values"]),
            "data_types": declared | (types or {}),
        }
        with h5py.File(tmp_path / "x.h5", "w") as file:
            place = file.require_group(group)
            place.update(arrays)
            place.attrs["binsparse"] = json.dumps({"binsparse": descriptor | changes})
        return tmp_path / "x.h5"

    return save


def npy_bytes(shape, body):
    stream = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, header)
    return stream.getvalue() + body


@pytest.mark.parametrize("layout", LAYOUTS)
def test_binsparse_layouts(layout, binsparse):
    x = xs.io.read(binsparse(LAYOUTS[layout], group="a/b", format=layout))
    assert x.format == {"CSR": "csr", "DMATR": "dense", "DMATC": "dense"}.get(layout, "coo")
    assert_equal(x, MATRIX)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("spell", [str, str.encode, lambda text: text[len('{"binsparse": ') : -1]])
def test_binsparse_in_an_npz(layout, spell, binsparse, tmp_path):
    with h5py.File(binsparse(LAYOUTS[layout], format=layout)) as file:
        np.savez(tmp_path / "x.npz", binsparse=spell(file.attrs["binsparse"]), **LAYOUTS[layout])
    assert_equal(xs.io.read(tmp_path / "x.npz"), MATRIX)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"binsparse": "{"}, "descriptor is not valid"),
        ({"values": [1j, 2, 3, 4]}, "values holds complex128"),
        ({"values": list("abcd")}, "values: it holds <U1"),
        ({"indices_1": None}, "no array 'indices_1'"),
    ],
)
def test_bad_binsparse_in_an_npz(changes, message, binsparse, tmp_path):
    with h5py.File(binsparse(CSR)) as file:
        members = {"binsparse": file.attrs["binsparse"], **CSR, **changes}
    np.savez(tmp_path / "x.npz", **{name: each for name, each in members.items() if each})
    with pytest.raises(ValueError, match=f"x.npz: .*{message}"):
        xs.io.read(tmp_path / "x.npz")


def test_binsparse_structure_and_iso_values(binsparse):
    arrays = {"pointers_to_1": [0, 0, 1], "indices_1": [0], "values": [7]}
    path = binsparse(arrays, shape=[2, 2], structure="skew_symmetric_lower")
    assert_equal(xs.io.read(path), [[0, -7], [7, 0]])
    iso = {"types": {"values": "iso[bint8]"}, "number_of_stored_values": 4}
    assert_equal(xs.io.read(binsparse({**CSR, "values": [1]}, **iso)), np.array(MATRIX) > 0)


def test_binsparse_transposed_custom_levels(binsparse):
    level = {"level_desc": "element"}
    for kind in ("dense", "sparse", "dense"):
        level = {"level_desc": kind, "rank": 1, "level": level}
    arrays = {"pointers_to_1": [0, 0, 1], "indices_1": [2], "values": [1, 2, 3, 4]}
    custom = {"level": level, "transpose": [1, 2, 0]}
    expected = np.zeros((4, 2, 3), int)
    expected[:, 1, 2] = [1, 2, 3, 4]
    path = binsparse(arrays, format="custom", custom=custom, shape=[4, 2, 3])
    assert_equal(xs.io.read(path), expected)


@pytest.mark.parametrize(
    ("arrays", "changes", "message"),
    [
        ({}, {"version": "1.0"}, "version '1.0'"),
        ({}, {"format": "ELL"}, "'ELL'"),
        ({}, {"shape": [4]}, "do not span"),
        ({}, {"shape": "big"}, "needs sizes"),
        ({}, {"shape": [10**15, 3]}, "5 pointers"),
        ({}, {"number_of_stored_values": 9}, "promises 9 values; there are 4"),
        ({}, {"structure": "symmetric_lower"}, "not a symmetry of shape"),
        ({}, {"fill": True}, "fill_value: the file has no array"),
        ({}, {"custom": {"level": {"level_desc": "tree"}}}, "tree"),
        ({}, {"types": {"values": "float128"}}, "float128"),
        ({"values": [1.5, 2, 3, 4]}, {}, "values has values that .* int64"),
        (
            {"values": [1]},
            {"types": {"values": "iso[int8]"}, "number_of_stored_values": 10**14},
            "limit",
        ),
        ({"indices_1": [1, 2, 0, 3]}, {}, "outside shape"),
        ({"pointers_to_1": [0, 3, 2, 3, 4]}, {}, r"pointers_to_1\[2\]"),
        ({"indices_1": h5py.ExternalLink("other.h5", "/a")}, {}, "never followed"),
    ],
)
def test_bad_binsparse(arrays, changes, message, binsparse):
    with pytest.raises(ValueError, match=f"x.h5: .*{message}"):
        xs.io.read(binsparse(CSR | arrays, **changes))


def test_a_huge_promise_is_refused_before_allocation(saved, binsparse, tmp_path):
    paths = [saved("x.npy", npy_bytes((10**9,), bytes(8))), tmp_path / "x.npz", binsparse(CSR)]
    with zipfile.ZipFile(paths[1], "w") as archive:
        archive.writestr("a.npy", paths[0].read_bytes())
    with h5py.File(paths[2], "a") as file:
        del file["values"]
        file.create_dataset("values", (10**9,), "i8", chunks=(1000,))
    tracemalloc.start()
    try:
        for path in paths:
            with pytest.raises(ValueError, match="8,000,000,000"):
                xs.io.read(path)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_nothing_unpickles(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").mkdir, ()

    np.save(tmp_path / "x.npy", np.array([Trap()]))
    np.savez(tmp_path / "x.npz", np.array([Trap()]))
    for read, name in [(xs.io.read, "x.npy"), (xs.io.read_points, "x.npy"), (xs.io.read, "x.npz")]:
        with pytest.raises(ValueError, match="pickled"):
            read(tmp_path / name)
    assert not (tmp_path / "sprung").exists()


def test_expansion_is_limited(saved, tmp_path, monkeypatch):
    text = saved("x.tns.gz", gzip.compress(b"1 1\n" * 100_000))
    np.savez_compressed(tmp_path / "x.npz", np.zeros(10**6))
    assert_equal(xs.io.read(text), [100_000.0])
    monkeypatch.setattr(_compression, "ALWAYS_ALLOWED", 1000)
    for path in (text, tmp_path / "x.npz"):
        with pytest.raises(ValueError, match="limit of 200 times"):
            xs.io.read(path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.npy", npy_bytes((3,), bytes(16)), "24 bytes, but only 16"),
        ("x.npy", npy_bytes((1,), bytes(16)), "more follow"),
        ("x.npy", b"1 2 3", "header is not valid"),
        ("x.npz", b"PK\3\4 and no more", "truncated or damaged"),
        ("x.h5", b"1 2 3", "HDF5"),
        ("x.mtx", npy_bytes((1,), bytes(8)), r"named \.mtx, but its content is npy"),
        ("x.tns", b"%%MatrixMarket matrix", "content is Matrix Market"),
        ("x.mtx", b"<!DOCTYPE html><html>", "a web page"),
        ("x.npz", b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        ("x.dat", b"1 2 3", "no known format"),
        ("x.xyz", b"1 2 3", "use xs.io.read_points"),
        ("x.tns.gz", gzip.compress(b"1 1\n")[:-5], "gzip data is truncated"),
        ("x.tns.gz", gzip.compress(b"1 1\n")[:-8] + bytes(8), "CRC"),
        ("x.tns.bz2", bz2.compress(b"1 1\n")[:-9] + bytes(9), "bzip2 data is truncated or damaged"),
        ("x.tns.xz", lzma.compress(b"1 1\n")[:-5], "xz data is truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(name, content, message, saved):
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        xs.io.read(saved(name, content))


def test_content_decides_when_the_name_does_not(saved):
    assert_equal(xs.io.read(saved("download", npy_bytes((1,), bytes(8)))), [0.0])
    text = "%%MatrixMarket vector array integer general\n1\n7"
    assert_equal(xs.io.read(saved("x.txt", text)), [7])


@pytest.mark.parametrize("on_terminal", [True, False])
def test_progress_shows_on_a_terminal_only(on_terminal, tmp_path, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: on_terminal
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(_source, "_SHOW_PROGRESS_FROM", 0)
    for name in ("x.tns.gz", "x.mtx", "x.npz", "x.h5", "[b].npy"):
        xs.io.write(tmp_path / name, xs.arange(3))
        assert_equal(xs.io.read(tmp_path / name), [0, 1, 2])
        assert (f"Reading {name}" in screen.getvalue()) == on_terminal


def test_fuzzed_descriptors_read_or_are_refused(binsparse):
    rng = random.Random(0)
    odd = [None, True, -1, 0, 4, 10**30, 1.5, "COO", "DMATC", "hermitian_upper", [], [0, 0], [1, 0]]
    odd += [[4, 10**30], [10**9] * 2, [[]], {}, {"level": {"level_desc": "element"}}, {"level": []}]
    keys = [
        "format",
        "shape",
        "number_of_stored_values",
        "structure",
        "fill",
        "custom",
        "data_types",
    ]
    errors = []
    for _ in range(150):
        layout = rng.choice(list(LAYOUTS))
        changes = {"format": layout} | {key: rng.choice(odd) for key in rng.sample(keys, 1)}
        try:
            xs.io.read(binsparse(LAYOUTS[layout], **changes))
        except ValueError as error:
            errors.append(str(error))
    assert 0 < len(errors) < 150
    assert all("x.h5: " in error for error in errors)
