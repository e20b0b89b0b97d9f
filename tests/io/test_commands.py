"""``xsparse info`` and ``xsparse convert``, and what reading needs installed."""

import gzip
import json
import subprocess
import sys

import matplotlib.image
import numpy as np
import pytest
import scipy.sparse

import xsparse as xs
from tests.io.clouds import ENCODED, TABLE, las
from xsparse.cli import main

MATRIX = "%%MatrixMarket matrix coordinate real general\n2 5000 2\n1 2 1.5\n2 1 -3\n"


@pytest.fixture
def run(capsys):
    def run(*arguments):
        return main(list(map(str, arguments))), *capsys.readouterr()

    return run


def test_info_on_a_matrix(run, saved):
    path = saved("x.mtx", MATRIX)
    status, out, _ = run("info", path, "--json")
    report = json.loads(out)
    assert (status, report["shape"], report["dtype"]) == (0, [2, 5000], "float64")
    assert (report["format"], report["entries"], report["density"]) == ("coo", 2, 2e-4)
    assert (report["memory_bytes"], report["dense_memory_bytes"]) == (48, 80_000)
    assert "shape         2 x 5,000\n" in run("info", path)[1]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("g.edges", "0 1 5", "edge list"),
        ("g.txt", "0 1", "edge list"),
        ("g.txt", "0 1 5", "text"),
        ("g", "0 1", "edge list"),
        ("g", "0 1 5 7", "text"),
        ("g", "# xsparse shape: 2 2\n1 1 5", "FROSTT"),
    ],
)
def test_info_tells_edges_from_points(name, text, expected, run, saved):
    assert json.loads(run("info", saved(name, text), "--json")[1])["file_format"] == expected


def test_info_on_a_cloud(run, saved):
    report = json.loads(run("info", saved("x.csv", "x,y,z,i\n1,2,3,4\nnan,0,0,0"), "--json")[1])
    assert (report["points"], report["not_finite"], report["features"]) == (2, 1, ["i"])
    assert report["lower"] == report["upper"] == [1, 2, 3]


@pytest.mark.parametrize(
    "x",
    [
        xs.coo([[0, 0, 10**9 - 1], [1, 2, 5]], [1j, 2, 3], (10**9, 10**9)),
        xs.coo([[1]], [[1.0, 2]], (3, 2), fill_value=np.nan),
        xs.zeros((0, 3)),
        xs.asarray(2),
        None,
    ],
    ids=["huge", "hybrid", "empty", "scalar", "cloud"],
)
def test_info_plots_anything(x, run, saved, tmp_path):
    path = saved("$x^$.xyz", ENCODED["scan.xyz"]) if x is None else tmp_path / "x.npz"
    if x is not None:
        xs.io.write(path, x)
    status, out, err = run("info", path, "--plot", tmp_path / "x.png", "--json")
    assert (status, err, json.loads(out)["file"]) == (0, "", str(path))
    pixels = matplotlib.image.imread(tmp_path / "x.png")
    has_colour = np.ptp(pixels[..., :3], axis=-1).max() > 0.1
    assert has_colour == (x is None or x.size > 0)


@pytest.mark.parametrize("name", ["r.npy", "r.npy.gz"])
def test_records_are_a_cloud(name, run, tmp_path):
    path = tmp_path / name
    with (gzip.open if name.endswith(".gz") else open)(path, "wb") as stream:
        np.save(stream, np.array([(4, 3, 2, 1)], [(field, "f4") for field in "izyx"]))
    report = json.loads(run("info", path, "--json")[1])
    assert (report["lower"], report["features"]) == ([1, 2, 3], ["i"])
    assert run("convert", path, tmp_path / "table.npy")[0] == 0
    assert np.load(tmp_path / "table.npy").tolist() == [[1, 2, 3, 4]]
    assert json.loads(run("info", tmp_path / "table.npy", "--json")[1])["shape"] == [1, 4]
    with pytest.raises(ValueError, match=r"records \(i, z, y, x\).*read_points"):
        xs.io.read(path)


def test_convert(run, saved, tmp_path):
    assert run("convert", saved("x.mtx", MATRIX), tmp_path / "x.npz", "--format", "csr")[0] == 0
    matrix = scipy.sparse.load_npz(tmp_path / "x.npz")
    assert (matrix.format, matrix.toarray()[:, :2].tolist()) == ("csr", [[0, 1.5], [-3, 0]])
    out = run("convert", saved("x.pcd", ENCODED["binary.pcd"]), tmp_path / "x.npy", "--json")[1]
    assert json.loads(out)["shape"] == [3, 4]
    np.testing.assert_array_equal(np.load(tmp_path / "x.npy"), TABLE)


def test_a_mistake_gets_one_line(run, saved, tmp_path):
    good = saved("x.mtx", MATRIX)
    for arguments, message in [
        (("info", tmp_path / "absent.mtx"), "No such file"),
        (("info", tmp_path), "not a regular file"),
        (("info", saved("cut.mtx", MATRIX[:-7])), "promises 2 entries"),
        (("convert", good, tmp_path / "x.npy"), "--format dense"),
        (("convert", good, tmp_path / "x.doc"), "must end in"),
    ]:
        status, out, err = run(*arguments)
        assert (status, out, err.count("\n")) == (1, "", 1)
        assert message in err


def test_only_some_formats_need_the_extra(saved, tmp_path):
    for name, content in {**ENCODED, "x.las": las(), "x.mtx": MATRIX, "x.tns": "1 1"}.items():
        saved(name, content)
    scipy.sparse.save_npz(tmp_path / "x.npz", scipy.sparse.eye_array(3))
    xs.io.write(tmp_path / "x.h5", xs.zeros(1))
    xs.io.write(tmp_path / "x.npy", xs.zeros(1))
    script = """if True:
        import pathlib, sys
        absent = "h5py laspy lzf pypcd4 trimesh torch sparse rich typer".split()
        sys.modules.update(dict.fromkeys(absent))
        import xsparse as xs
        for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
            is_array = path.suffix in (".mtx", ".tns", ".npz", ".h5", ".npy")
            try:
                (xs.io.read if is_array else xs.io.read_points)(path)
            except ImportError as error:
                print(path.name, 'extra "io"' in str(error))
    """
    out = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    needing = ["binary_compressed.pcd", "x.h5", "x.las"]
    assert out.splitlines() == [f"{name} True" for name in sorted(needing)]
