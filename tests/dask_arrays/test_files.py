"""Partitioned folders: round trips, the documented layout, atomic completion and damage."""

import json

import dask.array as da
import numpy as np
import pytest

import xsparse as xs
import xsparse.dask as xd

from .scenes import assert_same, occupied, scene


@pytest.fixture
def x():
    return scene(np.random.default_rng(0), (9, 11), 12)


def parts(folder):
    (found,) = folder.glob("parts-*")
    return found


def test_workers_write_and_read_tiles(client, device, x, tmp_path):
    xd.write(tmp_path / "x", xd.tiled(x.to_device(device), 4))
    found = xd.read(tmp_path / "x", device=device)
    assert found.tiles == occupied(x, 4)
    assert_same(found.compute(), x.to_device(device))


@pytest.mark.parametrize("layout", [xs.to_dense, xs.to_coo, xs.to_csr, lambda x: x + 1, xs.sum])
def test_chunks(x, layout, tmp_path):
    written = da.from_array(layout(x), chunks=4)
    xd.write(tmp_path, written)
    assert xd.read(tmp_path).chunks == written.chunks
    found = xd.read(tmp_path).compute()
    assert found.format == layout(x).format
    np.testing.assert_array_equal(xs.to_numpy(found), xs.to_numpy(layout(x)), strict=True)


def test_unknown_lengths_become_known(tmp_path):
    numbers = da.from_array(xs.arange(10), chunks=4)
    xd.write(tmp_path, xd.masked_select(numbers, numbers > 4))
    assert xd.read(tmp_path).chunks == ((0, 3, 2),)
    assert xs.to_numpy(xd.read(tmp_path).compute()).tolist() == [5, 6, 7, 8, 9]


def test_empty_tiles_are_left_out(x, tmp_path):
    xd.write(tmp_path, xd.tiled(x, 4).map(lambda tile: tile - tile))
    assert (xd.read(tmp_path).tiles, xd.read(tmp_path).shape) == ([], x.shape)
    assert [path.name for path in parts(tmp_path).iterdir()] == ["empty.npz"]


def test_version_1_as_documented(tmp_path):
    folder = tmp_path / "parts-0123456789abcdef"
    folder.mkdir()
    x = xs.coo([[1], [5]], [7], (4, 6))
    xs.io.write(folder / "empty.npz", xs.zeros_like(x))
    xs.io.write(folder / "part.0.1.npz", x)
    index = {"xsparse_partitioned": 1, "parts": folder.name, "tile": [4, 4]}
    index["boxes"] = [[[1, 2], [5, 6]]]
    (tmp_path / "index.json").write_text(json.dumps(index))
    assert_same(xd.read(tmp_path).compute(), x)

    xd.write(tmp_path, xd.read(tmp_path))
    assert parts(tmp_path) != folder
    assert json.loads((tmp_path / "index.json").read_text()) == index | {
        "parts": parts(tmp_path).name
    }
    assert_same(xs.io.read(parts(tmp_path) / "part.0.1.npz"), x)


def test_a_failed_write_changes_nothing(x, tmp_path):
    def fails_last(position):
        if len(list(tmp_path.glob("*/parts-*/part.*"))) > written:
            raise OSError("the disk is full")
        return xs.coo([[position[0] * 4], [0]], np.ones((1, 2), np.float32), x.shape)

    xd.write(tmp_path / "old", xd.tiled(x, 4))
    before, written = sorted(tmp_path.rglob("*.*")), len(occupied(x, 4))
    for name in ("old", "new"):
        with pytest.raises(OSError, match="full"):
            xd.write(tmp_path / name, xd.from_tiles(fails_last, np.ndindex(3, 1), like=x, tile=4))
    assert sorted(tmp_path.rglob("*.*")) == before
    assert_same(xd.read(tmp_path / "old").compute(), x)
    with pytest.raises(ValueError, match="did not finish"):
        xd.read(tmp_path / "new")


def test_other_files_are_never_replaced(x, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(FileExistsError, match="other files"):
        xd.write(tmp_path, xd.tiled(x, 4))
    (tmp_path / "index.json").write_text("{}")
    with pytest.raises(ValueError, match="not the index"):
        xd.write(tmp_path, xd.tiled(x, 4))
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"xsparse_partitioned": 2}, "upgrade"),
        ({"parts": "../elsewhere"}, "parts is"),
        ({"tile": [4, 0]}, "positive"),
        ({"tile": [4], "boxes": []}, "sparse axes"),
        ({"tile": "big"}, "a list"),
        ({"boxes": [[[0, 5], [0, 1]]]}, "within a tile"),
        ({"boxes": [[[0, 1], [0, 1]]] * 2}, "of its own"),
        ({"boxes": [[[0, 1.5], [0, 1]]]}, "integer"),
        ({"chunks": [[9], [11]]}, "2 axes"),
        ({"chunks": [[], [11], [2]]}, "each axis"),
    ],
)
def test_a_damaged_index(x, tmp_path, change, message):
    xd.write(tmp_path, xd.tiled(x, 4))
    index = tmp_path / "index.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | change))
    with pytest.raises(ValueError, match=rf"index\.json: .*{message}"):
        xd.read(tmp_path)


@pytest.mark.parametrize("cut", [xd.tiled, da.from_array])
@pytest.mark.parametrize("damage", ["swapped", "truncated", "pickled", "missing"])
def test_a_damaged_part(x, tmp_path, cut, damage):
    xd.write(tmp_path, cut(x, 4))
    first, *_, last = sorted(parts(tmp_path).glob("part.*"))
    if damage == "pickled":
        np.savez(first, data=np.array([{}], object))
    elif damage == "missing":
        first.unlink()
    else:
        first.write_bytes(last.read_bytes() if damage == "swapped" else first.read_bytes()[:-30])
    with pytest.raises(FileNotFoundError if damage == "missing" else ValueError, match=first.name):
        xd.read(tmp_path).compute()
