"""A device's dense functions while it has an interposer."""

from __future__ import annotations

from array_api.extend import Buffer, DenseFunction

from ..codegen import strided
from ..codegen.parsing import ELEMENTWISE, PARSERS
from ..codegen.strided import Shape, View
from ._interposer import LOCAL, Interposer
from ._pending import Operand, Pending

MAX_JOINED = 8  # The most arrays of a `concat` or a `stack` that is put off.
MAX_OVERLAID = 4


class Functions(dict[str, DenseFunction]):
    """Each puts its call off if it can, and else runs the `native` one after what that needs."""

    def __init__(self, interposer: Interposer, native: dict[str, DenseFunction]) -> None:
        self._interposer, self._native = interposer, native
        views = self._broadcast_to, self._permute_dims, self._reshape, self._from_dlpack
        self.update({each.__name__[1:]: each for each in (*views, self._concat, self._stack)})

    def __missing__(self, name: str) -> DenseFunction:
        native, parse = self._native[name], PARSERS.get(name)
        record, settled = self._interposer.record, self._interposer.settled

        def at_once(*arguments: object, **options: object) -> object:
            return native(*settled(arguments), **options)

        def elementwise(*operands: Operand) -> object:
            result = record(name, operands, (), lambda: native(*operands))
            return at_once(*operands) if result is None else result

        def parsed(*arguments: object, **options: object) -> object:
            request = parse and parse(*arguments, **options)
            result = request and record(*request, lambda: native(*arguments, **options))
            return at_once(*arguments, **options) if result is None else result

        return self.setdefault(
            name, parsed if parse else elementwise if name in ELEMENTWISE else at_once
        )

    def _at_once(self, name: str, *arguments: object, **options: object) -> Buffer:
        result: Buffer = self._native[name](*self._interposer.settled(arguments), **options)
        return result

    def _from_dlpack(self, *arguments: object, **options: object) -> Buffer:
        return self._interposer.shared(self._at_once("from_dlpack", *arguments, **options))

    def _broadcast_to(self, x: Buffer, shape: Shape) -> object:
        if type(x) is Pending:
            return x.viewed(strided.broadcast(x.layout, shape), is_writable=False)
        return self._native["broadcast_to"](x, shape)

    def _permute_dims(self, x: Buffer, *, axes: Shape) -> object:
        if type(x) is Pending:
            return x.viewed(strided.permuted(x.layout, axes))
        return self._native["permute_dims"](x, axes=axes)

    def _reshape(self, x: Buffer, shape: Shape, copy: bool | None) -> object:
        own = x.layout if type(x) is Pending else View(x.shape, self._interposer.strides(x))
        if (view := strided.reshaped(own, shape)) is None:
            copied = None if copy is False else self._interposer.record("copy", (x,))
            if copied is None:
                return self._at_once("reshape", x, shape, copy=copy)
            return self._interposer.reshape(copied, shape)
        return (
            x.viewed(view) if type(x) is Pending else self._native["reshape"](x, shape, copy=copy)
        )

    def _is_worth_joining(self, arrays: list[Buffer]) -> bool:
        if len(arrays) > MAX_JOINED or LOCAL.outside is None:
            return False
        least = 1 if Pending in map(type, arrays) else max(self._interposer.engine.min_size, 1)
        return sum([x.size for x in arrays]) >= least

    def _stack(self, arrays: list[Buffer], *, axis: int) -> Buffer:
        if not self._is_worth_joining(arrays):
            return self._at_once("stack", arrays, axis=axis)
        return self._concat([x[*[slice(None)] * axis, None, ...] for x in arrays], axis=axis)

    def _concat(self, arrays: list[Buffer], *, axis: int) -> Buffer:
        """Join a large piece with its borders as one expression. Else write each in its place."""
        if not self._is_worth_joining(arrays):
            return self._at_once("concat", arrays, axis=axis)
        interposer, first, sizes = self._interposer, arrays[0], [x.size for x in arrays]
        shape = (*first.shape[:axis], sum(x.shape[axis] for x in arrays), *first.shape[axis + 1 :])
        is_overlaid = len(arrays) <= MAX_OVERLAID and 2 * max(sizes) >= sum(sizes)
        if not is_overlaid and sum(len(tape.writes) for tape in interposer.tapes) > len(arrays):
            interposer.make_room(sum(sizes) * first.dtype.itemsize)  # Two in a row may be joined.
        out, start = (
            (interposer if is_overlaid else interposer.backend).empty(shape, first.dtype),
            0,
        )
        for x in arrays:
            part = out[*[slice(None)] * axis, start : (start := start + x.shape[axis]), ...]
            interposer.assign(part, ..., x, is_apart=True)
        return out
