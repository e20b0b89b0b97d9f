"""The formats' public samples read as each format's usual library reads them."""

import gzip

import numpy as np
import pytest
import scipy.io
import trimesh
from pypcd4 import PointCloud

import xsparse as xs
from conformance.checks import assert_canonical

# SciPy has no vectors, so these are from the files' text.
VECTORS = {"fmm_vector_array.mtx", "fmm_vector_coordinate.mtx"}
RAW_COLUMNS = {"kitti": 4, "nuscenes": 5, "scannet": 6}


def files(folder, pattern):
    found = sorted(folder.glob(pattern))
    assert found
    return found


def test_matrix_market(data_folder):
    for path in files(data_folder, "*/*.mtx*"):
        x = xs.io.read(path)
        if path.name in VECTORS:
            assert xs.to_numpy(x).tolist() == [101, 202, 0, 404]
            continue
        expected = scipy.io.mmread(path, spmatrix=False)
        assert (x.shape, x.dtype) == (expected.shape, expected.dtype), path
        if isinstance(expected, np.ndarray):
            assert x.format == "dense"
            np.testing.assert_array_equal(xs.to_numpy(x), expected, str(path))
        else:
            expected.sum_duplicates()
            assert_canonical(x)
            np.testing.assert_array_equal(xs.to_numpy(x.indices), expected.coords, str(path))
            np.testing.assert_array_equal(xs.to_numpy(x.values), expected.data, str(path))


def test_frostt(data_folder):
    shapes = {
        "splatt_med.tns.gz": (2425, 10816, 29567),
        "splatt_small.tns": (2, 3, 2),
        "splatt_small4.tns": (2, 2, 3, 3),
        "splatt_small4_zeroidx.tns": (3, 3, 4, 3),
    }
    for name, shape in shapes.items():
        path = data_folder / "tensors" / name
        data = gzip.decompress(path.read_bytes()) if name.endswith("gz") else path.read_bytes()
        expected = {}
        for *place, value in (line.split() for line in data.splitlines() if line[:1].isdigit()):
            key = tuple(int(word) - ("zeroidx" not in name) for word in place)
            expected[key] = expected.get(key, 0) + float(value)
        x = xs.io.read(path)
        places = map(tuple, xs.to_numpy(x.indices).T.tolist())
        assert x.shape == shape
        assert dict(zip(places, xs.to_numpy(x.values).tolist(), strict=True)) == expected


def test_raw_scans_read_with_their_own_width_only(data_folder):
    for path in files(data_folder, "lidar/*.bin"):
        width = RAW_COLUMNS[path.name.split("_")[0]]
        table = np.fromfile(path, "<f4").reshape(-1, width)
        read = xs.io.read_points(path, columns=6 if width == 6 else None)
        np.testing.assert_array_equal(np.hstack(read), table)
        for wrong in {3, 4, 5, 6, 7} - {width}:
            with pytest.raises((ValueError, UserWarning), match=f"columns (set )?to {width}"):
                xs.io.read_points(path, columns=wrong)
    with pytest.raises(ValueError, match="6 columns, not 4"):
        xs.io.read_points(data_folder / "lidar/scannet_scene0000_00.bin")


def test_pcd(data_folder, saved):
    for path in files(data_folder, "lidar/*.pcd"):
        # pypcd4 refuses the older version, whose layout is the same.
        cloud = PointCloud.from_path(saved("a.pcd", path.read_bytes().replace(b"N .5", b"N .7")))
        expected = []
        for name in cloud.fields:
            column = cloud.pc_data[name].copy()
            channels = column.view(np.uint8).reshape(len(column), -1).T
            expected += list(channels[[2, 1, 0, 3][: len(name)]]) if "rgb" in name else [column]
        points, features = xs.io.read_points(path)
        assert points.dtype == features.dtype == np.float32
        np.testing.assert_array_equal(np.c_[points, features].T, expected, str(path))


def test_ply(data_folder):
    for path in files(data_folder, "lidar/*.ply"):
        mesh = trimesh.load(path, process=False, fix_texture=False, skip_materials=True)
        np.testing.assert_array_equal(xs.io.read_points(path)[0], mesh.vertices, str(path))
