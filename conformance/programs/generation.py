"""Writes a program from a seed, one step at a time.

A step is kept only if NumPy can do it, and if its floats are halves so small that every device
must give the very same answer. Whether a result is sparse decides what may follow, so the steps are
also run on the host, though never judged there.
"""

import dataclasses
import functools
import math
import random
import warnings
from typing import NamedTuple

import numpy as np

import xsparse as xs

from ..inputs import DTYPES, STRIDES, layouts
from ..outside import OUTSIDE
from .inputs import ON_DEVICE
from .program import Step
from .steps import STEPS, UnsuitableError, require

_LENGTH, _MOST_ALIVE = 30, 9


class Operand(NamedTuple):
    """An array that a step may use. It is written as its name."""

    name: str
    value: np.ndarray
    format: str
    sparse_dim: int
    fill: object

    def __str__(self):
        return self.name

    def __getattr__(self, attribute):
        return getattr(self.value, attribute)

    @property
    def kind(self):
        return self.value.dtype.kind

    @property
    def is_sparse(self):
        return self.format != "dense"

    @property
    def is_finite(self):
        return bool(np.isfinite(self.value).all() and np.isfinite(self.fill))


class Author(random.Random):
    """The state of a program that is being written, and the choices that steps make."""

    def __init__(self, seed, size, has_float64):
        super().__init__(seed)
        self.size, self.steps = size, []
        self.dtypes = [name for name in DTYPES if has_float64 or np.dtype(name).char not in "dD"]
        # A few dtypes for each program, so that operands often agree.
        self._usual = [self.dtypes[seed % len(self.dtypes)], "float32", self.choice(self.dtypes)]
        self._model, self._host, self._usable = {}, {}, []

    def dtype(self):
        return self.choice(self._usual)

    def token(self):
        """A seed for an input's numbers."""
        return self.randrange(1000)

    def _operand(self, name):
        x = self._host[name]
        if x.format == "dense":
            return Operand(name, self._model[name], "dense", 0, 0)
        sparse_dim = x.ndim if x.format == "csr" else x.sparse_dim
        return Operand(name, self._model[name], x.format, sparse_dim, x.fill_value)

    def pick(self, suits=lambda x: True):
        """Choose an array that `suits`, most often a recent one that has not shrunk."""
        found = list(filter(suits, map(self._operand, self._usable)))
        require(found)
        weights = [n * (4 if 4 * x.size > self.size else 1) for n, x in enumerate(found, 1)]
        return self.choices(found, weights)[0]

    def new(self, shape, dtype=None, is_sparse=None):
        """Add an input."""
        dtype, shape = str(dtype or self.dtype()), tuple(shape)
        require(math.prod(shape) <= self.largest)
        is_sparse = shape and (self.random() < 0.5 if is_sparse is None else is_sparse)
        fills = [0] * 7 + [
            1,
            1 if dtype == "bool" else 2,
            "nan" if dtype.startswith("float") else 0,
        ]
        fill = self.choice(fills) if is_sparse else 0
        density = self.choice([0.02, 0.3, 1.0] if is_sparse else [0.5, 1.0])
        special = ", special=True" * (dtype.startswith("float") and self.random() < 0.2)
        values = f"numbers({self.token()}, {shape}, {dtype!r}, {density}, {fill}{special})"
        if is_sparse:
            choices = [*layouts(len(shape)), len(shape), *["csr"] * 2 * (len(shape) == 2)]
            code = f"sparse({values}, {self.choice(choices)!r}, {fill})"
        else:
            code = f"dense({values}, {self.choice([*STRIDES[:1] * 4, *STRIDES, *OUTSIDE])!r})"
        return self._operand(self._add(Step(code, is_input=True)))

    def beside(self, shape, dtype=None):
        """Choose or add an array that broadcasts to `shape`."""

        def fits(x):
            pairs = zip(x.shape[::-1], shape[::-1], strict=False)
            agrees = x.ndim <= len(shape) and all(own in (1, other) for own, other in pairs)
            return agrees and (dtype is None or x.dtype == dtype)

        if self.random() < 0.7 and any(fits(self._operand(name)) for name in self._usable):
            return self.pick(fits)
        narrow = [1 if self.random() < 0.25 else extent for extent in shape]
        return self.new(narrow[self.random() < 0.2 :], dtype)

    def shape(self):
        """A shape whose size, or one of whose extents, is beside the program's power of two."""
        size = max(self.size + self.choice([-1, 0, 1]), 0)
        side, few = math.isqrt(self.size), self.choice([1, 2, 3])
        wide = self.size // side + self.choice([-1, 0, 1])
        thin = [(size,), (size, few), (few, size)]
        return self.choice(
            [*thin, (side, wide), (wide, wide), (2, side, wide // 2), (side, 1, wide)]
        )

    @property
    def largest(self):
        return 4 * self.size + 2**12

    def write(self):
        for is_sparse in (False, True):
            self.new(self.shape(), self._usual[0], is_sparse)
        while sum(not step.is_input for step in self.steps) < _LENGTH:
            count = len(self.steps)
            try:
                (make,) = self.choices(*zip(*STEPS, strict=True))
                step = dataclasses.replace(make(self), kind=make.__name__)
                self._check(step)
                self._add(step)
            except UnsuitableError:
                self._forget(self.steps[count:])
            except _HostError:
                break  # The program will fail when it is run.
            while len(self._usable) > _MOST_ALIVE:
                name = self._usable.pop(self.randrange(len(self._usable) - 3))
                if self.random() < 0.5:
                    self._add(Step(f"del {name}", writes=name))
        return self.steps

    def _forget(self, inputs):
        for step in inputs:
            self.steps.remove(step)
            self._usable.remove(step.name)

    def _check(self, step):
        """Try a step on a copy of what it writes."""
        arrays = step.operands(self._model)
        try:
            if step.writes:
                require(self._model[step.writes].flags.writeable)
                trial = arrays | {step.writes: self._model[step.writes].copy()}
                step.apply(trial)
                result = trial[step.writes]
            else:
                result = step.evaluated(arrays)
        except (TypeError, ValueError, IndexError, OverflowError, MemoryError) as error:
            raise UnsuitableError from error
        require(result.dtype.name in self.dtypes and result.size <= self.largest)
        require(result.ndim <= 4)
        every = [result, *arrays.values()]
        if any(x.dtype.kind == "c" for x in every):  # Complex infinities are the device's own.
            require(all(np.isfinite(x).all() for x in every))
        if step.rounds:
            require(all(_sizes(x).max(initial=0) <= 2**8 for x in arrays.values()))
        elif result.dtype.kind in "fc":
            limit = 2**8 if result.dtype == np.float16 else 2**21
            require(_sizes(result).max(initial=0) <= limit)
            require(not (2 * result != np.round(2 * result))[np.isfinite(result)].any())
            if step.accumulates:
                bound = step.evaluated({name: _sizes(x) for name, x in arrays.items()})
                require(abs(bound).max(initial=0) <= limit)

    def _add(self, step):
        if not step.writes:
            step = dataclasses.replace(step, name=f"x{len(self.steps)}")
        self.steps.append(step)
        step.apply(self._model)
        try:
            exec(step.line, ON_DEVICE, self._host)
        except Exception as error:
            raise _HostError from error
        if step.name and not step.rounds:
            self._usable.append(step.name)
        return step.name


class _HostError(Exception):
    pass


def _sizes(x):
    return np.where(np.isfinite(x), abs(x.astype(np.promote_types(x.dtype, np.float64))), 0)


@functools.lru_cache(maxsize=64)
def generate(seed, size, has_float64):
    """Return the steps of a program whose arrays have about `size` elements."""
    with (
        xs.default_device("cpu") as host,
        host._backend.forcing("numpy"),
        warnings.catch_warnings(action="ignore"),
    ):
        return Author(seed, size, has_float64).write()
