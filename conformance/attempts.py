"""The unit that both runners work in: pytest, and ``xsparse check``."""

from collections.abc import Callable
from typing import NamedTuple

from .checks import noted


class Attempt(NamedTuple):
    """One call of a function, or one run of an operation's case.

    Attributes
    ----------
    run
        Raises if something is wrong. It may return a note for the support table.
    size
        The elements in its operands. Of several that fail, the smallest is shown.
    script
        Returns lines of Python that make the call, or None if they would be too long.
    """

    function: str
    call: str
    run: Callable
    size: int = 0
    script: Callable = lambda: None


def run_all(attempts, note=lambda outcome: None):
    """Run `attempts` until one fails, and name that one in its error."""
    for attempt in attempts:
        with noted(f"in {attempt.call}"):
            outcome = attempt.run()
        if outcome:
            note(outcome)
