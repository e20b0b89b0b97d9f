"""MATLAB, Harwell-Boeing, LIBSVM, 10x and AnnData."""

import bz2
import gzip
import json
import lzma
import struct

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from sklearn.datasets import dump_svmlight_file

import xsparse as xs
from conformance.checks import assert_canonical, assert_equal
from tests.io.matrices import (
    CSC,
    DENSE,
    ENCODED,
    HARWELL_BOEING,
    LIBSVM,
    anndata,
    matlab_5,
    matlab_7_3,
    tenx,
)
from xsparse.cli import main


@pytest.mark.parametrize("name", ENCODED)
def test_the_usual_matrix(name, device, saved):
    x = xs.io.read(saved(name, ENCODED[name]))
    assert x.format == ("csr" if name in ("x.libsvm", "x.h5ad") else "coo")
    assert_canonical(x)
    assert_equal(x, DENSE)
    assert_equal(xs.io.read(saved(name, ENCODED[name]), dtype=xs.float32), np.float32(DENSE))


@pytest.mark.parametrize("name", ENCODED)
def test_as_it_is_downloaded(name, saved):
    for ending, codec in {"gz": gzip, "bz2": bz2, "xz": lzma}.items():
        for stem in (name, "download", "x.txt"):
            path = saved(f"{stem}.{ending}", codec.compress(ENCODED[name]))
            assert_equal(xs.io.read(path, device="cpu"), DENSE)


def test_the_commands(saved, tmp_path, capsys):
    formats = ["MATLAB", "MATLAB", "MATLAB 7.3", "Harwell-Boeing", "LIBSVM", "10x", "AnnData"]
    for (name, content), expected in zip(ENCODED.items(), formats, strict=True):
        assert main(["info", str(saved(name, content)), "--json"]) == 0
        report = json.loads(capsys.readouterr().out)
        assert (report["file_format"], report["shape"]) == (expected, [3, 4])
    source, target = tmp_path / "x.h5ad", tmp_path / "x.npy"
    assert main(["convert", str(source), str(target), "--name", "counts"]) == 0
    np.testing.assert_array_equal(np.load(target), 2 * DENSE)


@pytest.mark.parametrize("encode", [matlab_5, matlab_7_3])
def test_matlab_classes(encode, saved):
    variables = {
        "cube": np.arange(24, dtype=np.int16).reshape(2, 3, 4),
        "single": np.float32(DENSE),
        "large": np.uint64([[2**64 - 1]]),
        "mask": DENSE > 0,
        "waves": np.array([[complex(1, np.inf), 2j]]),
        "empty": np.zeros((0, 3)),
        "pattern": CSC > 0,
        "sparse_waves": CSC * (1 + 2j),
        "no_entries": scipy.sparse.csc_array((3, 2)),
    }
    path = saved("x.mat", encode(variables))
    for name, value in variables.items():
        x = xs.io.read(path, name=name)
        assert x.format == ("coo" if scipy.sparse.issparse(value) else "dense")
        assert_equal(x, value if x.format == "dense" else value.toarray())


@pytest.mark.parametrize("encode", [matlab_5, matlab_7_3])
def test_matlab_names(encode, saved):
    cells = np.empty(2, object)
    cells[:] = [DENSE, 2 * CSC]
    path = saved("x.mat", encode({"c": cells, "note": "text", "s": {"t": {"K": 3 * CSC}}}))
    for name, factor in {"c{1}": 1, "c{2}": 2, "s.t.K": 3, "s/t/K": 3, "K": 3}.items():
        assert_equal(xs.io.read(path, name=name), factor * DENSE)
    for name in (None, "note"):
        with pytest.raises(ValueError, match=r"3 arrays \(c\{1}, c\{2}, s\.t\.K\).*name="):
            xs.io.read(path, name=name)


