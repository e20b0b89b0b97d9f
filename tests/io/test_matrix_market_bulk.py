"""SciPy's parser gets only plain numbers, and gives what the slower one does."""

import itertools
import random
import re

import numpy as np
import pytest

import xsparse as xs
from xsparse.io import _matrix_market, _matrix_market_bulk, _table, _text
from xsparse.io._plain_rows import count_plain_rows

ROW = re.compile(r"[ \t]*(-?\d+[ \t]+-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?[ \t]*)?")


def test_the_check_is_its_regular_expression():
    rng = random.Random(0)
    endings = ("".join(each) for n in range(5) for each in itertools.product("1 .e-+", repeat=n))
    mixed = ("".join(rng.choices("1111 \t.eE-+,", k=rng.randrange(9))) for _ in range(1500))
    for line in itertools.chain((f"7 {ending}" for ending in endings), mixed):
        # The line falls across a boundary between words of bits, at a place that varies.
        text = f"{'1' * rng.randrange(52, 62)} 2\n{line}\n3 4\n".encode()
        expected = (2 + bool(line.strip()), 3) if ROW.fullmatch(line) else None
        assert count_plain_rows(text, [False, True]) == expected, line


def test_a_very_long_number_hides_no_fault():
    for length in range(60, 200, 7):
        assert count_plain_rows(b"1 " + b"2" * length + b"-3\n", [False, True]) is None


WORDS = {
    "real": ["1e999", "-1e-999", "5e-324", "1e-310", "-0", "-.5", "5.", "0.1E+01", "9" * 40, "007"],
    "integer": [str(2**63 - 1), str(-(2**63)), "-0", "007"],
    "unsigned-integer": [str(2**64 - 1), "0"],
    "complex": ["1e999 -0.0", "-2.5 1e-3"],
    "pattern": [""] * 3,
}


@pytest.mark.parametrize(
    ("layout", "field"),
    [("coordinate", field) for field in WORDS] + [("array", field) for field in list(WORDS)[:4]],
)
def test_both_parsers_give_the_same_bits(layout, field, saved, monkeypatch):
    words, is_array = WORDS[field], layout == "array"
    rows = [word if is_array else f" {n}\t1  {word} " for n, word in enumerate(words, 1)]
    text = f"%%MatrixMarket matrix {layout} {field} general\n{len(rows)} 1"
    path = saved("x.mtx", text + f" {len(rows)}" * (not is_array) + "\n" + "\n\n% c\n".join(rows))
    expected = xs.to_numpy(xs.io.read(path, device="cpu"))
    monkeypatch.setattr(_matrix_market, "_MIN_BULK_ENTRIES", 0)
    monkeypatch.setattr("xsparse.io._table._read_quickly", None)
    found = xs.to_numpy(xs.io.read(path, device="cpu"))
    assert (found.dtype, found.tobytes()) == (expected.dtype, expected.tobytes())


def test_an_odd_line_sends_only_its_chunk_the_slow_way(saved, monkeypatch):
    monkeypatch.setattr(_text, "_CHUNK", 4096)
    monkeypatch.setattr(_matrix_market_bulk, "_BATCH_ENTRIES", 4000)
    slow, parse = [], _table._read_quickly
    monkeypatch.setattr(
        _table, "_read_quickly", lambda block, *more: slow.extend(block) or parse(block, *more)
    )
    rows = [f"{n} 1 {n}.5\n" + "% c\n" * (n % 9000 == 0) for n in range(1, 30_001)]
    header = "%%MatrixMarket matrix coordinate real general\n30000 1 30000\n"
    rows[15_000] = "15001 1 1.50015D+04\n"
    x = xs.io.read(saved("x.mtx", header + "".join(rows)), device="cpu")
    np.testing.assert_array_equal(xs.to_numpy(x.values), np.arange(1.5, 30_001))
    assert 0 < len(slow) < 500
    for bad, message in {"1 1 1,5": "'1,5'", "1 2 1": "outside", "1 \0": "zero byte"}.items():
        with pytest.raises(ValueError, match=f"line 30005.*{message}"):
            xs.io.read(saved("x.mtx", header + "".join(rows[:-1]) + bad))
