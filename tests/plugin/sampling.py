"""A pytest plugin that keeps a few runs of each test, evenly spread over its parameters."""

import collections
import math

WHOLE = "conformance/ops/"  # Each of its runs is another operation's composed form.
WIDE = "conformance/standard/"  # Its tests run through all the functions.


def pytest_collection_modifyitems(config, items):
    by_function = collections.defaultdict(list)
    for item in items:
        by_function[item.nodeid.partition("[")[0]].append(item)
    kept = set()
    for function, runs in by_function.items():
        count = math.isqrt(len(runs)) if function.startswith(WIDE) else min(len(runs), 2)
        kept.update(runs if function.startswith(WHOLE) else runs[:: -(-len(runs) // count)])
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]