def test_matlab_stores_doubles_in_bytes_and_either_byte_order(saved):
    flags_and_shape = struct.pack(">8I", 6, 8, 6, 0, 5, 8, 1, 2)
    body = flags_and_shape + b"\0\1\0\1A\0\0\0" + b"\0\2\0\2\7\xff\0\0"
    content = b"MATLAB".ljust(124) + b"\1\0MI" + struct.pack(">II", 14, len(body)) + body
    assert_equal(xs.io.read(saved("x.mat", content)), [[7.0, 255]])


@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [
        ("RSA", "1. 2.", [[1.0, 2], [2, 0]]),
        ("rza", "0. 2.", [[0.0, -2], [2, 0]]),
        ("PSA", "", [[1.0, 1], [1, 0]]),
        ("pua", "", [[1.0, 0], [1, 0]]),
        ("iua", "1 -2", [[1, 0], [-2, 0]]),
        ("CHA", "1. 0.\n2. 3.", [[1, 2 - 3j], [2 + 3j, 0]]),
    ],
)
def test_harwell_boeing_types(kind, values, expected, saved):
    text = f"\n3 1 1 1\n{kind} 2 2 2 0\n(3I2) (2I2) (2(1P,E9.2))\n 1 3 3\n 1 2\n{values}\n"
    assert_equal(xs.io.read(saved("x.rb", text)), expected)


def test_harwell_boeing_right_hand_sides(saved):
    assert_equal(xs.io.read(saved("x.hb", HARWELL_BOEING), name="rhs"), [[1.0], [-2], [3]])


def test_what_scipy_and_scikit_learn_write(tmp_path):
    matrix = scipy.sparse.random_array((90, 90), density=0.5, format="csc", rng=0)
    matrix.data = np.round(matrix.data - 0.5, 9)
    scipy.io.hb_write(tmp_path / "x.hb", matrix)
    assert_equal(xs.io.read(tmp_path / "x.hb"), matrix.toarray())
    for zero_based in (False, True):
        path = str(tmp_path / "train")
        dump_svmlight_file(matrix, np.arange(90), path, zero_based=zero_based, comment="Made up")
        np.testing.assert_allclose(xs.to_numpy(xs.io.read(path)), matrix.toarray(), rtol=1e-15)
        assert_equal(xs.io.read(path, name="y"), np.arange(90.0))


def test_libsvm_labels_and_odd_rows(saved):
    assert_equal(xs.io.read(saved("a9a.t", LIBSVM), name="y"), [1, -1, 2.5])
    path = saved("x.txt", "2\n0,2 1:-1.#INF\n 2:1\n".encode("utf-16"))
    assert_equal(xs.io.read(path), [[0, 0], [-np.inf, 0], [0, 1]])
    assert_equal(xs.io.read(path, name="y"), [[0, 0, 1.0], [1, 0, 1], [0, 0, 0]])
    wide = "1 " + " ".join(f"{n}:0.{'1' * 99}" for n in range(1, 25_000))
    assert xs.io.read(saved("wide", wide)).shape == (1, 24_999)


def test_tenx_genomes(saved):
    path = saved("x.h5", tenx({"hg19": CSC, "mm10": CSC.astype(np.int32)}))
    assert_equal(xs.io.read(path, name="mm10"), DENSE.astype(np.int32))
    with pytest.raises(ValueError, match=r"\(hg19, mm10\); choose one with name="):
        xs.io.read(path)


@pytest.mark.parametrize("is_old", [False, True])
def test_anndata_matrices(is_old, saved):
    square = scipy.sparse.csc_array(DENSE[:, :3])
    matrices = {"raw/X": CSC, "obsp/distances": square, "layers/spliced": CSC.tocsr()}
    path = saved("x.h5ad", anndata({"X": 2 * DENSE, **matrices}, is_old))
    assert_equal(xs.io.read(path), 2 * DENSE)
    for name, matrix in matrices.items():
        assert_equal(xs.io.read(path, name=name), matrix.toarray())
    with pytest.raises(ValueError, match=r"no X; choose with name= among \(obsm/X_pca\)"):
        xs.io.read(saved("x.h5ad", anndata({"obsm/X_pca": DENSE})))


