"""Chooses, call by call, among the overrides that one backend declares."""

from __future__ import annotations

import functools
import importlib
import pkgutil
from collections.abc import Callable
from typing import Any, Protocol

from ._operation import OPERATIONS, Operation, Override


class _Hardware(Protocol):
    """What a `Backend` tells of itself that decides which of its overrides can run."""

    has_float64: bool
    mode: str | None
    default_mode: str | None

    @property
    def modes(self) -> tuple[str, ...]: ...


class _ByOperation(dict[Operation[..., object], list[Override]]):
    """Each operation's overrides, gathered when it is first called."""

    def __init__(self, gather: Callable[[Operation[..., object]], list[Override]]) -> None:
        self._gather = gather

    def __missing__(self, operation: Operation[..., object]) -> list[Override]:
        return self.setdefault(operation, self._gather(operation))


class Overrides:
    """A backend's `primitives`, gathered from the functions that `implements` marks.

    It has a method for each operation, on contiguous buffers, with which one backend can borrow
    from another. That returns None for an optional operation that no override accepts.

    Parameters
    ----------
    package
        The name of the package or module that holds those functions. It is imported on first use.
    context
        Given an `Override` and the arguments of a call that it accepts, returns the override's own
        first argument. For one that declares its `work`, None passes it over.
    backend
        The `Backend`, if an override declares `modes` or `needs_float64`.
    """

    def __init__(
        self,
        package: str,
        context: Callable[[Override, tuple[object, ...]], object | None],
        backend: _Hardware | None = None,
    ) -> None:
        self._package, self._context, self._backend = package, context, backend
        self._own: list[Override] = []
        self._by_operation = _ByOperation(self._gather)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in OPERATIONS:
            raise AttributeError(f"there is no operation {name}")
        return functools.partial(self._run, OPERATIONS[name])

    def declared_for(self, operation: Operation[..., object]) -> list[Override]:
        """List the versions of an operation that this device has, in the order that they are tried.

        Parameters
        ----------
        operation
            One of `xsparse.ops`.

        Returns
        -------
        list of Override
            Empty if the backend leaves it to the composed form.

        Raises
        ------
        TypeError
            If the backend lacks a primitive, or a version does not match its declaration.
        """
        return list(self._by_operation[operation])

    def _load(self) -> list[Override]:
        """Import the package, and check what it declares as a whole."""
        inside = f"{self._package}."
        folder = getattr(importlib.import_module(self._package), "__path__", ())
        for module in pkgutil.iter_modules(folder, inside):
            importlib.import_module(module.name)
        own: list[Override] = []
        for name, operation in list(OPERATIONS.items()):
            found = [
                o for o in operation.overrides if f"{o.function.__module__}.".startswith(inside)
            ]
            if operation.is_required and not found:
                raise TypeError(f"{self._package} must implement the primitive {name}")
            own += filter(self._suits_device, found)
        return sorted(own, key=lambda override: override.work is None)

    def _suits_device(self, override: Override) -> bool:
        if override.modes is None and not override.needs_float64:
            return True
        where = f"{override.function.__module__}.{override.function.__name__}"
        if self._backend is None:
            raise TypeError(f"{where} depends on the device, so Overrides needs its backend")
        if not set(override.modes or ()) <= set(self._backend.modes):
            raise TypeError(
                f"{where} names {override.modes}, but the modes are {self._backend.modes}"
            )
        return self._backend.has_float64 or not override.needs_float64

    def _gather(self, operation: Operation[..., object]) -> list[Override]:
        self._own = self._own or self._load()
        return [override for override in self._own if override.name == operation.name]

    def _run(self, operation: Operation[..., object], *arguments: Any) -> object | None:
        """Call the first override that accepts these buffers. Return None if there is none."""
        backend = self._backend
        mode = backend and (backend.mode or backend.default_mode)
        for override in self._by_operation[operation]:
            if override.modes is not None and mode not in override.modes:
                continue
            if (
                override.dtypes is not None
                and arguments[operation.typed].dtype not in override.dtypes
            ):
                continue
            if override.when is not None and not override.when(*arguments):
                continue
            if (context := self._context(override, arguments)) is None:
                continue
            result = override.function(context, *arguments)
            if result is None or result is NotImplemented:
                raise TypeError(
                    f"{override.function.__name__} of {self._package} returned {result}; an "
                    "override must answer every call that its declaration accepts"
                )
            return result
        if operation.is_required:
            raise NotImplementedError(
                f"{self._package} lacks the primitive {operation.name} for these inputs"
            )
        return None
