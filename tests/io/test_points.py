"""Point clouds in every format but plain text."""

import gzip
import struct

import numpy as np
import pytest

import xsparse as xs
from tests.io.clouds import ENCODED, TABLE, TEXT, las, lzf_literals, pcd, ply, table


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


@pytest.mark.parametrize("encoding", ["binary", "binary_compressed"])
@pytest.mark.parametrize(("size", "count"), [(1, 0), (4, 0), (0, 1)])
def test_pcd_fields_of_no_width(encoding, size, count, saved):
    def with_padding(place):
        lines = pcd(encoding).split(b"\n")
        for number, word in enumerate(["_", size, "U", count], 2):
            words = lines[number].split()
            lines[number] = b" ".join([*words[:place], str(word).encode(), *words[place:]])
        return saved("x.pcd", b"\n".join(lines))

    np.testing.assert_array_equal(table(with_padding(5)), TABLE)
    with pytest.warns(UserWarning, match="writers disagree .* values of intensity$"):
        np.testing.assert_array_equal(table(with_padding(4)), TABLE)


@pytest.mark.parametrize(
    "content",
    [
        b"FIELDS x y _ z i\nCOUNT 1 1 0 1 1\nPOINTS 3\nDATA ascii\n" + TEXT,
        b"COLUMNS x y z i\nPOINTS 3\nDATA ascii\n" + TEXT,
        pcd("binary").replace(b"WIDTH 3", b"WIDTH 0"),
        pcd("binary").replace(b"HEIGHT 1", b"HEIGHT 0"),
        b"FIELDS x y z _ i\nPOINTS 3\nDATA binary_compressed\n" + lzf_literals(TABLE.T.tobytes()),
        b"FIELDS x y z i\nSIZE 2 2 2 2\nPOINTS 3\nDATA binary\n" + TABLE.astype("<f2").tobytes(),
        ply("ascii").replace(b"comment a b", b"Made by a scanner"),
    ],
    ids=["no width", "columns", "width 0", "height 0", "unstored padding", "halves", "signed"],
)
def test_headers_that_exporters_write(content, saved):
    np.testing.assert_array_equal(table(saved("scan", content)), TABLE)


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
@pytest.mark.parametrize("lengths", [(0, 0, 0), (2, 2, 2), (1, 0, 3), (3, 0, 0)])
@pytest.mark.parametrize("place", [0, 2, 4])
def test_lists_on_vertices_are_left_out(encoding, lengths, place, saved):
    def encode(layout, values):
        if encoding == "ascii":
            return " ".join(map(str, values)).encode() + b"\n"
        return struct.pack((">" if "big" in encoding else "<") + layout, *values)

    properties = [f"property float {name}\n" for name in "xyzi"]
    properties.insert(place, "property list ushort int views\n")
    content = (
        f"ply\nformat {encoding} 1.0\nelement vertex 3\n{''.join(properties)}"
        "element face 1\nproperty list uchar int vertex_indices\nend_header\n"
    ).encode()
    for row, n in zip(TABLE.tolist(), lengths, strict=True):
        content += encode(f"{place}fH{n}i{4 - place}f", [*row[:place], n, *[7] * n, *row[place:]])
    with pytest.warns(UserWarning, match="left out the vertices' lists views$"):
        np.testing.assert_array_equal(
            table(saved("x.ply", content + encode("B3i", [3, 0, 1, 2]))), TABLE
        )


@pytest.mark.parametrize("corners", [3, 5])
def test_a_mesh_of_many_faces(corners, saved):
    content = ply("binary_little_endian", [[0] * corners] * 10_000)
    np.testing.assert_array_equal(table(saved("x.ply", content)), TABLE)


def test_faces_that_do_not_follow_the_vertices_are_an_error(saved):
    content = ply("binary_big_endian")
    for old, new in [(b"vertex 3", b"vertex 2"), (b"list uchar", b"list short")]:
        with pytest.raises(ValueError, match=r"line 4: .* the count of vertices is wrong, or"):
            table(saved("x.ply", content.replace(old, new)))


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
        (
            "x.ply",
            ply("ascii").replace(b"float y", b"real y"),
            "line 6: the type 'real' of y is unknown",
        ),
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
