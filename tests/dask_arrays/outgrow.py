"""Convolves a scene that outgrows the workers, kills one midway, and checks the answer.

Run it as ``python -m tests.dask_arrays.outgrow``. Features and weights are small integers, so the
cluster's answer must equal that of one process bit for bit.
"""

import argparse
import functools
import json
import logging
import math
import os
import signal
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask
import numpy as np
import psutil
from dask.utils import parse_bytes
from distributed import Client, LocalCluster

import xsparse as xs
import xsparse.dask as xd

CHANNELS = 64
DEPTH = 64


def terrain(position, edge, shape):
    """One tile of rolling ground, with a site above every cell of the plane."""
    y, x = np.mgrid[:edge, :edge].reshape(2, -1) + np.array(position[2:])[:, None] * edge
    z = (DEPTH / 2 + 12 * np.sin(y / 50) + 12 * np.cos(x / 70)).astype(np.int64)
    sites = xs.coo([0 * z, z, y, x], np.zeros((z.size, 0), np.float32), (*shape[:4], 0))
    draws = np.random.default_rng(position).integers(-2, 3, (z.size, CHANNELS), np.int8)
    return sites.with_values(draws.astype(np.float32))


def ground(side, edge):
    """A square of `side` by `side` tiles, which the workers generate."""
    shape = (1, DEPTH, side * edge, side * edge, CHANNELS)
    like = xs.coo(np.empty((4, 0), int), np.empty((0, CHANNELS), np.float32), shape)
    load = functools.partial(terrain, edge=edge, shape=shape)
    return xd.from_tiles(load, np.ndindex(1, 1, side, side), like=like, tile=(1, DEPTH, edge, edge))


def network(nn, x):
    rng = np.random.default_rng(0)
    first, second = (
        rng.integers(-1, 2, (3, 3, 3, *channels)).astype(np.float32)
        for channels in ((CHANNELS, 16), (16, 16))
    )
    return nn.conv3d(nn.subm_conv3d(x, first, activation="relu"), second, stride=2, padding=1)


def write_and_kill(client, y, folder, limit_s):
    """Write `y`, and kill one of the client's workers when half of the parts are there."""
    victim = min(client.run(os.getpid).values())
    report = {"killed_at_part": None, "peak_worker_bytes": 0}
    deadline = time.monotonic() + limit_s
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(xd.write, folder, y)
        while not job.done():
            if time.monotonic() > deadline:
                client.close()
                raise TimeoutError(f"the job did not finish in {limit_s} s")
            written = len(list(folder.glob("parts-*/part.*")))
            if report["killed_at_part"] is None and written >= len(y.tiles) // 2:
                os.kill(victim, signal.SIGKILL)
                report["killed_at_part"] = written
            report["peak_worker_bytes"] = max(report["peak_worker_bytes"], *_memory(client))
            time.sleep(0.02)
        job.result()
    return report | {"victim_is_gone": victim not in client.run(os.getpid).values()}


def _memory(client):
    yield 0
    for nanny in client.cluster.workers.values():
        try:
            yield psutil.Process(nanny.pid).memory_info().rss if nanny.pid else 0
        except psutil.NoSuchProcess:
            continue


def equals_one_process(folder, x):
    expected, found = network(xs.nn, _whole(x)), xd.read(folder).compute(scheduler="synchronous")
    parts = ((found.indices, expected.indices), (found.values, expected.values))
    return found.nnz > 0 and all(np.array_equal(*pair) for pair in parts)


def _whole(x):
    """Build the scene without Dask, holding its features only once."""
    edge, grid = x.tile_shape[-1], x.shape[:4]
    tiles = functools.partial(map, functools.partial(terrain, edge=edge, shape=x.shape), x.tiles)
    cells = np.concatenate([xs.to_numpy(tile.indices) for tile in tiles()], axis=1)
    sites = xs.coo(cells, np.arange(cells.shape[1]), grid)
    places = np.argsort(xs.to_numpy(sites.values)).reshape(len(x.tiles), -1)
    features = np.empty((sites.nnz, CHANNELS), np.float32)
    for rows, tile in zip(places, tiles(), strict=True):
        features[rows] = xs.to_numpy(tile.values)
    return sites.with_values(features)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--memory", type=parse_bytes, default="500MB", help="each worker's limit")
    parser.add_argument("--tile", type=int, default=256)
    parser.add_argument("--limit", type=float, default=900, help="seconds before giving up")
    options = parser.parse_args()
    limit, tile_bytes = options.workers * options.memory, options.tile**2 * CHANNELS * 4
    x = ground(math.ceil(math.sqrt(4 * limit / tile_bytes)), options.tile)
    y = network(xd, x)
    report = {"combined_limit_bytes": limit, "feature_bytes": len(x.tiles) * tile_bytes}
    report |= {"tiles": len(x.tiles), "tasks": len(y.__dask_graph__())}
    # On busy cores a replacement takes longer to join than the 15 s that LocalCluster allows.
    dask.config.set({"distributed.deploy.lost-worker-timeout": "120s"})
    cluster = LocalCluster(
        n_workers=options.workers,
        threads_per_worker=1,
        memory_limit=options.memory,
        host="127.0.0.1",
        dashboard_address=None,
        # Even without a dashboard it serves HTTP, by default on a port that may be taken.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.ERROR,
        env={"XSPARSE_NUM_THREADS": 1},
    )
    with tempfile.TemporaryDirectory() as folder:
        with cluster, Client(cluster) as client:
            start = time.perf_counter()
            report |= write_and_kill(client, y, Path(folder), options.limit)
            report["seconds"] = round(time.perf_counter() - start, 1)
            events = client.get_events("all")
            report["workers_lost"] = sum(e.get("action") == "remove-worker" for _, e in events)
        report["equal"] = equals_one_process(folder, x)
    print(json.dumps(report, indent=1))
    return 0 if report["equal"] and report["victim_is_gone"] else 1


if __name__ == "__main__":
    raise SystemExit(main())
