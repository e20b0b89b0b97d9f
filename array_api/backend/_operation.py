"""Operations: declared once on arrays, and overridden by backends on their own buffers."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from .._array import Array, wrap
from .._device import Device
from .._dtypes import DType, DTypeLike, as_dtype
from ._signatures import annotations_of, check_signature
from ._structures import Pairs, Segments

_P = ParamSpec("_P")
_R = TypeVar("_R", covariant=True)
_Function = TypeVar("_Function", bound=Callable[..., object])
_SCALARS = (int, float, np.generic)

OPERATIONS: dict[str, Operation[..., object]] = {}
"""Those that have been declared so far, by name."""


@dataclass(eq=False)
class Override:
    """A backend's version of an operation, with what `implements` declared of it.

    Attributes
    ----------
    name
        The operation's.
    function
        The version itself.
    dtypes, when, work, modes, needs_float64
        As given to `implements`.
    """

    name: str
    function: Callable[..., object]
    dtypes: tuple[DType, ...] | None
    when: Callable[..., object] | None
    work: Callable[..., int] | None
    modes: tuple[str, ...] | None = None
    needs_float64: bool = False


class Operation(Generic[_P, _R]):
    """A step of an algorithm that a backend may do in its own way. Call it with arrays.

    The first argument is an array, a `Segments` or a device, and says where it runs. Arguments are
    checked already, dense, and of any strides. An override is given all of them, by position.

    Parameters
    ----------
    declaration, is_required
        As the attributes. Use `operation` or `primitive` rather than calling this class.

    Attributes
    ----------
    name, family
        The function's name, and that of the module which declares it.
    declaration
        The function. Its docstring is the contract and, unless required, its body is the composed
        form.
    is_required
        Whether it is a primitive, which has no composed form.
    overrides
        Those of every backend that is loaded.
    """

    def __init__(self, declaration: Callable[_P, _R], is_required: bool) -> None:
        functools.update_wrapper(self, declaration)
        self.name, self.family = declaration.__name__, declaration.__module__.rpartition(".")[2]
        self.declaration, self.is_required = declaration, is_required
        self.overrides: list[Override] = []
        self._signature = inspect.signature(declaration)
        parameters = self._signature.parameters.values()
        if others := [each for each in parameters if each.kind > each.POSITIONAL_OR_KEYWORD]:
            raise TypeError(f"{self.name} must take each argument by position, not as {others[0]}")
        self._defaults = tuple(each.default for each in parameters)
        self._required_count = sum(each.default is each.empty for each in parameters)
        first = OPERATIONS.setdefault(self.name, self).declaration
        if first.__module__ != declaration.__module__:
            raise TypeError(f"{first.__module__} already declares the operation {self.name}")

    @functools.cached_property
    def typed(self) -> int:
        """The place of the argument whose dtype an override accepts or not: the first array."""
        *hints, _result = annotations_of(self.declaration).values()
        return hints.index(Array) if Array in hints else 0

    def __call__(self, *arguments: _P.args, **named: _P.kwargs) -> _R:
        result = self.overridden(*arguments, **named)
        return self.declaration(*arguments, **named) if result is None else result

    def overridden(self, *arguments: _P.args, **named: _P.kwargs) -> _R | None:
        """Run the backend's own version, for a caller that can do better than the composed form.

        Parameters
        ----------
        *arguments, **named
            The operation's.

        Returns
        -------
        object
            Its result, or None if the backend has no version that accepts these arguments.
        """
        given: tuple[Any, ...] = arguments
        if named or not self._required_count <= len(given) <= len(self._defaults):
            bound = self._signature.bind(*arguments, **named)
            bound.apply_defaults()
            given = bound.args
        first = given[0].keys if type(given[0]) is Segments else given[0]
        device: Device = first if type(first) is Device else first._device
        overrides = device._backend.primitives
        if not overrides._by_operation[self]:
            return None

        contiguous, buffers = device._backend.contiguous, []
        for value in given + self._defaults[len(given) :]:
            if isinstance(value, Array):
                value = contiguous(value._data)
            elif type(value) is Segments:
                value = Segments(contiguous(value.offsets._data), contiguous(value.keys._data))
            elif type(value) is Pairs:
                sources, targets, starts = value
                value = Pairs(contiguous(sources._data), contiguous(targets._data), starts)
            buffers.append(value)

        result: Any = overrides._run(self, *buffers)
        if isinstance(result, tuple):
            result = _to_arrays(result, device)
        elif result is not None and not isinstance(result, _SCALARS):
            result = wrap(result, device)
        return result  # type: ignore[no-any-return]


def operation(composed: Callable[_P, _R]) -> Operation[_P, _R]:
    """Declare an optional operation. The body, written on other operations, serves any backend.

    Parameters
    ----------
    composed
        A function with annotations, and its contract as its docstring.

    Returns
    -------
    Operation
        What algorithms call, and what `implements` takes.

    Raises
    ------
    TypeError
        If another module has declared an operation of that name, or a parameter is keyword-only.
    """
    return Operation(composed, is_required=False)


def primitive(contract: Callable[_P, _R]) -> Operation[_P, _R]:
    """Declare an operation that every backend must implement.

    Parameters
    ----------
    contract
        A function with annotations, and its contract as its docstring. Its body is never run.

    Returns
    -------
    Operation
        Calling it raises `NotImplementedError` if the backend declines.

    Raises
    ------
    TypeError
        If another module has declared an operation of that name.
    """
    return Operation(contract, is_required=True)


def implements(
    declared: Operation[..., object],
    *,
    dtypes: Collection[DTypeLike] | None = None,
    when: Callable[..., object] | None = None,
    work: Callable[..., int] | None = None,
    modes: Collection[str] | None = None,
    needs_float64: bool = False,
) -> Callable[[_Function], _Function]:
    """Mark a function in a backend's package of `Overrides` as its version of an operation.

    The function takes the context that `Overrides` is given, and then the operation's parameters
    with a buffer for each array. Buffers are contiguous, may start anywhere in their allocation,
    may be read-only or empty, and are never changed. Results are new and contiguous, and their
    bits do not depend on the thread count.

    A call goes to the first version that accepts it, those with `work` first, and else to the
    composed form. All that a version declines is declared here: once called, it must answer.

    Parameters
    ----------
    declared
        The operation. The function has its name, after a prefix if there are several versions.
    dtypes
        What it accepts as the dtype of the operation's first array. By default all.
    when
        Given the operation's arguments, tells whether it accepts them.
    work
        Given those, estimates how many items the call moves. It is for a
        version that the context passes over when that is small.
    modes
        Those of the backend's `modes`, such as launch plans, in which it runs. By default all.
    needs_float64
        Whether it computes in float64 whatever its inputs, so that a device without declines it.

    Returns
    -------
    Callable
        A decorator that leaves the function as it is.

    Raises
    ------
    TypeError
        If the function's name, file, parameters or annotations are not the operation's.
    """
    if not isinstance(declared, Operation):
        raise TypeError(f"implements takes an operation of xsparse.ops, got {declared!r}")

    def register(function: _Function) -> _Function:
        check_signature(declared.declaration, declared.family, function)
        for test in filter(None, (when, work)):  # Each must be able to take the arguments.
            inspect.signature(test).bind(*inspect.signature(declared.declaration).parameters)
        accepted = None if dtypes is None else tuple(map(as_dtype, dtypes))
        only = None if modes is None else tuple(modes)
        declared.overrides.append(
            Override(declared.name, function, accepted, when, work, only, needs_float64)
        )
        return function

    return register


def _to_arrays(value: Any, device: Device) -> object:
    if not isinstance(value, tuple):
        return value if isinstance(value, _SCALARS) else wrap(value, device)
    if isinstance(value, Pairs):
        return Pairs(wrap(value.sources, device), wrap(value.targets, device), value.starts)
    if isinstance(value, Segments):
        return Segments(wrap(value.offsets, device), wrap(value.keys, device))
    return tuple([_to_arrays(item, device) for item in value])
