"""Keeps PyTorch to one thread: on tiny tensors its others only spin, and starve parallel tests."""

import pytest


@pytest.fixture(autouse=True)
def _one_thread(torch):
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
