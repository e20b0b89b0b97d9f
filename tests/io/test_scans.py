"""A file of several scans or blocks gives them all."""

import gzip
import io

import laspy
import numpy as np
import pytest

import xsparse as xs
from tests.io.clouds import TABLE, TEXT, ply, ptx, table
from xsparse.io import _text


@pytest.mark.parametrize("name", ["x.pts", "x.xyz", "x.dat"])
@pytest.mark.parametrize("chunk", [64, 1 << 20])
def test_scans_after_their_counts(name, chunk, saved, monkeypatch):
    monkeypatch.setattr(_text, "_CHUNK", chunk)
    path = saved(name, b"3\n" + TEXT + b"0\n\n6\n" + TEXT * 2)
    np.testing.assert_array_equal(table(path), np.tile(TABLE, (3, 1)))


def test_a_scan_without_colour_has_nan_for_it(saved):
    found = table(saved("x.pts", "1\n1 2 3 4\n1\n5 6 7 8 9 10 11\n"))
    np.testing.assert_array_equal(found, [[1, 2, 3, 4] + [np.nan] * 3, range(5, 12)])


@pytest.mark.parametrize("rows", [2, 3000])
def test_tables_appended_with_their_headers(rows, saved):
    block = ",z,y,x\n" + "".join(f"{n},3,2,{n}\n" for n in range(rows))
    assert table(saved("x.csv", block * 3)).tolist() == [[n, 2, 3] for n in range(rows)] * 3


def test_ptx_scans_are_put_in_one_frame(saved):
    quarter_turn = "0 1 0 0\n-1 0 0 0\n0 0 1 0\n10 20 30 1\n"
    text = ptx("1 2 3 0.25\n0 0 0 0.5\n") + ptx("") + ptx("1 2 3 0.75\n", quarter_turn)
    assert table(saved("x.ptx", text)).tolist() == [[1, 2, 3, 0.25], [8, 21, 33, 0.75]]


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian"])
def test_several_elements_of_vertices(encoding, saved):
    header, body = ply(encoding, ()).split(b"end_header\n")
    vertices = header[header.index(b"element vertex") : header.index(b"element face")]
    path = saved("x.ply", header + vertices + b"end_header\n" + body * 2)
    np.testing.assert_array_equal(table(path), np.tile(TABLE, (2, 1)))
    path = saved(
        "x.ply", header + vertices.replace(b"intensity", b"w") + b"end_header\n" + body * 2
    )
    expected = np.r_[np.insert(TABLE, 4, np.nan, axis=1), np.insert(TABLE, 3, np.nan, axis=1)]
    np.testing.assert_array_equal(table(path), expected)


def test_members_of_a_gzip_file(saved):
    path = saved("x.xyz.gz", gzip.compress(TEXT) * 2)
    np.testing.assert_array_equal(table(path), np.tile(TABLE, (2, 1)))


@pytest.mark.parametrize("point_format", [1, 6])
def test_chunks_of_a_laz_file(point_format, saved):
    survey, stream = laspy.create(point_format=point_format), io.BytesIO()
    survey.header.scales = [1, 1, 1]
    survey.x = survey.y = survey.z = np.arange(50_001.0)  # A chunk has 50,000 points.
    survey.write(stream, do_compress=True)
    np.testing.assert_array_equal(table(saved("x.laz", stream.getvalue()))[:, 0], range(50_001))


def test_several_arrays_are_refused_and_not_cut_to_one(tmp_path):
    with (tmp_path / "x.npy").open("wb") as stream:
        np.save(stream, TABLE)
        np.save(stream, TABLE)
    np.savez(tmp_path / "x.npz", a=TABLE, b=TABLE)
    for name, message in {"x.npy": "more follow", "x.npz": r"2 arrays \(a, b\)"}.items():
        with pytest.raises(ValueError, match=message):
            xs.io.read(tmp_path / name)
