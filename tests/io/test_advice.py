"""Each message that says what to do is followed here, and that works."""

import gzip
import io
import json
import re
import sys
import tarfile
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import h5py
import laspy
import numpy as np
import pytest

import xsparse as xs
from conformance.checks import assert_equal
from tests.io.clouds import ENCODED, TABLE, TEXT, las, table
from xsparse.cli import main
from xsparse.io import _compression

MARKET = "%%MatrixMarket matrix coordinate integer {}\n2 2 {}\n"
MATRIX = (MARKET.format("general", 1) + "1 2 5\n").encode()
DENSE = [[0, 5], [0, 0]]
SCAN = np.random.default_rng(0).normal([0, 0, 0, 99, 99, 99], 9, (600, 6)).astype(np.float32)


def advice(pattern, call, *arguments, error=ValueError, **options):
    """Return the first group of `pattern` in the error that a call must raise."""
    with pytest.raises(error, match=pattern) as caught:
        call(*arguments, **options)
    return next(iter(re.search(pattern, str(caught.value)).groups()), None)


@pytest.mark.parametrize("name", ["x.xyz", "x.txt", "x.tsv", "x.csv", "x.dat", *ENCODED])
def test_use_read_points(name, saved):
    path = saved(name, ENCODED.get(name, TEXT))
    advice(r"use xs\.io\.read_points$", xs.io.read, path)
    np.testing.assert_array_equal(table(path), TABLE)


def test_use_read_points_for_records(tmp_path):
    np.save(tmp_path / "x.npy", np.rec.fromarrays(TABLE.T, names="x,y,z,i"))
    advice(r"use xs\.io\.read_points$", xs.io.read, tmp_path / "x.npy")
    np.testing.assert_array_equal(table(tmp_path / "x.npy"), TABLE)


@pytest.mark.parametrize(
    ("name", "content"),
    [("x.mtx", MATRIX), ("x.txt", MATRIX), ("x.tns", "1 2 5\n2 2 0"), ("x.el", "0 1 5")]
    + [(name, "0 1\n" * 5) for name in ("x.txt", "x.csv", "x.dat")],
)
def test_use_read(name, content, saved):
    advice(r"use xs\.io\.read$", xs.io.read_points, saved(name, content))
    assert xs.to_numpy(xs.io.read(saved(name, content))).tolist() == DENSE


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.bin", TEXT),
        ("x.bin", ENCODED["binary.pcd"]),
        ("x.pcd", ENCODED["ascii.ply"]),
        ("x.ply.gz", gzip.compress(ENCODED["ascii.pcd"])),
        ("x.xyz", las()),
    ],
    ids=range(5),
)
def test_rename(name, content, saved):
    ending = advice(r"rename it to end in (\S+)$", table, saved(name, content))
    np.testing.assert_allclose(table(saved(f"x{ending}", content))[:, :4], TABLE, rtol=1e-12)


