import pytest


@pytest.fixture(autouse=True)
def _optimised_kernels(monkeypatch):
    """The other tests meet too many generated kernels to optimise them. These run what users do."""
    monkeypatch.delenv("SYCL_PROGRAM_APPEND_COMPILE_OPTIONS", raising=False)
