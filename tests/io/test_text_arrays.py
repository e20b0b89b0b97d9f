"""Matrix Market and FROSTT files, as they are found and as they go wrong."""

import gzip

import numpy as np
import pytest

import xsparse as xs
from conformance.checks import assert_equal
from xsparse.io import _matrix_market, _text

REAL = "%%MatrixMarket matrix coordinate real general\n"
CLEAN = {"x.mtx": REAL + "2 2 2\n1 2 150.0\n2 1 -3\n", "x.tns": "1 2 150.0\n2 1 -3\n"}
SPELLINGS = {
    "windows": lambda text: text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "utf-16": lambda text: text.encode("utf-16"),
    "upper case": str.upper,
    "tabs": lambda text: text.replace(" ", "\t"),
    "padding": lambda text: text.replace("\n", "  \n\n "),
    "comments": lambda text: text.replace("\n", "\n% caf\xe9\n# 1 1 1\n").encode("latin-1"),
    "comments first": lambda text: "% by hand\n\n" + text,
    "comments after rows": lambda text: text.replace("\n", ' %a "note"\n'),
    "hashes after rows": lambda text: text.replace("\n", "# note\n"),
    "no last line end": lambda text: text.rstrip() + " ",
    "fortran": lambda text: text.replace("150.0", "+1.5D+02"),
    "real indices": lambda text: text.replace("1 2 150", "1.0 2.000e+00 150"),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.fixture(autouse=True, params=["NumPy", "SciPy"])
def parser(request, monkeypatch):
    """Small files must read, and fail, alike with the parser of large ones."""
    if request.param == "SciPy":
        monkeypatch.setattr(_matrix_market, "_MIN_BULK_ENTRIES", 0)


def banner(words):
    return f"%%MatrixMarket matrix {words}\n"


@pytest.mark.parametrize("name", CLEAN)
@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("chunk", [3, 1 << 20])
def test_spellings(name, spelling, chunk, saved, monkeypatch):
    monkeypatch.setattr(_text, "_CHUNK", chunk)
    x = xs.io.read(saved(name, SPELLINGS[spelling](CLEAN[name])))
    assert_equal(x, [[0, 150.0], [-3, 0]])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (banner("coordinate integer general") + "1 1 1\n1 1 5000000000", [[5_000_000_000]]),
        (banner("coordinate integer general") + f"1 1 1\n1 1 {2**63 - 1}.0", [[2**63 - 1]]),
        (banner("coordinate pattern symmetric") + "2 2 2\n1 1\n1 2", [[1.0, 1], [1, 0]]),
        (banner("coordinate real skew-symmetric") + "2 2 1\n2 1 3", [[0, -3.0], [3, 0]]),
        (banner("coordinate complex hermitian") + "2 2 1\n2 1 1 2", [[0, 1 - 2j], [1 + 2j, 0]]),
        (banner("array integer general") + "2 2\n1\n2\n3\n4", [[1, 3], [2, 4]]),
        (banner("array integer symmetric") + "2 2\n1\n2\n3", [[1, 2], [2, 3]]),
        (banner("array integer skew-symmetric") + "2 2\n5", [[0, -5], [5, 0]]),
        ("%%MatrixMarket vector coordinate real general\n3 2\n2 1\n2 4", [0, 5.0, 0]),
    ],
)
def test_matrix_market_kinds(text, expected, saved):
    assert_equal(xs.io.read(saved("x.mtx", text)), expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0 1 5\n1 1 6", [[0, 5.0], [0, 6]]),
        ("2\n1 3\n1 2 5", [[0, 5.0, 0]]),
        ("2 1\n1 3\n1 2 5", [[0, 5.0, 0]]),
        ("2 1\n1 3\n3 5", [3.0, 1, 5]),
        ("2\n1 3\n0 1 5", [[0, 5.0, 0]]),
        ("sptensor\n2 \n1 3 \n1 \n1 2 5.0e+00\n", [[0, 5.0, 0]]),
        ("sptensor\n2\n1 3\n1\n0 1 5", [[0, 5.0, 0]]),
        ("sptensor\n1\n2\n0\n", [0.0, 0]),
        ("tensor\n3\n2 1 2\n1\n2\n3\n4", [[[1.0, 3]], [[2, 4]]]),
    ],
)
def test_frostt_kinds(text, expected, saved):
    assert_equal(xs.io.read(saved("x.tns", text)), expected)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("x.mtx", REAL + "3 3 4\n1 1 1\n2 2 2\n", "promises 4 entries, but the file has 2"),
        ("x.mtx", REAL + "3 3 1\n1 1 1\n2 2 2\n", "promises 1 entries, but the file has 2"),
        ("x.mtx", REAL + f"3 3 {10**15}\n1 1 1\n", "line 2: .*cannot hold"),
        ("x.mtx", banner("array real general") + "100000 100000\n1\n", "cannot hold"),
        ("x.mtx", REAL + "3 3 2\n1 1 1\n\n% c\n4 1 1\n", r"line 6: '4 1 1' is outside \(3, 3\)"),
        ("x.mtx", REAL + "3 3 1\n0 1 1\n", "line 3: .*counting from 1"),
        ("x.mtx", REAL + "3 3 1\n1 1 1,5\n", "line 3: '1,5' is not a number"),
        ("x.mtx", REAL + "3 3 1\n1 1.5\n", "line 3: .* has 2 values"),
        ("x.mtx", banner("coordinate unsigned-integer general") + "1 1 1\n1 1 -1", "fits uint64"),
        ("x.mtx", REAL + "3 3 1\n1 1 1e", "line 3: '1e' is not a number"),
        ("x.mtx", REAL + "3 3 1\n1 1 1\0\n", "line 3 has a zero byte"),
        ("x.mtx", REAL + "3 3 1\n1 1.5 3\n", "line 3: '1.5' is not an integer"),
        ("x.mtx", REAL + "3 3 1\n1 1 1 2\n", "line 3: .* has 4 values; expected 3"),
        ("x.mtx", REAL + "3 -3 0\n", "line 2: .*negative"),
        ("x.mtx", REAL + f"{2**40} {2**40} 0\n", "64-bit"),
        ("x.mtx", REAL, "before the sizes"),
        ("x.mtx", "", "empty"),
        ("x.mtx", "3 3 1\n1 1 1\n", "line 1 must be a banner"),
        ("x.mtx", banner("coordinate quaternion general"), "'quaternion'"),
        ("x.mtx", banner("coordinate integer general") + f"1 1 1\n1 1 {2**63}", "fits int64"),
        ("x.mtx", banner("coordinate real symmetric") + "2 3 0", "must be square"),
        ("x.mtx", banner("coordinate real symmetric") + "2 2 2\n1 2 1\n2 1 1", "one triangle"),
        ("x.mtx", banner("array integer skew-symmetric") + f"2 2\n{-(2**63)}", r"at \(2, 1\).*fit"),
        ("x.mtx", REAL + "% 3 3 2\n1 1 1.5\n2 2 2\n", "line 2: the sizes.* in a comment"),
        ("x.mtx", REAL + "%3 3 2\n% c\n1 1 1\n2 2 2\n", "line 2: the sizes.* in a comment"),
        ("x.mtx", banner("array real general") + "% 2 1\n1\n2\n", "line 2: the sizes"),
        ("x.mtx", REAL + "% 2020 1 9\n3 3 2\n1 1 1\n", "line 3: the header promises 2"),
        ("x.tns", "sptensor\n2\n2 2\n2\n1 1 1\n", "line 4: .*promises 2 .* has 1"),
        ("x.tns", "sptensor\n2\n2 2\n2\n0 1 1\n2 1 1", r"line 6: \(2, 1\) .*counting from 0"),
        ("x.tns", "tensor\n2\n2 2 2\n1\n", "line 3: expected 2 extents"),
        ("x.tns", "tensor\n2\n2 2\n1\n", "line 3: .*promises 4 values"),
        ("x.tns", "ktensor\n2\n2 2\n1\n", "line 1: .*factors"),
        ("x.tns", "1 1 1\n1 1\n", "line 2: .* has 2 values; expected 3"),
        ("x.tns", "1 1 1\n-1 1 1\n", "line 2: .*negative"),
        ("x.tns", "1,1,1\n", "line 1: .*spaces or tabs"),
        ("x.tns", "# nothing\n", "shape is unknown"),
        ("x.tns", "# xsparse shape: 3\n# xsparse entries: 2\n1 1\n", "promises 2 .* has 1"),
        ("x.tns", "# xsparse dtype: int8\n1 300\n", "300.*int8"),
        pytest.param("x.tns", "1 " * 2**20, "line 1 is over", id="endless line"),
    ],
)
def test_bad_files(name, text, message, saved):
    with pytest.raises(ValueError, match=f"{name}: .*{message}") as caught:
        xs.io.read(saved(name, text))
    assert str(caught.value).count(f"{name}: ") == 1


def test_line_numbers_run_on_across_chunks(saved, monkeypatch):
    monkeypatch.setattr(_text, "_CHUNK", 16)
    with pytest.raises(ValueError, match="line 41: 'x'"):
        xs.io.read(saved("x.tns", "1 1 1\r\n" * 40 + "1 1 x\r\n"))


def test_every_double_survives_text(tmp_path):
    values = np.random.default_rng(0).integers(0, 2**64, 2000, np.uint64).view(np.float64)
    xs.io.write(tmp_path / "x.mtx", xs.asarray(values))
    assert_equal(xs.io.read(tmp_path / "x.mtx"), values)
