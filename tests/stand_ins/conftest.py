"""Importing the stand-ins for one test, without the rest of `install`, which cannot be undone."""

import importlib
import os
import sys

import pytest

# test_launcher.py runs that folder under the launcher, in a process of its own.
collect_ignore = [] if "XSPARSE_STAND_INS" in os.environ else ["launched"]


@pytest.fixture(autouse=True)
def _seeded_on_one_thread(torch):
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def load(torch, monkeypatch):
    """Import a module as a launched program would, on the CPU or on the `device_type` given."""
    from xsparse.torch.stand_ins._finder import StandInFinder

    others, roots = sys.meta_path.copy(), set()

    def load(name, device_type="cpu"):
        monkeypatch.setattr(sys, "meta_path", [StandInFinder(device_type), *others])
        roots.add(name.partition(".")[0])
        return importlib.import_module(name)

    yield load
    for name in [name for name in sys.modules if name.partition(".")[0] in roots]:
        del sys.modules[name]
