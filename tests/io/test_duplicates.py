"""Duplicate integers in a file are summed exactly, or refused."""

import itertools
import json

import h5py
import numpy as np
import pytest

import xsparse as xs


def save(folder, kind, values):
    """Save a 2 x 3 matrix with all of `values` in its last element."""
    count, path = len(values), folder / f"x.{kind}"
    rows, columns = np.full(count, 1), np.full(count, 2)
    entries = "".join(f"2 3 {value}\n" for value in values)
    if kind == "mtx":
        field = "unsigned-integer" if values.dtype == np.uint64 else "integer"
        banner = f"%%MatrixMarket matrix coordinate {field} general"
        path.write_text(f"{banner}\n% xsparse dtype: {values.dtype}\n2 3 {count}\n{entries}")
    elif kind == "tns":
        path.write_text(f"# xsparse dtype: {values.dtype}\n{entries}")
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
        with h5py.File(path, "w") as file:
            file.attrs["binsparse"] = json.dumps({"binsparse": descriptor})
            file.update(indices_0=rows, indices_1=columns, values=values)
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
