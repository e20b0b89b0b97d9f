"""Every format gives back what was written, or refuses to write it."""

import json
import os
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
import sparse

import xsparse as xs
from array_api._dtypes import ALL
from conformance.checks import assert_equal, coordinates
from xsparse.io import _npz

SAMPLES = Path(__file__).parent / "samples"
SUFFIXES = ["npz", "h5", "mtx", "mtx.gz", "tns", "TNS.GZ", "npy"]
MATRIX = np.array([[0, 1.5, 0, 0], [-2, 0, 0.1, 0], [0, 0, 0, 0]])

# How to make each array, and the formats that hold it.
ARRAYS = {
    "coo": (lambda: xs.to_coo(xs.asarray(MATRIX)), "npz h5 mtx tns"),
    "csr": (lambda: xs.to_csr(xs.asarray(MATRIX)), "npz h5 mtx tns"),
    "dense": (lambda: xs.asarray(MATRIX), "npz h5 mtx tns npy"),
    "strided": (lambda: xs.asarray(MATRIX * 1j).T[::-1, :], "npz h5 mtx npy"),
    "vector": (lambda: xs.coo([[1, 3]], [0.0, np.nan], (6,)), "npz h5 mtx tns"),
    "scalar": (lambda: xs.asarray(2.5), "npz h5 npy"),
    "sparse scalar": (lambda: xs.to_coo(xs.asarray(2.5)), "npz"),
    "tensor": (lambda: xs.coo([[0], [1], [2]], [np.inf], (2, 3, 9)), "npz h5 tns"),
    "batch": (lambda: xs.to_csr(xs.asarray(np.stack([MATRIX, MATRIX > 0]))), "npz h5 tns"),
    "hybrid": (lambda: xs.to_coo(xs.asarray(MATRIX), 1), "npz h5"),
    "fill": (lambda: xs.coo([[0], [1]], [2.0], (2, 3), fill_value=np.nan), "npz h5"),
    "csr fill": (lambda: xs.csr([0, 1], [1], [2], (1, 3), fill_value=-7), "npz h5"),
    "no entries": (lambda: xs.to_coo(xs.zeros((2, 3))), "npz h5 mtx tns"),
    "no rows": (lambda: xs.to_csr(xs.zeros((0, 3))), "npz h5 mtx tns"),
    "empty dense": (lambda: xs.zeros((0, 3)), "npz h5 mtx tns npy"),
    "empty blocks": (lambda: xs.coo([[1]], np.zeros((1, 0)), (2, 0)), "npz h5"),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_an_array_comes_back_whole_or_is_refused(name, device, tmp_path):
    make, holders = ARRAYS[name]
    x = make()
    for suffix in SUFFIXES:
        path, kind = tmp_path / f"x.{suffix}", suffix.lower().removesuffix(".gz")
        if kind not in holders.split():
            with pytest.raises(ValueError, match=rf"x\.{suffix}: .*write \.npz"):
                xs.io.write(path, x)
            assert not path.exists()
            continue
        xs.io.write(path, x)
        back = xs.io.read(path)
        assert_equal(back, xs.to_numpy(x))
        as_coo = kind == "tns" or (kind == "mtx" and x.format == "csr")
        assert back.format == ("coo" if as_coo else x.format)
        if x.format != "dense":
            np.testing.assert_array_equal(coordinates(back), coordinates(x))


@pytest.mark.parametrize("dtype", ALL, ids=str)
def test_dtypes_and_their_extremes_are_kept(dtype, tmp_path):
    if dtype.kind == "b":
        values = np.array([True, False, True])
    else:
        limits = np.iinfo(dtype) if dtype.kind in "iu" else np.finfo(dtype)
        values = np.array([limits.min, limits.max, getattr(limits, "smallest_subnormal", 1)], dtype)
    x = xs.coo([[0, 1, 2]], values * 1j if dtype.kind == "c" else values, (4,))
    for suffix in ("npz", "h5", "mtx", "tns"):
        path = tmp_path / f"x.{suffix}"
        if (suffix, dtype.kind) == ("tns", "c") or (suffix, dtype) == ("h5", np.float16):
            with pytest.raises(ValueError, match=str(dtype)):
                xs.io.write(path, x)
        else:
            xs.io.write(path, x)
            assert_equal(xs.io.read(path), xs.to_numpy(x))


@pytest.mark.parametrize("suffix", ["npz", "h5", "mtx", "tns"])
def test_a_huge_shape_costs_only_its_entries(suffix, tmp_path):
    xs.io.write(tmp_path / f"x.{suffix}", xs.coo([[5], [10**9 - 2]], [1.0], (10**9, 10**9)))
    back = xs.io.read(tmp_path / f"x.{suffix}")
    assert (back.shape, coordinates(back).tolist()) == ((10**9, 10**9), [[5], [10**9 - 2]])


def test_read_takes_a_dtype(saved):
    assert_equal(xs.io.read(saved("x.tns", "2 1.5"), dtype=xs.float32), np.float32([0, 1.5]))


def test_version_1_samples_still_open():
    """These files were written by the first release, and must never be written again."""
    hybrid = xs.io.read(SAMPLES / "v1_hybrid.npz")
    assert (hybrid.sparse_dim, hybrid.nnz) == (2, 2)
    assert_equal(hybrid, np.float32([[[-1, -1], [1, 2]], [[3, 0], [-1, -1]]]))
    batch = xs.io.read(SAMPLES / "v1_batched_csr.npz")
    assert batch.format == "csr"
    assert_equal(batch, np.int16([[[0, 5], [0, 0]], [[6, 0], [0, 7]]]))
    assert_equal(xs.io.read(SAMPLES / "v1_dense.npz"), np.complex64([1j, 2]))


def test_the_layout_is_the_documented_one(tmp_path):
    for sample in SAMPLES.glob("v1_*.npz"):
        xs.io.write(tmp_path / "x.npz", xs.io.read(sample))
        with np.load(sample) as old, np.load(tmp_path / "x.npz") as new:
            np.testing.assert_equal(dict(new), dict(old))


def test_a_newer_version_is_refused(tmp_path):
    np.savez(tmp_path / "x.npz", data=np.array([None]), xsparse_version=2)
    with pytest.raises(ValueError, match=r"version 2.*upgrade xsparse"):
        xs.io.read(tmp_path / "x.npz")


def test_scipy_reads_what_it_can_hold_and_refuses_the_rest(tmp_path):
    for name in ("coo", "csr"):
        xs.io.write(tmp_path / "x.npz", ARRAYS[name][0]())
        xs.io.write(tmp_path / "x.mtx", ARRAYS[name][0]())
        np.testing.assert_array_equal(scipy.sparse.load_npz(tmp_path / "x.npz").toarray(), MATRIX)
        from_text = scipy.io.mmread(tmp_path / "x.mtx", spmatrix=False)
        np.testing.assert_array_equal(from_text.toarray(), MATRIX)
    for name in ("fill", "hybrid", "batch"):
        xs.io.write(tmp_path / "x.npz", ARRAYS[name][0]())
        with pytest.raises(ValueError, match="Unknown format"):
            scipy.sparse.load_npz(tmp_path / "x.npz")


@pytest.mark.parametrize("shape", [(3,), (1,), (0,), (3, 1), (1, 3), (0, 3), (3, 0), (0, 0)])
@pytest.mark.parametrize("store", [xs.to_dense, xs.to_coo])
def test_scipy_reads_all_the_matrix_market_that_we_write(shape, store, tmp_path):
    for dtype in ALL:
        dense = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
        x = store(xs.asarray(dense, device="cpu"))
        xs.io.write(tmp_path / "x.mtx", x)
        back = xs.io.read(tmp_path / "x.mtx", device="cpu")
        assert_equal(back, dense)
        assert back.format == x.format
        theirs = scipy.io.mmread(tmp_path / "x.mtx", spmatrix=False)
        theirs = theirs.toarray() if scipy.sparse.issparse(theirs) else theirs
        np.testing.assert_array_equal(theirs, dense[:, None] if dense.ndim == 1 else dense)


@pytest.mark.parametrize("layout", ["coo", "csr", "csc", "bsr", "dia"])
def test_scipy_npz(layout, tmp_path):
    dense = np.random.default_rng(0).integers(-1, 2, (4, 6))
    options = {"blocksize": (2, 3)} if layout == "bsr" else {}
    matrix = getattr(scipy.sparse, f"{layout}_array")(dense, **options)
    scipy.sparse.save_npz(tmp_path / "x.npz", matrix)
    x = xs.io.read(tmp_path / "x.npz")
    assert x.format == ("csr" if layout == "csr" else "coo")
    assert_equal(x, dense)


def test_other_npz(tmp_path):
    path = tmp_path / "x.npz"
    for kind in (scipy.sparse.csr_array, scipy.sparse.coo_array):
        scipy.sparse.save_npz(path, kind(MATRIX[1]))
        assert_equal(xs.io.read(path), MATRIX[1])
    sparse.save_npz(path, sparse.COO(MATRIX) + 1)
    assert_equal(xs.io.read(path), MATRIX + 1)
    np.savez_compressed(path, np.asfortranarray(MATRIX.astype(">f4")))
    assert_equal(xs.io.read(path), MATRIX.astype(np.float32))


def test_binsparse_descriptor(tmp_path):
    xs.io.write(tmp_path / "x.h5", xs.csr([0, 1], [1], [2j], (1, 3)))
    with h5py.File(tmp_path / "x.h5") as file:
        assert file["values"][()].tolist() == [0, 2]
        assert json.loads(file.attrs["binsparse"])["binsparse"] == {
            "version": "0.1.0",
            "format": "CSR",
            "shape": [1, 3],
            "number_of_stored_values": 1,
            "data_types": {
                "pointers_to_1": "int64",
                "indices_1": "int32",
                "values": "complex[float64]",
            },
        }


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_failed_write_leaves_the_old_file_whole(failure, saved, monkeypatch):
    def fail(stream, x):
        stream.write(b"half")
        raise failure

    path = saved("x.npz", "old")
    monkeypatch.setattr(_npz, "write", fail)
    with pytest.raises(failure):
        xs.io.write(path, xs.zeros(3))
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and permissions")
def test_a_write_keeps_links_and_permissions(saved, tmp_path):
    target, link = saved("x.npy", "old"), tmp_path / "link.npy"
    target.chmod(0o600)
    link.symlink_to(target)
    xs.io.write(link, xs.arange(2))
    assert link.is_symlink()
    assert (np.load(target).tolist(), target.stat().st_mode & 0o777) == ([0, 1], 0o600)


def test_a_write_names_its_own_path_in_errors(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent.x\.npy"):
        xs.io.write(tmp_path / "absent" / "x.npy", xs.zeros(1))
    for name in ("x.foo", "x.npz.gz", "x.pcd"):
        with pytest.raises(ValueError, match="must end in"):
            xs.io.write(tmp_path / name, xs.zeros(1))
