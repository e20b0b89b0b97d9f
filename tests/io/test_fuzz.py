"""A damaged file either reads or raises a `ValueError` that names it: nothing else, ever."""

import gzip
import os
import random
import re
import warnings

import numpy as np
import pytest

import xsparse as xs
from conformance.checks import assert_canonical
from tests.io import matrices
from tests.io.clouds import ENCODED, TEXT, las, pcd, ply, ptx

ROUNDS = int(os.environ.get("XSPARSE_FUZZ_ROUNDS", "150"))
WORDS = [b"", b"0", b"-1", b"9" * 12, b"9" * 30, b"1e999", b"1e" + b"9" * 30, b"nan", b"x", b"1.5"]
WORDS += [b'"', b",", b";", b"\n", b"#", b"\xff", b"\xc2\xb2", b"list", b"[]", b"\r"]
SYMMETRIC = b"%%MatrixMarket matrix coordinate integer skew-symmetric\n3 3 2\n2 1 5\n3 1 6\n"
ARRAYS = {
    "symmetric.mtx": SYMMETRIC,
    "symmetric.mtx.gz": gzip.compress(SYMMETRIC, mtime=0),
    "array.mtx": b"%%MatrixMarket matrix array complex hermitian\n2 2\n1 0\n2 3\n4 0\n",
    "sized.tns": b"2 2\n3 3\n1 2 5\n3 1 6\n",
    "plain.tns": b"1 2 1 5\n3 1 2 6\n",
    "x.edges": b"# A graph\nfrom,to,weight\n0,1,2.5\n2,0,1\n",
    "x.edgelist": b"0 1 {}\n2 0 {'a': [1], 'weight': np.float64(2.5)}\n",
    "x.adjlist": b"0 2\n1 {}\n2 {'weight': 3}\n1 0\n",
    "sparse.tns": b"sptensor\n2\n3 3\n2\n1 2 5\n3 1 6\n",
    "dense.tns": b"tensor\n2\n1 2\n5\n6\n",
    **{name: matrices.ENCODED[name] for name in ("v6.mat", "v7.mat", "x.rra", "x.libsvm")},
    "graph": b"% A graph\n0 1\n2 0\n",
}
CLOUDS = {
    **ENCODED,
    "x.pts": (b"3\n" + TEXT) * 2,
    "x.ptx": ptx(TEXT.decode()).encode() * 2,
    "scan": pcd("binary"),
    "lists.ply": ply("ascii", ())
    .replace(b"intensity", b"i\nproperty list uchar int n")
    .replace(b"0.0\n", b"0.0 1 7\n"),
    "x.las": las(),
    "x.laz": las(compressed=True),
    "x.csv": b'Title\nn;"Z";y;x\na;1,5;2;3\nb;4;5;6\n',
}


def damage(data, rng):
    for _ in range(rng.choice([1, 1, 2, 4])):
        place = rng.randrange(len(data) + 1)
        word = rng.choice([*re.finditer(rb"[\w.]+", data), re.match(b"", data)])
        data = rng.choice(
            [
                data[:place],
                data[:place] + rng.randbytes(1) + data[place + 1 :],
                data[:place] + rng.choice(WORDS) + data[place:],
                data[:place] + data[place + rng.randrange(9) :],
                data[: word.start()] + rng.choice(WORDS) + data[word.end() :],
                data[: word.start()] + rng.choice(WORDS) + data[word.end() :],
            ]
        )
    return data


def attempt(read, path):
    """Return what was read, or None if it was refused by name."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(left out the|writers disagree)")
        try:
            result = read(path)
        except ValueError as error:
            if not str(error).startswith(f"{path}: "):
                raise
            return None
    if isinstance(result, xs.SparseArray):
        assert_canonical(result)
    return result


@pytest.mark.parametrize("name", [*ARRAYS, *CLOUDS, "x.mtx", "x.tns", "x.npy", "x.npz"])
def test_damaged_bytes(name, saved, tmp_path):
    read = xs.io.read_points if name in CLOUDS else xs.io.read
    if not (data := (ARRAYS | CLOUDS).get(name)):
        x = xs.asarray([[0, 2], [3, 0]], dtype=xs.int8)
        xs.io.write(tmp_path / name, x if name == "x.npy" else xs.to_csr(x))
        data = (tmp_path / name).read_bytes()
    assert attempt(read, saved(name, data)) is not None
    rng = random.Random(name)
    results = [attempt(read, saved(name, damage(data, rng))) for _ in range(ROUNDS)]
    assert any(result is None for result in results)


def test_archives_with_inconsistent_members(tmp_path):
    rng = random.Random(0)
    good = {"shape": [2, 2], "data": [1, 2], "indptr": [0, 1, 2], "indices": [1, 0]}
    good |= {"row": [0, 1], "col": [1, 0], "offsets": [0]}
    odd = [0, "a", 1j, [], [0], [-1, 2], [1.5, 2], [[1, 2]], [[[1]], [[2]]], [2, 2, 2], [2**62, 1]]
    odd += [[True, False], np.zeros((2, 0, 1)), np.zeros((0, 0), int), [0, 0]]
    names = [*good, "coords", "fill_value", "format", "xsparse_version"]
    refused = 0
    for _ in range(4 * ROUNDS):
        members = good | {"format": rng.choice(["coo", "csr", "csc", "bsr", "dia", "dense"])}
        members |= {name: rng.choice(odd) for name in rng.sample(names, rng.randrange(3))}
        np.savez(tmp_path / "x.npz", **members)
        refused += attempt(xs.io.read, tmp_path / "x.npz") is None
    assert 0 < refused < 4 * ROUNDS
