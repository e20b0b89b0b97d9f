"""How a case is declared: the operations that it is for, and the arguments that it varies."""

import collections
import itertools

CASES = collections.defaultdict(list)


def case(*operations):
    """Declare ``function(device, rng, ...)``, which calls `operations` and asserts their results.

    It runs with `device` as the default, once in each of the backend's modes.
    """

    def register(function):
        for operation in operations:
            CASES[operation.name].append(function)
        return function

    return register


def varying(*names, over):
    """Run a case with each value in `over`, which holds tuples if there are several names."""

    def mark(function):
        rows = [dict(zip(names, row if names[1:] else [row], strict=True)) for row in over]
        function.axes = [rows, *getattr(function, "axes", [])]
        return function

    return mark


def settings_of(function):
    """Yield the keyword arguments of each run of a case."""
    for choice in itertools.product(*getattr(function, "axes", [])):
        yield dict(collections.ChainMap(*choice))
