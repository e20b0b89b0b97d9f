"""What the command schedules and counts as one case."""

from collections.abc import Callable
from typing import NamedTuple


class SkipError(Exception):
    """The trial cannot run here, for the reason given."""


class Trial(NamedTuple):
    """Some attempts that stand or fall together.

    Attributes
    ----------
    id
        Its name in a report, as in ``"add/float32/csr"``.
    group
        Trials of a group run in one process, as they need the same kernels compiled.
    functions
        What it tests, by name.
    attempts
        Yields each `Attempt`.
    """

    id: str
    group: str
    functions: list
    attempts: Callable


def of_case(case, *labels, attempts):
    """Make the trial of a function of the standard. An operator shares its function's group."""
    return Trial(
        "/".join([case.name, *labels]), case.stands_for or case.name, [case.name], attempts
    )


def skipped(reason):
    """Stand for the attempts of a trial that cannot run."""

    def attempts():
        raise SkipError(reason)

    return attempts
