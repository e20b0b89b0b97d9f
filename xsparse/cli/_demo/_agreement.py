"""Whether two devices gave the same answer."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from array_api.extend import HostArray

# Devices add float32 terms in different orders. Sites must match exactly.
TOLERANCE = 1e-4


class Answer(NamedTuple):
    """A run's results on the host, and the response from which a site counted as strong."""

    results: dict[str, HostArray]
    threshold: float


def differences(reference: Answer, other: Answer) -> dict[str, float]:
    """Return each result's largest difference as a share of its largest value."""
    found = {
        name: _difference(expected, other.results[name])
        for name, expected in reference.results.items()
        if name != "strongest"
    }
    # A response within rounding of the threshold may fall on either side of it, so each device's
    # selection is held to its own responses, which are compared above.
    found["strongest"] = max(map(_selection_error, (reference, other)))
    return found


def _selection_error(answer: Answer) -> float:
    response = answer.results["response"]
    return _difference(response[response >= answer.threshold], answer.results["strongest"])


def _difference(expected: HostArray, actual: HostArray) -> float:
    if np.array_equal(expected, actual):
        return 0.0
    if expected.shape != actual.shape or expected.dtype.kind != "f":
        return math.inf
    with np.errstate(all="ignore"):
        share = float(np.abs(expected - actual).max() / np.abs(expected).max())
    return math.inf if math.isnan(share) else share
