"""What makes a native decoder panic or abort reaches the caller as a `ValueError`."""

import io
import struct
import subprocess
import sys

import h5py
import laspy
import numpy as np
import pytest

import xsparse as xs
from tests.io.clouds import TABLE, las
from tests.io.matrices import CSC, tenx

OLD_LAZ = "lidar/pdal_laszip_1.2r0.laz"
LAZ = las(compressed=True)
HEADER = laspy.open(io.BytesIO(LAZ)).header
POINTS = HEADER.offset_to_point_data
(CHUNK_TABLE,) = struct.unpack_from("<q", LAZ, POINTS)
RECORD = LAZ.index(HEADER.vlrs[0].record_data)


def overwritten(data, place, new):
    return data[:place] + new + data[place + len(new) :]


def test_the_compression_of_laszip_1(data_folder, capfd):
    points, _ = xs.io.read_points(data_folder / OLD_LAZ)
    with laspy.open(data_folder / OLD_LAZ) as reader:
        bounds = reader.header.mins, reader.header.maxs
    assert len(points) == 1065
    np.testing.assert_allclose((points.min(0), points.max(0)), bounds, rtol=1e-12)
    assert capfd.readouterr().err == ""


def test_without_laszip_the_error_says_how_to_convert(saved, monkeypatch):
    monkeypatch.setattr("laspy._compression.laszipbackend.laszip", None)
    with pytest.raises(ValueError, match=r"x.laz: .*pip install laszip, or convert"):
        xs.io.read_points(saved("x.laz", overwritten(LAZ, RECORD, b"\1")))


def test_a_panic_is_a_value_error(data_folder, monkeypatch):
    monkeypatch.setattr("xsparse.io._las.choose_decoder", lambda *_: laspy.LazBackend.Lazrs)
    with pytest.raises(ValueError, match=r"1\.2r0\.laz: ") as caught:
        xs.io.read_points(data_folder / OLD_LAZ)
    assert "no chunk table" in str(caught.value)


def test_an_interrupt_is_not_taken_for_a_bad_file(saved, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(laspy.LasReader, "read_points", interrupt)
    with pytest.raises(KeyboardInterrupt):
        xs.io.read_points(saved("x.laz", LAZ))


def test_a_huge_chunk_size_allocates_nothing(saved):
    points, _ = xs.io.read_points(
        saved("x.laz", overwritten(LAZ, RECORD + 12, b"\xfe\xff\xff\xff"))
    )
    np.testing.assert_allclose(points, TABLE[:, :3], rtol=1e-12)


def test_damage_that_would_end_the_process(saved, tmp_path):
    first_layer = POINTS + 8 + HEADER.point_format.size + 4
    saved("chunks.laz", overwritten(LAZ, CHUNK_TABLE + 4, b"\xff" * 4))
    saved("layers.laz", overwritten(LAZ, first_layer, b"\xff" * 36))
    saved("items.laz", overwritten(LAZ, RECORD + 36, b"\0\0"))
    saved("table.laz", overwritten(LAZ, POINTS + 6, b"\x7f"))
    stream = io.BytesIO()
    with h5py.File(stream, "w") as file:
        file.attrs["binsparse"] = "{}"
    # The name is padded to 16 bytes, and the second byte of the type says that it is a string.
    saved("type.h5", overwritten(stream.getvalue(), stream.getvalue().index(b"binsp") + 17, b"\7"))
    heap = stream.getvalue().index(b"GCOL")
    saved("zero_step.h5", overwritten(stream.getvalue(), heap + 24, b"\x40"))
    script = """if True:
        import pathlib, sys
        import xsparse as xs
        for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
            try:
                (xs.io.read if path.suffix == ".h5" else xs.io.read_points)(path)
            except ValueError as error:
                print(error)
    """
    command = [sys.executable, "-c", script, tmp_path]
    done = subprocess.run(command, text=True, capture_output=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    causes = ["4,294,967,295 chunks", "LASzip record", "chunk of points", "should end", "not text"]
    causes.append("heap of strings")
    for line, cause in zip(done.stdout.splitlines(), causes, strict=True):
        assert cause in line


def test_damage_that_hdf5_would_read_as_other_numbers(saved):
    content = tenx({"matrix": CSC})
    tree = content.index(b"TREE\1")  # The index of the first dataset's chunks.
    bias = content.index(b"\x34\x0b\0\x34\xff\3") + 4  # The end of a double's description.
    for place, new, cause in [
        (tree + 6, b"\0", "chunks missing"),
        (tree + 28, b"\1", "chunk is shorter"),
        (bias, b"\0", "not IEEE"),
    ]:
        with pytest.raises(ValueError, match=cause):
            xs.io.read(saved("x.h5", overwritten(content, place, new)))