def test_set_columns(saved, capsys):
    for scan in (SCAN, SCAN[:-1]):
        path = saved("x.bin", scan.tobytes())
        columns = advice(r"columns (?:set )?to (\d+)", table, path)
        np.testing.assert_array_equal(table(path, columns=int(columns)), scan)
    path = saved("x.dat", SCAN.tobytes())
    advice(r"set columns in xs\.io\.read_points to the floats per point", table, path)
    np.testing.assert_array_equal(table(path, columns=6), SCAN)
    assert main(["info", str(path), "--columns", "6", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["points"] == 600


@pytest.mark.parametrize("scan", [SCAN, SCAN[:, :4].astype(np.float64) / 3], ids=["wide", "double"])
def test_insist_on_columns(scan, saved):
    path = saved("x.bin", scan.tobytes())
    columns = advice(r"set columns to (\d+) to insist", table, path)
    with pytest.warns(UserWarning, match="x.bin"):
        assert table(path, columns=int(columns)).tobytes() == scan.tobytes()


def test_set_no_columns_for_a_cut_float(saved):
    advice("it is truncated$", table, saved("x.bin", SCAN.tobytes()[:-1]))


@pytest.mark.parametrize(
    ("symmetry", "entries", "expected"),
    [
        ("general", f"1 2 {2**62}\n" * 2, [[0, 2.0**63], [0, 0]]),
        ("skew-symmetric", f"2 1 {-(2**63)}\n", [[0, 2.0**63], [-(2.0**63), 0]]),
    ],
)
def test_give_a_wider_dtype(symmetry, entries, expected, saved):
    path = saved("x.mtx", MARKET.format(symmetry, entries.count("\n")) + entries)
    name = advice(r"give xs\.io\.read a wider dtype, such as xs\.(\w+)", xs.io.read, path)
    assert_equal(xs.io.read(path, dtype=getattr(xs, name)), expected)


@pytest.mark.parametrize(
    ("name", "text", "pattern", "old", "new"),
    [
        (
            "x.mtx",
            MARKET.format("symmetric", 2) + "1 2 5\n2 1 0",
            "declare it general",
            "symmetric",
            "general",
        ),
        ("x.tns", "# xsparse dtype: bool\n1 2 5\n2 2 0", "correct or remove", "bool", "int8"),
        (
            "x.tns",
            "# xsparse dtype: bool\n1 2 5\n2 2 0",
            "correct or remove",
            "# xsparse dtype: bool",
            "",
        ),
        ("x.el", "a,b,w\n0,1,5", "name the nodes source and target", "a,b", "source,target"),
        ("x.el", "0 1 5 99", "add a header such as", "0 1", "source target weight timestamp\n0 1"),
        ("x.el", "# cost from to\n5 0 1", "remove the comment's mark", "# ", ""),
        ("x.el", "# roads from to\n0 1 5", "otherwise the line", "# roads from to", ""),
        ("x.tns", "matrix\n2\n2 2\n0\n0\n5\n0", "change the word to", "matrix", "tensor"),
        ("x.mtx", MATRIX.decode().replace("2 2 1", "%2 2 1"), "remove its mark", "%2", "2"),
        ("x.el", "My graph\n0 1 5", "put # before it", "My", "#My"),
        ("x.el", "0\t1\t5,000", "write decimal points", ",", "."),
        ("x.el", "0\t1\t5,000", "with semicolons", "\t", ";"),
    ],
)
def test_edit_an_array(name, text, pattern, old, new, saved):
    advice(pattern, xs.io.read, saved(name, text))
    assert xs.to_numpy(xs.io.read(saved(name, text.replace(old, new)))).tolist() == DENSE


@pytest.mark.filterwarnings("ignore:.*left out the text")
@pytest.mark.parametrize(
    ("text", "pattern", "old", "new"),
    [
        ("1,500\t2,500\t3,500", "write decimal points", ",", "."),
        ("1,500\t2,500\t3,500", "with semicolons", "\t", ";"),
        ("0,1,2\n1.5,2.5,3.5", "add a header", "0,1,2", "x,y,z\n0,1,2"),
        ("0,1,2\n1.5,2.5,3.5", "in place of the numbers", "0,1,2", "x,y,z"),
        (",0,1,2\n0,1.5,2.5,3.5", "in place of the numbers", "0,1,2", "x,y,z"),
        ("id a b c\n7 1.5 2.5 3.5", "give a header that names them", "a b c", "x y z"),
        ("# order z, y, x\n3.5 2.5 1.5", "give a header that names them", "\n", "\nz y x\n"),
        ("My first long scan\n1.5 2.5 3.5 7", "remove the line", "My first long scan\n", ""),
        ("name,x,y,z\n#1,1.5,2.5,3.5", "quote its first cell", "#1", '"#1"'),
        ("name,x,y,z\na,1.5,2.5,3.5\n#1,7,8,9", "put a space after", "#", "# "),
    ],
)
def test_edit_points(text, pattern, old, new, saved):
    advice(pattern, table, saved("x.csv", text))
    assert table(saved("x.csv", text.replace(old, new)))[-1, :3].tolist() == [1.5, 2.5, 3.5]


def test_unpack(saved, tmp_path):
    with zipfile.ZipFile(tmp_path / "x.zip", "w") as archive:
        archive.writestr("x.mtx", MATRIX)
    with tarfile.open(tmp_path / "x.tar.gz", "w:gz") as archive:
        archive.add(saved("x.mtx", MATRIX), "x.mtx")
    for name in ("x.zip", "x.tar.gz"):
        advice("unpack it first", xs.io.read, tmp_path / name)
    assert_equal(xs.io.read(tmp_path / "x.mtx"), DENSE)


def test_store_it_uncompressed(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(_compression, "ALWAYS_ALLOWED", 1000)
    zeros = np.zeros(10**6)
    np.savez_compressed(tmp_path / "x.npz", zeros)
    np.savez(tmp_path / "plain.npz", zeros)
    np.save(tmp_path / "plain.npy", zeros)
    saved("x.npy", gzip.compress((tmp_path / "plain.npy").read_bytes()))
    for name in ("x.h5", "plain.h5"):
        xs.io.write(tmp_path / name, xs.zeros(1))
        with h5py.File(tmp_path / name, "a") as file:
            file.attrs["binsparse"] = re.sub(r"(?<=[ \[])1\b", "1000000", file.attrs["binsparse"])
            del file["values"]
            file.create_dataset("values", data=zeros, compression=9 if name == "x.h5" else None)
    advice("store it uncompressed", xs.io.write, tmp_path / "y.npy.xz", xs.asarray(zeros))
    for suffix in ("npz", "npy", "h5"):
        advice("store it uncompressed", xs.io.read, tmp_path / f"x.{suffix}")
        assert_equal(xs.io.read(tmp_path / f"plain.{suffix}"), zeros)


UNWRITABLE = {
    "fill": lambda: xs.coo([[0], [1]], [2.0], (2, 3), fill_value=1),
    "half fill": lambda: xs.coo([[0], [1]], np.float16([2]), (2, 3), fill_value=1),
    "hybrid": lambda: xs.coo([[1]], [[2.0, 3]], (2, 2)),
    "one block": lambda: xs.to_coo(xs.ones((2, 2)), 0),
    "complex": lambda: xs.coo([[0], [0], [1]], [2j], (1, 1, 2)),
    "scalar": lambda: xs.asarray(2.5),
    "half scalar": lambda: xs.asarray(np.float16(2.5)),
    "sparse scalar": lambda: xs.to_coo(xs.asarray(2.5)),
}


@pytest.mark.parametrize("name", UNWRITABLE)
def test_write_something_else(name, tmp_path):
    x = UNWRITABLE[name]()
    refusals = {}
    for suffix in ("mtx", "tns", "npy", "h5"):
        try:
            xs.io.write(tmp_path / f"x.{suffix}", x)
        except ValueError as error:
            refusals[tmp_path / f"x.{suffix}"] = str(error)
    assert len(refusals) >= 2
    for path, message in refusals.items():
        endings = re.search(r"write (\.\w+(?: or \.\w+)?)", message)[1].split(" or ")
        ways = [(tmp_path / f"y{ending}", x) for ending in endings]
        if match := re.search(r"xs\.to_coo\(x, (\d+)\)", message):
            ways.append((path, xs.to_coo(x, int(match[1]))))
        if "xs.to_dense" in message:
            ways.append((path, xs.to_dense(x)))
        for target, array in ways:
            xs.io.write(target, array)
            assert_equal(xs.io.read(target), xs.to_numpy(x))


def test_convert_with_format_dense(saved, tmp_path, capsys):
    command = ["convert", str(saved("x.mtx", MATRIX)), str(tmp_path / "x.npy")]
    assert main(command) == 1
    assert main(command + re.search(r"--format \w+", capsys.readouterr().err)[0].split()) == 0
    assert np.load(tmp_path / "x.npy").tolist() == DENSE


def test_end_the_name_otherwise(tmp_path):
    x = xs.asarray(DENSE)
    message = advice("must end in one of (.*) may add .gz", xs.io.write, tmp_path / "x.el", x)
    plain, gzipped = (re.findall(r"\.\w+", part) for part in message.split(";"))
    for ending in plain + [each + more for each in gzipped for more in (".gz", ".bz2", ".xz")]:
        xs.io.write(tmp_path / f"x{ending}", x)
        assert_equal(xs.io.read(tmp_path / f"x{ending}"), DENSE)


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("h5py", "x.h5"),
        ("sklearn", "x.svm"),
        ("laspy", "x.las"),
        ("lazrs", "x.laz"),
        ("lzf", "binary_compressed.pcd"),
    ],
)
def test_add_the_extra(module, name, saved, monkeypatch):
    is_array = name in ("x.h5", "x.svm")
    path = saved(name, ENCODED.get(name) or (b"?" if is_array else las(0, name == "x.laz")))
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, f"{module}.datasets", raising=False)
    if reader := {"h5py": "_hdf5", "sklearn": "_libsvm", "laspy": "_las"}.get(module):
        monkeypatch.delitem(sys.modules, f"xsparse.io.{reader}", raising=False)
    read = xs.io.read if is_array else table
    extra = advice(rf'need {module}: .*pip install "\.\[(\w+)]"', read, path, error=ImportError)
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    listed = re.findall(r"[\w-]+", " ".join(project["optional-dependencies"][extra]))
    assert {each.replace("_", "-") for each in packages_distributions()[module]} & set(listed)


def test_install_laszip_or_convert(data_folder, saved, monkeypatch):
    old = data_folder / "lidar/pdal_laszip_1.2r0.laz"
    with monkeypatch.context() as without:
        without.setattr("laspy._compression.laszipbackend.laszip", None)
        name = advice(r"pip install laszip, or convert .* -o (\S+)", table, old)
    converted = io.BytesIO()
    laspy.read(old, laz_backend=laspy.LazBackend.Laszip).write(converted, do_compress=False)
    np.testing.assert_array_equal(table(saved(name, converted.getvalue())), table(old))
