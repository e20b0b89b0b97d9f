"""One cluster of two processes for all these tests. Without it, Dask runs in this process."""

import dask
import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="package")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with dask.config.set({"distributed.worker.profile.enabled": False}):
        cluster = LocalCluster(n_workers=2, **options)
    with cluster:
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
