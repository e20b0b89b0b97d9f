"""``xsparse demo`` and ``xsparse devices``."""

import json

import numpy as np
import pytest
from matplotlib.image import imread

import xsparse as xs
from xsparse.cli import main
from xsparse.cli._demo import _command
from xsparse.cli._demo._agreement import TOLERANCE, Answer, differences
from xsparse.cli._demo._pipeline import run_pipeline
from xsparse.nn._scene import street_scene


@pytest.fixture
def scan(tmp_path):
    scene = street_scene(steps=60)
    np.c_[scene.points, scene.features].tofile(tmp_path / "scan.bin")
    return str(tmp_path / "scan.bin")


def report(capsys, *arguments):
    assert main([*arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_scene_runs_on_our_kernels_and_the_devices_agree(xpu, capsys):
    found = report(capsys, "demo", "--device=cpu", "--device=xpu")
    assert 110_000 < found["points"] < 130_000
    assert found["agree"] is True
    on_cpu, on_xpu = found["runs"]
    assert [s["result"] for s in on_cpu["stages"][:6]] == [
        s["result"] for s in on_xpu["stages"][:6]
    ]
    for stage in on_xpu["stages"]:
        assert {step.partition(":")[0] for step in stage["implementations"]} - {"dpnp"} == {"spirv"}
        assert stage["host_bytes"] < 10_000


def test_a_real_scan(xpu, capsys, data_folder):
    found = report(capsys, "demo", str(data_folder / "lidar" / "kitti_000000.bin"))
    assert (found["points"], found["agree"]) == (115_384, True)


def test_each_point_gets_the_response_of_the_site_above_it(device):
    points = street_scene(steps=60).points
    run = run_pipeline(points, np.ones((len(points), 1), np.float32), 0.25, device)
    cells = np.floor((points - points.min(0)) / np.float32(0.25)).astype(int)[:, ::-1]
    parents, parent = np.unique((cells + (cells.max(0) + 1) % 2) // 2, axis=0, return_inverse=True)
    found = {name: xs.to_numpy(result) for name, result in run.results.items()}
    np.testing.assert_array_equal(found["coarse sites"][1:].T, parents)
    np.testing.assert_array_equal(found["point response"], found["response"][parent.ravel()])
    assert 0.05 < found["strongest"].size / len(parents) < 0.15


def test_the_table_and_the_picture(scan, tmp_path, capsys):
    assert main(["demo", scan, "--device", "cpu", "--plot", str(tmp_path / "view.png")]) == 0
    printed = capsys.readouterr().out
    assert all(word in printed for word in ("voxelize", "residual add", "masked_select", "numpy"))
    assert "agree" not in printed
    picture = imread(tmp_path / "view.png")
    assert np.mean(np.ptp(picture[..., :3], axis=-1) > 0.2) > 0.002


def test_a_planar_scan_is_drawn(tmp_path):
    # At this height, 1.6 * z - 0.6 * z rounds to more than z.
    np.savetxt(tmp_path / "flat.xyz", [(x, y, 3) for x in range(9) for y in range(9)])
    scan, view = str(tmp_path / "flat.xyz"), str(tmp_path / "view.png")
    assert main(["demo", scan, "--device", "cpu", "--plot", view]) == 0
    assert np.ptp(imread(view)[..., :3], axis=-1).max() > 0.2


def test_a_disagreement_is_a_failure(xpu, scan, capsys, monkeypatch):
    def faulty(points, features, voxel_size, device):
        return run_pipeline(points, features * (1.01 if device == xpu else 1), voxel_size, device)

    monkeypatch.setattr(_command, "run_pipeline", faulty)
    assert main(["demo", scan]) == 1
    assert "the devices disagree" in capsys.readouterr().err


@pytest.mark.parametrize(
    "change",
    [
        {"sites": np.array([1, 3])},
        {"response": np.float32([np.nan, 2])},
        {"strongest": np.float32([])},
    ],
)
def test_each_kind_of_difference_is_noticed(change):
    results = {
        "sites": np.array([1, 2]),
        "response": np.float32([1, 2]),
        "strongest": np.float32([2]),
    }
    good = Answer(results, 1.5)
    assert max(differences(good, good).values()) == 0
    assert differences(good, Answer(results | change, 1.5))[next(iter(change))] > TOLERANCE


def test_points_that_are_not_finite_get_one_line(tmp_path, capsys):
    np.save(tmp_path / "scan.npy", np.array([[0, 0, 0], [np.nan, 0, 0], [1, 1, 1]]) + 5e6)
    with pytest.warns(UserWarning, match="dropped 1 points"):
        points, _ = _command._load(tmp_path / "scan.npy", None)
    np.testing.assert_array_equal(points, [[0, 0, 0], [1, 1, 1]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["demo", "absent.bin"], "absent.bin"),
        (["demo", "{folder}"], "{folder}"),
        (["demo", "{folder}/short.bin"], "short.bin"),
        (["demo", "{folder}/nan.npy"], "no finite points"),
        (["demo", "{scan}", "--device", "tpu"], "'tpu'"),
        (["demo", "{scan}", "--device=cpu", "--voxel-size", "0"], "positive"),
        (["demo", "{scan}", "--plot", "view.xyz"], "view.xyz"),
        (["demo", "{scan}", "--plot", "absent/view.png"], "no folder absent"),
        (["demo", "--voxel-size", "small"], "'--voxel-size'"),
        (["demo", "--fast"], "--fast"),
        (["dance"], "'dance'"),
    ],
)
def test_a_mistake_gets_one_line(arguments, message, scan, tmp_path, capsys):
    (tmp_path / "short.bin").write_bytes(b"\0" * 21)
    np.save(tmp_path / "nan.npy", np.full((4, 3), np.nan))
    assert main([word.format(scan=scan, folder=tmp_path) for word in arguments]) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert message.format(folder=tmp_path) in line


def test_devices_lists_both(xpu, capsys):
    listed = {entry["device"]: entry for entry in report(capsys, "devices")["devices"]}
    assert listed["cpu"]["is_gpu"] is False
    assert listed["xpu"]["is_gpu"] or "SYCL CPU device" in listed["xpu"]["name"]
