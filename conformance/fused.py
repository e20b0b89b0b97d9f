"""A pytest plugin that runs the body of every test under `xs.fuse`: ``-p conformance.fused``.

It serves other people's suites too. Calls on tiny arrays are put off like any other.
"""

import pytest

import xsparse as xs
from xsparse.backends.cpu import _engine


def pytest_configure():
    _engine.MIN_SIZE = 0


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    test, pyfuncitem.obj = pyfuncitem.obj, xs.fuse(pyfuncitem.obj)
    try:
        return (yield)
    finally:
        pyfuncitem.obj = test
