"""Chooses, call by call, among the overrides that one backend declares."""

from __future__ import annotations

import functools
import importlib
import pkgutil
from collections.abc import Callable
from typing import Any

from ._operation import OPERATIONS, Operation, Override
from ._primitives import Primitives


@Primitives.register
class Overrides:
    """A backend's `primitives`, gathered from the functions that `implements` marks.

    Like any `Primitives`, it has a method on buffers for each operation that the backend does.

    Parameters
    ----------
    package
        The name of the package or module that holds those functions. It is imported on first use.
    context
        Given an `Override` and the arguments of a call that it accepts, returns the override's own
        first argument, or None to pass it over.
    """

    def __init__(
        self, package: str, context: Callable[[Override, tuple[object, ...]], object | None]
    ) -> None:
        self._package, self._context, self._is_loaded = package, context, False

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if not name.startswith("_"):
            self._load()
        return object.__getattribute__(self, name)  # type: ignore[no-any-return]

    def declared_for(self, operation: Operation[..., object]) -> list[Override]:
        """List this backend's versions of an operation, in the order that they are tried.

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
        self._load()
        return self._own(operation)

    def _own(self, operation: Operation[..., object]) -> list[Override]:
        inside = f"{self._package}."
        own = (o for o in operation.overrides if f"{o.function.__module__}.".startswith(inside))
        return sorted(own, key=lambda override: override.work is None)

    def _load(self) -> None:
        if not self._is_loaded:
            folder = getattr(importlib.import_module(self._package), "__path__", ())
            for module in pkgutil.iter_modules(folder, f"{self._package}."):
                importlib.import_module(module.name)
            for name, operation in list(OPERATIONS.items()):
                if own := self._own(operation):
                    setattr(self, name, functools.partial(self._run, own, operation.typed))
                elif operation.is_required:
                    raise TypeError(f"{self._package} must implement the primitive {name}")
            self._is_loaded = True

    def _run(self, overrides: list[Override], typed: int, *arguments: Any) -> object:
        for override in overrides:
            if override.dtypes is not None and arguments[typed].dtype not in override.dtypes:
                continue
            if override.when is not None and not override.when(*arguments):
                continue
            if (context := self._context(override, arguments)) is None:
                continue
            if (result := override.function(context, *arguments)) is not NotImplemented:
                return result
        return NotImplemented
