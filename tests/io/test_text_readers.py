"""What holds for every reader of text: spellings of numbers, and the cost of odd lines."""

import numpy as np
import pytest

import xsparse as xs
from xsparse.io import _table

PLY = "ply\nformat ascii 1.0\nelement vertex {0}\n{1}end_header\n"
XYZ = "".join(f"property float {axis}\n" for axis in "xyz")
# The start of a file of so many rows, each of three numbers.
HEADERS = {
    "x.mtx": "%%MatrixMarket matrix coordinate real general\n9 9 {0}\n",
    "x.tns": "",
    "x.sptensor": "sptensor\n2\n9 9\n{0}\n",
    "x.edges": "",
    "x.xyz": "",
    "x.pts": "{0}\n",
    "x.ply": PLY.replace("{1}", XYZ),
    "x.pcd": "FIELDS x y z\nPOINTS {0}\nDATA ascii\n",
}
SPECIALS = {
    "1.#INF": np.inf,
    "-1.#INF00": -np.inf,
    "1.#INF00e+000": np.inf,
    "-1.#IND": np.nan,
    "1.#QNAN": np.nan,
    "-1.#QNAN0": np.nan,
    "1.#SNAN": np.nan,
    "-nan(ind)": np.nan,
    "nan(0x7ff8)": np.nan,
    "-Infinity": -np.inf,
}


def third_column(path):
    if path.suffix in (".mtx", ".tns", ".sptensor", ".edges"):
        return xs.to_numpy(xs.io.read(path, device="cpu").values)
    return xs.io.read_points(path)[0][:, 2]


@pytest.mark.parametrize("name", HEADERS)
@pytest.mark.parametrize("other", ["5", '"5"'], ids=["in blocks", "line by line"])
def test_numbers_that_are_not_finite(name, other, saved):
    for word, value in SPECIALS.items():
        path = saved(name, HEADERS[name].format(2) + f"1 1 {word}\n2 2 {other}\n")
        np.testing.assert_array_equal(third_column(path), [value, 5], word)


@pytest.mark.parametrize("name", HEADERS)
def test_odd_lines_do_not_slow_the_others(name, saved, monkeypatch):
    slow, parse_row = [], _table._parse_row
    monkeypatch.setattr(_table, "_parse_row", lambda *given: slow.append(1) or parse_row(*given))
    header, rows = HEADERS[name].format(9000), 9000
    for row in ("1 1 1\n# c\n\n% c\n", "1 1 1 # c\n", "1 1 1.0D+00\n"):
        assert third_column(saved(name, header + row * rows)).sum() == rows
    assert not slow
    with pytest.raises(ValueError, match=f"line {header.count(chr(10)) + rows}: 'x'"):
        third_column(saved(name, header + "1 1 1\n" * (rows - 1) + "1 1 x\n"))
    assert 0 < len(slow) <= _table._BLOCK_LINES


@pytest.mark.parametrize(
    ("kind", "word", "value"),
    [
        ("bool", "1", 1),
        ("bool", "True", 1),
        ("boolean", "false", 0),
        ("unsigned char", "255", 255),
        ("unsigned_short", "65535", 65535),
        ("uint8_t", "7", 7),
        ("long", "-5000000000", -5e9),
        ("byte", "200", 200),
    ],
)
def test_other_names_of_ply_types(kind, word, value, saved):
    text = PLY.format(1, f"{XYZ}property {kind} flag\n") + f"1 2 3 {word}\n"
    assert xs.io.read_points(saved("x.ply", text))[1].tolist() == [[value]]


def test_a_binary_ply_type_needs_a_known_size(saved):
    header = PLY.format(1, f"{XYZ}property bool flag\n").replace("ascii", "binary_little_endian")
    content = header.encode() + bytes(12) + b"\xff"
    assert xs.io.read_points(saved("x.ply", content))[1].tolist() == [[1]]
    with pytest.raises(ValueError, match=r"line 7: the type 'long' of flag has no agreed size"):
        xs.io.read_points(saved("x.ply", content.replace(b"bool", b"long")))
