"""One cluster of two processes for all these tests. Without it, Dask runs in this process."""

import dask
import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="package")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # Not the fixed HTTP port.
    # On a busy machine, a restart can outlast the 15 s after which a cluster gives a worker up.
    settings = {"worker.profile.enabled": False, "deploy.lost-worker-timeout": "300s"}
    with (
        dask.config.set({f"distributed.{name}": value for name, value in settings.items()}),
        LocalCluster(n_workers=2, **options) as cluster,
    ):
        yield cluster


@pytest.fixture
def client(cluster):
    with dask.config.set(scheduler=None), Client(cluster, timeout=60) as client:
        client.wait_for_workers(2, timeout=60)
        yield client


@pytest.fixture(autouse=True)
def _in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield
