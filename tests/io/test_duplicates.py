"""Duplicates in a file are summed in the dtype asked for, and integers exactly or not at all."""

import itertools
import json

import h5py
import numpy as np
import pytest

import xsparse as xs
from conformance.checks import assert_equal

KINDS = ["mtx", "tns", "edges", "h5"]
KINDS += [f"{layout}.npz" for layout in ("coo", "csr", "csc", "bsr", "dia", "gcxs", "binsparse")]


def save(folder, kind, values):
    """Save a 2 x 3 matrix with all of `values` in its last element."""
    count, path = len(values), folder / f"x.{kind}"
    rows, columns = np.full(count, 1), np.full(count, 2)
    entries = "".join(f"2 3 {value}\n" for value in values)
    if kind == "mtx":
        field = {"u": "unsigned-integer", "f": "real"}.get(values.dtype.kind, "integer")
        banner = f"%%MatrixMarket matrix coordinate {field} general"
        path.write_text(f"{banner}\n% xsparse dtype: {values.dtype}\n2 3 {count}\n{entries}")
    elif kind == "tns":
        path.write_text(f"# xsparse dtype: {values.dtype}\n{entries}")
    elif kind == "edges":
        path.write_text("".join(f"1 2 {value}\n" for value in values))
    elif kind == "csc.npz":
        np.savez(
            path, format="csc", shape=(2, 3), data=values, indptr=[0, 0, 0, count], indices=rows
        )
    elif kind == "bsr.npz":
        blocks = {"data": values.reshape(-1, 1, 1), "indptr": [0, 0, count], "indices": columns}
        np.savez(path, format="bsr", shape=(2, 3), **blocks)
    elif kind == "dia.npz":
        diagonals = np.outer(values, [0, 0, 1]).astype(values.dtype)
        np.savez(path, format="dia", shape=(2, 3), data=diagonals, offsets=rows)
    elif kind == "gcxs.npz":
        by_rows = {"compressed_axes": [0], "indptr": [0, 0, count], "indices": columns}
        np.savez(path, shape=(2, 3), data=values, **by_rows)
    elif kind == "coo.npz":
        np.savez(path, format="coo", shape=(2, 3), data=values, row=rows, col=columns)
    elif kind == "csr.npz":
        np.savez(
            path, format="csr", shape=(2, 3), data=values, indptr=[0, 0, count], indices=columns
        )
    else:
        types = {"indices_0": "int64", "indices_1": "int64", "values": str(values.dtype)}
        descriptor = {"version": "0.1", "format": "COO", "shape": [2, 3], "data_types": types}
        descriptor["number_of_stored_values"] = count
        arrays = {"indices_0": rows, "indices_1": columns, "values": values}
        if kind == "binsparse.npz":
            np.savez(path, binsparse=json.dumps(descriptor), **arrays)
        else:
            with h5py.File(path, "w") as file:
                file.attrs["binsparse"] = json.dumps({"binsparse": descriptor})
                file.update(arrays)
    return path


@pytest.mark.parametrize("kind", ["mtx", "tns", "coo.npz", "csr.npz", "h5"])
@pytest.mark.parametrize("dtype", ["int8", "uint16", "int64", "uint64"])
def test_a_sum_is_exact_or_refused(kind, dtype, tmp_path):
    least, greatest = np.iinfo(dtype).min, np.iinfo(dtype).max
    place = r"\(2, 3\)" if kind in ("mtx", "tns") else r"\(1, 2\)"
    for terms in itertools.combinations_with_replacement([greatest, 1, 0, least], 3):
        path = save(tmp_path, kind, np.array(terms, dtype))
        if least <= sum(terms) <= greatest:
            assert int(xs.io.read(path, device="cpu")[1, 2]) == sum(terms)
        else:
            with pytest.raises(ValueError, match=f"{place} sum to {sum(terms)}, .* fit {dtype}"):
                xs.io.read(path, device="cpu")


@pytest.mark.parametrize("kind", KINDS)
def test_the_dtype_comes_before_the_sum(kind, device, tmp_path):
    for values, dtype, expected in [
        (np.uint8([200, 100]), xs.float32, 300),
        (np.uint8([200, 100]), xs.int16, 300),
        (np.int64([2**62 + 1, 2]), xs.int64, 2**62 + 3),
        (np.int64([2**62, 2**62]), xs.uint64, 2**63),
        (np.float32([2**24, 1]), xs.int32, 2**24 + 1),
        (np.float32([1.5, 1.75]), xs.int64, 2),
        (np.int8([1, -1]), xs.bool, True),
    ]:
        x = xs.io.read(save(tmp_path, kind, values), dtype=dtype)
        assert_equal(x[:2, :], np.array([[0, 0, 0], [0, 0, expected]], dtype))


@pytest.mark.parametrize("kind", KINDS)
def test_a_sum_must_fit_the_dtype_asked_for(kind, tmp_path):
    with pytest.raises(ValueError, match="sum to 300, which does not fit uint8"):
        xs.io.read(save(tmp_path, kind, np.int64([200, 100])), dtype=xs.uint8)


@pytest.mark.parametrize(("layout", "body"), [("coordinate", "2 2 1\n2 1 5"), ("array", "2 2\n5")])
def test_the_dtype_comes_before_the_mirror(layout, body, saved):
    path = saved("x.mtx", f"%%MatrixMarket matrix {layout} unsigned-integer skew-symmetric\n{body}")
    assert_equal(xs.io.read(path, dtype=xs.int8), np.int8([[0, -5], [5, 0]]))


def test_the_fill_value_takes_the_dtype(tmp_path):
    xs.io.write(tmp_path / "x.npz", xs.coo([[1]], [2.5], (2,), fill_value=-1.5))
    assert_equal(xs.io.read(tmp_path / "x.npz", dtype=xs.int8), np.int8([-1, 2]))