def test_a_compression_that_hdf5_lacks_is_named(saved):
    path = saved("x.h5ad", anndata({"X": DENSE}))
    with h5py.File(path, "a") as file:
        options = {"chunks": DENSE.shape, "compression": 256, "allow_unknown_filter": True}
        file.create_dataset("layers/skipped", data=DENSE, **options)
        packed = file.create_dataset("layers/packed", DENSE.shape, DENSE.dtype, **options)
        packed.id.write_direct_chunk((0, 0), b"packed")
    assert_equal(xs.io.read(path, name="skipped"), DENSE)
    with pytest.raises(ValueError, match=r"layers/packed: .*filter 256.*hdf5plugin"):
        xs.io.read(path, name="packed")


def test_names_in_the_other_formats(tmp_path):
    np.savez(tmp_path / "x.npz", a=DENSE, b=2 * DENSE)
    assert_equal(xs.io.read(tmp_path / "x.npz", name="b"), 2 * DENSE)
    with h5py.File(tmp_path / "both.h5", "w") as both:
        for name, dense in {"a": DENSE, "b": 2 * DENSE}.items():
            xs.io.write(tmp_path / "x.h5", xs.asarray(dense))
            with h5py.File(tmp_path / "x.h5") as one:
                both.copy(one, name)
    assert_equal(xs.io.read(tmp_path / "both.h5", name="b"), 2 * DENSE)
    np.save(tmp_path / "x.npy", DENSE)
    with pytest.raises(ValueError, match="holds one unnamed array"):
        xs.io.read(tmp_path / "x.npy", name="b")


def changed(key, values):
    matrix = CSC.copy()
    setattr(matrix, key, np.array(values))
    return matrix


def flipped(content, place, bits):
    return content[:place] + bytes([content[place] ^ bits]) + content[place + 1 :]


BAD_FILES = {
    "type code": ("x.mat", flipped(ENCODED["v6.mat"], 176, 0x40), "the type 69"),
    "complex flag": ("x.mat", flipped(ENCODED["v6.mat"], 145, 8), "do not fit its flags"),
    "checksum": ("x.mat", flipped(ENCODED["v7.mat"], len(ENCODED["v7.mat"]) - 2, 1), "data check"),
    "version 4": ("x.mat", matlab_5({"A": DENSE}, format="4"), "save it with -v7"),
    "only text": ("x.mat", matlab_5({"A": "text"}), "no array of numbers"),
    "row": ("x.mat", matlab_7_3({"A": changed("indices", [1, 0, 2, 3])}), "3"),
    "pointers": ("x.h5", tenx({"matrix": changed("indptr", [0, 3, 1, 4, 4])}), r"indptr\[2]"),
    "values": ("x.h5ad", anndata({"X": changed("data", [1.0])}), "4 indices but 1 values"),
    "elements": ("x.hb", HARWELL_BOEING.replace("RRA", "RSE"), "line 3: .*unassembled"),
    "format": ("x.hb", HARWELL_BOEING.replace("(4I1)", "(4Q1)"), r"line 4: '\(4Q1\)'"),
    "row index": ("x.hb", HARWELL_BOEING.replace("2133", "2134"), "4 is outside 1 to 3"),
    "number": ("x.hb", HARWELL_BOEING.replace("1.5D", "1,5D"), "line 8: '1,5D.00' is not"),
    "cut number": ("x.hb", HARWELL_BOEING.partition("+001")[0], "line 9: .*truncated"),
    "pair": ("x.svm", "1 1:2\n\n1 2:", "line 3: '1 2:' is not a label and then"),
    "order": ("x.svm", "1 2:1 1:1", "line 1: .*sorted and unique"),
    "zero byte": ("x.svm", "1 1:2\n1 \0", "line 2 has a zero byte"),
} | {
    f"part of {name}": (name, content[: len(content) * 3 // 4], "truncated")
    for name, content in ENCODED.items()
    if name not in ("x.libsvm", "x.rra")
}


@pytest.mark.parametrize("fault", BAD_FILES)
def test_bad_files(fault, saved):
    name, content, message = BAD_FILES[fault]
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        xs.io.read(saved(name, content))
