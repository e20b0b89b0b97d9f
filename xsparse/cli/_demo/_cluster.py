"""Running the demo's layers on a Dask cluster, with a progress bar."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from distributed import Client, LocalCluster, as_completed, futures_of
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress

import xsparse as xs
import xsparse.dask as xd

from ._pipeline import Runner, Stage

# Even, so that the strided layer needs no halo; and a street scene has a few dozen such tiles.
_TILE = 512
_MAX_LOCAL_WORKERS = 4
_WORKER_TIMEOUT = 60


class ClusterRunner(Runner):
    """Keeps the sites in tiles on the workers, and finishes each stage before the next."""

    nn = xd

    def __init__(self, client: Client) -> None:
        self._client = client

    def check(self, device: xs.Device) -> None:
        """Raise unless every worker has `device`."""
        for worker, problem in self._client.run(_problem_with, str(device)).items():
            if problem:
                raise RuntimeError(f"worker {worker}: {problem}. Or choose another --device")

    def spread(self, x: xs.CooArray) -> xd.TiledArray:
        return xd.tiled(x, _TILE)

    def map(
        self, function: Callable[..., xs.SparseArray], x: xd.TiledArray, *others: xd.TiledArray
    ) -> xd.TiledArray:
        return x.map(function, *others)

    def finish(self, x: xd.TiledArray, stage: Stage) -> xd.TiledArray:
        start = time.perf_counter()
        x = x.persist()
        columns = "{task.description}", BarColumn(), MofNCompleteColumn(), "tiles"
        console = Console(stderr=True)
        with Progress(
            *columns, console=console, transient=True, disable=not console.is_terminal
        ) as bar:
            tiles = as_completed(futures_of(x))
            for tile in bar.track(tiles, len(x.tiles), description=stage.name):
                if tile.status == "error":
                    tile.result()
        stage.seconds += time.perf_counter() - start
        stage.implementations.append(f"dask:{len(x.tiles)} tiles")
        return x

    def count(self, x: xd.TiledArray) -> int:
        return int(x.values.compute_chunk_sizes().shape[0])

    def collect(self, x: xd.TiledArray) -> xs.CooArray:
        return x.compute()


@contextmanager
def connected(scheduler: str) -> Iterator[ClusterRunner]:
    """Join the cluster at an address, or for ``"local"`` run one on loopback meanwhile."""
    with ExitStack() as stack:
        target: object = scheduler
        if scheduler == "local":
            cores = os.cpu_count() or 1
            workers = min(max(cores, 2), _MAX_LOCAL_WORKERS)
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                # Even without a dashboard it serves HTTP, by default on a port that may be taken.
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.ERROR,
                env={"XSPARSE_NUM_THREADS": max(cores // workers, 1)},
            )
            target = stack.enter_context(cluster)
        try:
            client = stack.enter_context(Client(target))
            client.wait_for_workers(1, _WORKER_TIMEOUT)
        except (OSError, ValueError) as error:
            raise RuntimeError(
                f"no cluster to use at {scheduler!r} ({error}); give the address of a `dask "
                "scheduler` that has a `dask worker`, or 'local'"
            ) from error
        yield ClusterRunner(client)


def _problem_with(device: str) -> str:
    try:
        xs.synchronize(device)
    except RuntimeError as error:
        return str(error)
    return ""
