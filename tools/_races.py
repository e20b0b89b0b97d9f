"""Replaying each module's launches in Oclgrind, and proving that this sees a missing barrier."""

from __future__ import annotations

from collections.abc import Sequence

from ._launches import Launch
from ._oclgrind import findings, spirv_of, translate
from ._software import BARRIER_CALL


def replay(launches: Sequence[Launch]) -> str:
    """Return the first race, stray access or wrong result among one module's launches, if any."""
    return findings(_code(launches), launches)


def deletions_caught(launches: Sequence[Launch]) -> list[bool]:
    """Delete each of a module's barriers in turn, and tell whether the replay then fails."""
    code = _code(launches)
    return [
        bool(findings(code[: call.start()] + code[call.end() :], launches))
        for call in BARRIER_CALL.finditer(code)
    ]


def _code(launches: Sequence[Launch]) -> str:
    return translate(spirv_of(launches[0]))
