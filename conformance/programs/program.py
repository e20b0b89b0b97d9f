"""What a program is, and its model: the same lines on NumPy's arrays, sparse ones held dense."""

import dataclasses
import warnings

import numpy as np

from .inputs import IN_MODEL


@dataclasses.dataclass(frozen=True)
class Step:
    """One line of a program.

    Attributes
    ----------
    code
        An expression, or a statement if the step `writes`.
    model
        The same for NumPy, if that is spelt otherwise.
    writes
        The name of the array that the statement changes or deletes.
    is_view
        The result shares its operand's memory. Any other must share with nothing.
    is_input
        The result is made before the program is called, and passed to it.
    accumulates
        Terms are added in an order that is left open.
    rounds
        The result is approximate, so no later step reads it.
    name, kind
        What the expression is assigned to, and the function in `steps` that made it.
    """

    code: str
    model: str = ""
    writes: str = ""
    is_view: bool = False
    is_input: bool = False
    accumulates: bool = False
    rounds: bool = False
    name: str = ""
    kind: str = ""

    @property
    def line(self):
        return self.code if self.writes else f"{self.name} = {self.code}"

    def evaluated(self, arrays):
        """Return the model's value of the expression."""
        with warnings.catch_warnings(action="ignore"):
            return np.asarray(eval(self.model or self.code, IN_MODEL, arrays))

    def apply(self, arrays):
        """Do the step to the model's `arrays`, which are by name."""
        if self.writes:
            with warnings.catch_warnings(action="ignore"):
                exec(self.model or self.code, IN_MODEL, arrays)
            return
        result = self.evaluated(arrays)
        if self.rounds and result.dtype.kind in "fc":  # NumPy's own long sums drift.
            wide = {name: _widened(x) for name, x in self.operands(arrays).items()}
            with np.errstate(over="ignore"):
                result = self.evaluated(wide).astype(result.dtype)
        arrays[self.name] = result if self.is_view else np.array(result, order="C")

    def operands(self, arrays):
        names = compile(self.model or self.code, "<step>", "exec").co_names
        return {name: arrays[name] for name in names if name in arrays}


def _widened(x):
    """Integers too: NumPy takes their moments in float64, which drifts down a long column."""
    return x.astype(np.promote_types(x.dtype, np.longdouble))


def modelled(steps):
    """Return the arrays that are left when a program ends, by name."""
    arrays = {}
    for step in steps:
        step.apply(arrays)
    return arrays


def source(steps, results):
    """Write a program's inputs, the function `program`, and the tuple `inputs`."""
    inputs = [step for step in steps if step.is_input]
    names = "".join(f"{step.name}, " for step in inputs).rstrip()
    body = [step.line for step in steps if not step.is_input]
    body.append(f"return {''.join(f'{name}, ' for name in results).rstrip() or '()'}")
    lines = [*(step.line for step in inputs), f"inputs = ({names})", f"def program({names}):"]
    return "\n".join([*lines, *(f"    {line}" for line in body)])
