"""The standard's dense functions.

Regular work runs on generated kernels, sorts and scans on kernels of their own, and matrix
products, factorisations and transforms on dpnp.
"""

from __future__ import annotations

from collections.abc import Callable
from types import EllipsisType

from array_api.extend import DenseFunction

from ....codegen.parsing import ELEMENTWISE, NUMBERS, PARSERS
from .._runtime.buffers import Buffer
from .._runtime.launch import Launcher
from .._runtime.words import copied
from . import composed, library, scans, sorting
from .library import check_size

__all__ = ["KERNEL_FUNCTIONS", "assign", "check_size", "function", "update"]

_OWN = composed.FUNCTIONS | scans.FUNCTIONS | sorting.FUNCTIONS
KERNEL_FUNCTIONS = frozenset((*ELEMENTWISE, *PARSERS, *_OWN))


def function(name: str, launcher: Callable[[], Launcher]) -> DenseFunction:
    """Return the function `name`, on the device that `launcher` gives the current launcher of."""

    def elementwise(*operands: Buffer | complex) -> Buffer:
        return launcher().generated.call(name, operands)

    if name in ELEMENTWISE and name not in PARSERS:
        return elementwise
    parse, own, from_dpnp = PARSERS.get(name), _OWN.get(name), library.function(name, launcher)

    def call(*arguments: object, **options: object) -> object:
        if parse is not None and (request := parse(*arguments, **options)) is not None:
            return launcher().generated.call(*request)
        result = None if own is None else own(launcher(), *arguments, **options)
        return from_dpnp(*arguments, **options) if result is None else result

    return call


def assign(
    run: Launcher, buffer: Buffer, key: EllipsisType | tuple[Buffer, ...], value: Buffer | complex
) -> None:
    """Do `Backend.assign`."""
    engine = run.generated.engine
    if not engine.is_writable(buffer):
        raise ValueError("assignment destination is read-only")
    if not buffer.size:
        return
    if isinstance(key, EllipsisType):
        run.generated.write("assign", (buffer, value))
    elif key[0].size:
        apart = (
            x if isinstance(x, NUMBERS) or engine.overlap(buffer, x) is None else copied(run, x)
            for x in (value, *key)
        )
        run.generated.write("scatter", (buffer, *apart))


def update(run: Launcher, name: str, buffer: Buffer, other: Buffer | complex) -> bool:
    """Do `Backend.update`."""
    request = PARSERS[name](buffer, other) if name in PARSERS else (name, (buffer, other), ())
    if request is None or not buffer.size or not run.generated.engine.is_writable(buffer):
        return False
    run.generated.write(*request)
    return True
