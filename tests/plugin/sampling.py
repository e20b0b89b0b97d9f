"""A pytest plugin that keeps a few runs of each test, evenly spread over its parameters."""

import collections
import math

WHOLE = "conformance/ops/"  # Each of its runs is another operation's composed form.


def pytest_collection_modifyitems(config, items):
    by_function = collections.defaultdict(list)
    for item in items:
        by_function[item.nodeid.partition("[")[0]].append(item)
    kept = set()
    for function, runs in by_function.items():
        step = 1 if function.startswith(WHOLE) else math.isqrt(len(runs)) + 1
        kept.update(runs[::step])
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]
