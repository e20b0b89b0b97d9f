"""Content decides the format of a file whose ending does not."""

import bz2
import gzip
import lzma

import numpy as np
import pytest

import xsparse as xs
from conformance.checks import assert_equal
from tests.io.clouds import ENCODED, TABLE, TEXT, las, ptx, table

CLOUDS = {name: content for name, content in ENCODED.items() if name != "scan.bin"} | {
    "x.csv": b"i;z;y;x\n" + b"".join(b"%r;%r;%r;%r\n" % (*row[::-1],) for row in TABLE.tolist()),
    "x.pts": b"3\n" + TEXT,
    "x.ptx": ptx(TEXT.decode()).encode(),
    "utf16.xyz": TEXT.decode().encode("utf-16"),
    "reordered.pcd": b"POINTS 3\nFIELDS x y z i\nDATA ascii\n" + TEXT,
}


@pytest.mark.parametrize("kind", CLOUDS)
@pytest.mark.parametrize("name", ["download", "scan.asc", "scan.xyz.1", "scan.txt"])
def test_point_clouds(kind, name, saved):
    np.testing.assert_array_equal(table(saved(name, CLOUDS[kind])), TABLE)
    np.testing.assert_array_equal(table(saved(f"{name}.gz", gzip.compress(CLOUDS[kind]))), TABLE)


def test_binary_point_clouds(saved, tmp_path):
    np.save(tmp_path / "x.npy", TABLE)
    for content in (las(), las(compressed=True), (tmp_path / "x.npy").read_bytes()):
        np.testing.assert_allclose(table(saved("scan.dat", content))[:, :4], TABLE, rtol=1e-12)
    for scan in (TABLE, np.full((2, 4), 1.1, np.float32)):
        np.testing.assert_array_equal(table(saved("scan.dat", scan.tobytes()), columns=4), scan)


@pytest.mark.parametrize("suffix", ["mtx", "tns", "npz", "h5", "npy"])
@pytest.mark.parametrize("name", ["download", "x.dat", "x.txt"])
def test_arrays(suffix, name, tmp_path):
    xs.io.write(tmp_path / f"x.{suffix}", xs.asarray([[0, 2, 0], [3, 0, 0]]))
    assert_equal(
        xs.io.read((tmp_path / f"x.{suffix}").rename(tmp_path / name)), [[0, 2, 0], [3, 0, 0]]
    )


@pytest.mark.parametrize(("ending", "codec"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_any_format_may_be_compressed(ending, codec, saved, tmp_path):
    for suffix in ("mtx", "tns", "npz", "h5", "npy"):
        xs.io.write(tmp_path / f"x.{suffix}", xs.asarray([[0, 2]]))
        packed = codec.compress((tmp_path / f"x.{suffix}").read_bytes())
        assert_equal(xs.io.read(saved(f"x.{suffix}.{ending}", packed)), [[0, 2]])
    for name, content in {**ENCODED, "x.laz": las(compressed=True)}.items():
        found = table(saved(f"{name}.{ending}", codec.compress(content)))
        np.testing.assert_allclose(found[:, :4], TABLE, rtol=1e-12)


def test_a_tensor_without_notes(saved):
    assert_equal(xs.io.read(saved("x.dat", "1 1 2 1.5\n1 2 1 4")), [[[0, 1.5], [4, 0]]])


@pytest.mark.parametrize("name", ["g.edges", "g.el", "g.ptx"])
def test_a_signature_overrules_a_loose_ending(name, saved):
    text = "%%MatrixMarket matrix coordinate pattern general\n1 2 1\n1 2\n"
    assert_equal(xs.io.read(saved(name, text)), [[0, 1.0]])


@pytest.mark.parametrize("text", ["x,y,z\n5,6,\n", "x\ty\tz\n5\t6\t\n", "x y z\n5 6 NA\n"])
def test_points_with_gaps_are_not_edges(text, saved):
    np.testing.assert_array_equal(table(saved("x.txt", text)), [[5, 6, np.nan]])


@pytest.mark.parametrize(
    "text", ["Dear reader,\n", "OFF\n3 0 0\n0 0 1\n0 1 0\n1 0 0\n", "v 1 2 3\nf 1 1 1\n", "\0\1\2"]
)
@pytest.mark.parametrize("read", [xs.io.read, xs.io.read_points])
def test_other_content_is_refused(text, read, saved):
    with pytest.raises(ValueError, match="no known format"):
        read(saved("x.dat", text))
