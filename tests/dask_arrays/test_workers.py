"""The demo on a cluster, a killed worker, and an XPU for each worker."""

import json
import os
import socket

import dask
import numpy as np
import pytest

import xsparse as xs
import xsparse.dask as xd
from xsparse.cli import main
from xsparse.dask._workers import choose_masks
from xsparse.nn._scene import street_scene

from . import outgrow


@pytest.fixture
def scan(tmp_path):
    scene = street_scene(steps=30)
    np.c_[scene.points, scene.features].tofile(tmp_path / "scan.bin")
    return str(tmp_path / "scan.bin")


def test_the_demo_on_a_cluster_agrees_with_one_process(cluster, device, scan, capsys):
    options = [f"--scheduler={cluster.scheduler_address}", f"--device={device}", "--voxel-size=0.2"]
    with dask.config.set(scheduler=None):
        assert main(["demo", scan, *options, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["agree"], report["scheduler"]) == (True, cluster.scheduler_address)
    (run,) = report["runs"]
    assert all(stage["implementations"][0].startswith("dask:") for stage in run["stages"][1:6])


def test_the_demo_starts_a_cluster_and_shows_progress(scan, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    with dask.config.set(scheduler=None):
        assert main(["demo", scan, "--scheduler=local", "--device=cpu", "--voxel-size=0.2"]) == 0
    printed = capsys.readouterr()
    assert "The cluster and one process agree" in printed.out
    assert all(word in printed.err for word in ("residual add", "tiles", "━"))


def test_an_address_without_a_scheduler_gets_one_line(scan, capsys):
    with socket.socket() as taken, dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}):
        taken.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert main(["demo", scan, "--device=cpu", "--scheduler", address]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert f"no cluster to use at '{address}'" in line


@pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")  # Dask 2025.1's.
def test_killing_a_worker_leaves_the_answer_unchanged(client, tmp_path):
    x = outgrow.ground(6, 32)
    report = outgrow.write_and_kill(client, outgrow.network(xd, x), tmp_path, 200)
    assert report["victim_is_gone"]
    assert report["killed_at_part"] < len(x.tiles)
    assert outgrow.equals_one_process(tmp_path, x)


def test_each_host_assigns_its_own_xpus():
    offers = {worker: (worker[0], ["2", "3"]) for worker in ("a1", "a2", "b1")}
    assert choose_masks(offers, share=False) == {"a1": "2", "a2": "3", "b1": "2"}
    assert choose_masks(offers | {"b2": ("b", ["2"])}, share=False)["b1"] == "3"
    offers["a3"] = offers["a4"] = offers["a1"]
    assert sorted(choose_masks(offers, share=True).values()) == ["2", "2", "2", "3", "3"]
    with pytest.raises(ValueError, match="host a has more workers than XPUs"):
        choose_masks(offers, share=False)


@pytest.mark.exhaustive
def test_workers_restart_with_their_masks(client, xpu, monkeypatch):
    # The nannies of a LocalCluster are in this process, which now seems to be allowed two cards.
    monkeypatch.setenv("ZE_AFFINITY_MASK", "1,0")
    assert sorted(xd.assign_xpus(client).values()) == ["0", "1"]
    assert sorted(client.run(os.getenv, "ZE_AFFINITY_MASK").values()) == ["0", "1"]
    monkeypatch.delenv("ZE_AFFINITY_MASK")
    cards = sum(device.kind == "xpu" for device in xs.devices())
    assert set(xd.assign_xpus(client, share=True).values()) == set(map(str, range(min(cards, 2))))
