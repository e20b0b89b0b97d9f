"""What a case is: a function, the dtypes that the standard defines it for, and calls to make."""

import dataclasses
import enum
import zlib
from collections.abc import Callable

import numpy as np

from .operands import Draw

# Sets of dtypes, as NumPy's kind characters.
ALL, NUMERIC, REAL, FLOATING, INTEGER, BITS = "biufc", "iufc", "iuf", "fc", "iu", "biu"


class Sparse(enum.Enum):
    """What a function owes to sparse operands, besides the dense rule."""

    KEEPS = "it works, and a result with axes is sparse if the operands are"
    PRODUCT = "absent zeros are no terms, and the result is sparse if all fill values are zero"
    WORKS = "it works, and the result has any format"
    MAY_REFUSE = "it may raise a TypeError that names to_dense"


@dataclasses.dataclass(frozen=True)
class Call:
    """Arguments in which each NumPy array stands for an array on the device.

    With `accuracy`, the call measures rounding, of which the standard asks nothing. Nor
    does it of a call that is an `extension`. `operands` are
    the arrays as they are stored, if any is sparse.
    """

    args: tuple
    options: dict
    error: type | None = None
    sparse: Sparse | None = None
    accuracy: bool = False
    extension: bool = False
    operands: tuple = ()

    def as_extension(self):
        return dataclasses.replace(self, extension=True)

    def for_accuracy(self):
        return dataclasses.replace(self, accuracy=True)

    def raising(self, error):
        return dataclasses.replace(self, error=error)

    def owing(self, sparse):
        """Return the call with a rule of its own for sparse operands."""
        return dataclasses.replace(self, sparse=sparse)

    def arrays(self):
        """List the arrays, in the order in which `mapped` meets them."""
        found = []
        self.mapped(found.append)
        return found

    def mapped(self, convert):
        """Return the call with `convert` applied to each array, however deeply it is nested."""

        def visit(value):
            if type(value) in (tuple, list):
                return type(value)(map(visit, value))
            return convert(value) if isinstance(value, np.ndarray) else value

        args, options = visit(self.args), {key: visit(self.options[key]) for key in self.options}
        return dataclasses.replace(self, args=args, options=options)

    def holding(self, arrays):
        """Return the call with `arrays` in the places of its own."""
        remaining = iter(arrays)
        return self.mapped(lambda _: next(remaining))

    @property
    def size(self):
        return sum(array.size for array in self.arrays())


def call(*args, **options):
    return Call(args, options)


@dataclasses.dataclass(frozen=True)
class Case:
    """One function or method.

    Attributes
    ----------
    kinds
        The dtypes that must work. Any other must follow NumPy or raise `TypeError`.
    generate
        Yields the calls, given a `Draw`. The first is the most typical.
    ulps
        The error allowed in a floating result, in units of its dtype's epsilon.
    normwise
        The error is relative to the largest element, as befits sums that cancel.
    logarithmic
        A complex result near zero is held to an absolute error, as it comes from an input near
        one, whose last bit moves it by that much.
    signed_zeros
        The standard fixes the sign of a zero in the result.
    method
        Applies an operator or a method to either library's arrays.
    stands_for
        The function whose result the operator must give.
    summary
        Turns results that are not unique, such as factors, into what is: ``summary(*results)``.
    mutates
        The first argument is changed in place, and returned.
    may_use_host
        The data may cross to or from the host.
    half
        float16, which the standard lacks, must work if other real floats do.
    elementwise
        Each element of the result follows from those at its place in the operands.
    """

    name: str
    kinds: str
    generate: Callable
    sparse: Sparse = Sparse.MAY_REFUSE
    ulps: int = 0
    normwise: bool = False
    logarithmic: bool = False
    signed_zeros: bool = True
    method: Callable | None = None
    stands_for: str | None = None
    summary: Callable | None = None
    mutates: bool = False
    may_use_host: bool = False
    half: bool = True
    elementwise: bool = False

    def requires(self, dtype):
        return np.dtype(dtype).kind in self.kinds and (self.half or dtype != "float16")

    def draw(self, dtype, has_float64=True):
        rng = np.random.default_rng(zlib.crc32(f"{self.name} {dtype}".encode()))
        return Draw(rng, np.dtype(dtype), self.requires(dtype), has_float64)

    def calls(self, dtype, has_float64=True):
        return list(self.generate(self.draw(dtype, has_float64)))


CASES = {}


def cases(names, kinds, **traits):
    """Register a generator of calls as the case of each function in the string `names`."""

    def register(generate):
        for name in names.split():
            assert name not in CASES, f"{name} has two cases"
            CASES[name] = Case(name, kinds, generate, **traits)
        return generate

    return register
