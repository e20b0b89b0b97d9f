"""Scratch files for the tests of reading."""

import pytest


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes under a name, and return the path."""

    def save(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save
