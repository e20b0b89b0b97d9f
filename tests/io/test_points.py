"""Point clouds in every format but plain text."""

import gzip

import numpy as np
import pytest

import xsparse as xs
from tests.io.clouds import ENCODED, TABLE, las, lzf_literals, pcd, ply


def table(path, **options):
    points, features = xs.io.read_points(path, **options)
    assert points.shape == (len(features), 3)
    return np.hstack([points, features])


@pytest.mark.parametrize("name", ENCODED)
def test_every_encoding(name, saved):
    np.testing.assert_array_equal(table(saved(name, ENCODED[name])), TABLE)
    np.testing.assert_array_equal(table(saved(f"{name}.gz", gzip.compress(ENCODED[name]))), TABLE)


@pytest.mark.parametrize("name", ["ascii.pcd", "ascii.ply"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
@pytest.mark.parametrize("end", [" \r\n\r\n", "\r"])
def test_text_bodies_as_editors_save_them(name, encoding, end, saved):
    text = ENCODED[name].decode().replace("a b", "caf\xe9").replace(".PCD", "caf\xe9")
    text = text.upper().replace("\n", end).replace(" ", "\t")
    np.testing.assert_array_equal(table(saved(name, text.encode(encoding))), TABLE)


@pytest.mark.parametrize("compressed", [False, True])
def test_las_keeps_survey_precision(compressed, saved):
    points, features = xs.io.read_points(saved("x.las", las(5e6, compressed)))
    assert points.dtype == np.float64
    np.testing.assert_allclose(points - 5e6, TABLE[:, :3], rtol=0, atol=1e-8)
    assert features.tolist() == [[10, 0], [20, 0], [30, 0]]


def test_npy_tables_and_records(tmp_path):
    path = tmp_path / "x.npy"
    np.save(path, TABLE[:, :3].astype(np.float64))
    points, features = xs.io.read_points(path)
    assert (points.dtype, features.shape) == (np.float64, (3, 0))
    np.save(path, np.rec.fromarrays(TABLE.T[::-1], names="i,Z,Y,X"))
    np.testing.assert_array_equal(table(path), TABLE)
    np.save(path, TABLE[:, :2])
    with pytest.raises(ValueError, match=r"shape \(3, 2\)"):
        table(path)


@pytest.mark.parametrize("encoding", ["binary", "binary_compressed"])
def test_pcd_colours_padding_and_wide_fields(encoding, saved):
    header = "FIELDS rgb _ n z y x\nSIZE 4 1 2 8 4 4\nTYPE F U I F F F\nCOUNT 1 3 2 1 1 1\n"
    records = np.array(
        [(0xFF010203, 9, (4, 5), 0.1, 2, 1), (0x060708, 9, (-6, 7), 6, 5, 4)],
        "u4,(3,)u1,(2,)i2,f8,f4,f4",
    )
    by_field = lzf_literals(b"".join(records[name].tobytes() for name in records.dtype.names))
    body = records.tobytes() if encoding == "binary" else by_field
    path = saved("x.pcd", f"{header}POINTS 2\nDATA {encoding}\n".encode() + body + bytes(9))
    assert table(path).tolist() == [[1, 2, 0.1, 1, 2, 3, 4, 5], [4, 5, 6, 6, 7, 8, -6, 7]]


def test_clouds_with_no_points(saved):
    for name, content in {
        "x.bin": "",
        "x.csv": "x,y,z\n",
        "x.pcd": "FIELDS x y z\nPOINTS 0\nDATA binary_compressed\n",
        "x.ply": ply("binary_big_endian", ()).replace(b"vertex 3", b"vertex 0")[:-48],
    }.items():
        assert xs.io.read_points(saved(name, content))[0].shape == (0, 3)


def test_raw_columns(saved):
    rng = np.random.default_rng(0)
    scan = np.c_[rng.normal(0, 9, (600, 3)), rng.uniform(0, 255, (600, 3))].astype(np.float32)
    path = saved("x.bin", scan.tobytes())
    np.testing.assert_array_equal(table(path, columns=6), scan)
    np.testing.assert_array_equal(table(saved("x.pcd.bin", scan[:, :5].tobytes())), scan[:, :5])
    with pytest.raises(ValueError, match="6 columns, not 4"):
        table(path)
    with pytest.warns(UserWarning, match="6 columns, not 4"):
        assert table(path, columns=4).shape == (900, 4)
    with pytest.raises(ValueError, match="columns is 2"):
        table(path, columns=2)
    with pytest.raises(ValueError, match="absurd as little-endian float32"):
        table(saved("x.bin", scan[:, :4].astype(np.float64).tobytes()))


def test_featureless_noise_is_not_taken_for_another_width(saved):
    rng = np.random.default_rng(0)
    for count in range(150, 250):
        assert len(table(saved("x.bin", rng.random((count, 4), np.float32).tobytes()))) == count


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.bin", TABLE.tobytes()[:-3], "45 bytes are not whole points"),
        ("x.bin", b"1.0 2.0 3.0 4.0\n", "content is text"),
        ("x.bin", pcd("binary"), "content is PCD"),
        ("x.pcd", ply("ascii"), "content is PLY"),
        ("x.tns", b"1 1 1 1", "use xs.io.read"),
        ("x.pcd", pcd("ascii").replace(b" 3\n", b" 4\n"), "promises 4 points, but the file has 3"),
        ("x.pcd", pcd("ascii").replace(b"5.5", b"x"), "line 13: 'x'"),
        ("x.pcd", pcd("binary")[:-16], "3 points in 48 bytes, but only 32"),
        ("x.pcd", pcd("binary").replace(b" 3\n", b" 2\n"), "more data follows"),
        ("x.pcd", pcd("binary").replace(b" 3\n", b" 9999999999\n"), "cannot hold"),
        ("x.pcd", pcd("binary").replace(b"WIDTH 3", b"WIDTH 2"), "WIDTH times HEIGHT"),
        ("x.pcd", pcd("binary").replace(b"x y z", b"x y w"), "fields are x, y, w"),
        ("x.pcd", pcd("binary").replace(b"SIZE 4 4", b"SIZE 4 3"), "'y' cannot be"),
        ("x.pcd", pcd("binary").replace(b"COUNT 1", b"COUNT 999999999"), "COUNT adds up"),
        ("x.pcd", pcd("binary")[:60], "header stops at line"),
        ("x.pcd", pcd("zip"), "DATA is 'zip'"),
        ("x.pcd", pcd("binary_compressed").replace(b" 3\n", b" 4\n"), "claim to hold 48"),
        ("x.pcd", pcd("binary_compressed").replace(b"\x1f", b"\xff"), "damaged"),
        ("x.ply", ply("ascii", ()).replace(b"vertex 3", b"vertex 5"), "promises 5 .* has 3"),
        (
            "x.ply",
            ply("ascii").replace(b"vertex 3", b"vertex 2\n").replace(b"face 2", b"face 4"),
            "promises 4 rows",
        ),
        ("x.ply", ply("ascii").replace(b"float y", b"real y"), "line 6: 'property real y'"),
        ("x.ply", ply("ascii").replace(b"vertex 3", b"point 3"), "element 'vertex'"),
        ("x.ply", ply("binary_big_endian", ())[:-1], "48 bytes, but only 47"),
        ("x.ply", ply("binary_big_endian", faces_first=True)[:-1], "vertex 3 runs past the end"),
        ("x.ply", ply("binary_big_endian").replace(b"\n", b"\r"), "line 11 must end in"),
        ("x.las", las()[:-30], "promises 3 points, but the file has 2"),
        ("x.las", las()[:100] + b"\xff" * 4 + las()[104:], "4,294,967,295 records"),
        ("x.las", b"LASF", "whole LAS header"),
        ("x.laz", las(compressed=True)[:-20], "truncated or damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(name, content, message, saved):
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        xs.io.read_points(saved(name, content))
