"""What holds for every call that a case makes, without the case saying so."""

from unittest import mock

import xsparse as xs
from array_api.backend import Operation

from ..progress import announce


def supervised(names, context, run):
    """Wrap `run`: each call of its own to the operations `names` must leave its inputs alone.

    Each is made twice, and must give the same bits. They are announced too, since a case may call
    several operations, many times.
    """
    original, is_inside = Operation.__call__, False

    def call(operation, *arguments, **named):
        nonlocal is_inside
        if is_inside or operation.name not in names:
            return original(operation, *arguments, **named)
        text = f"{operation.name}{_brief(arguments)}"
        announce(f"{text} in {context}", operation.name)
        before, is_inside = _contents(arguments), True
        try:
            result, again = (original(operation, *arguments, **named) for _ in range(2))
        finally:
            is_inside = False
        assert _contents(arguments) == before, f"an input was changed by {text}"
        assert _contents(again) == _contents(result), f"{text} gave other bits the second time"
        return result

    def wrapped():
        with mock.patch.object(Operation, "__call__", call):
            run()

    return wrapped


def _contents(value):
    if isinstance(value, tuple):
        return [_contents(item) for item in value]
    return xs.to_numpy(value).tobytes() if isinstance(value, xs.Array) else repr(value)


def _brief(value):
    if isinstance(value, tuple):
        return f"({', '.join(map(_brief, value))})"
    return f"{value.dtype}{list(value.shape)}" if isinstance(value, xs.Array) else str(value)
