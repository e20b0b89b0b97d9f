"""Steps whose result shares a dense operand's memory. Of a sparse operand, it must be a copy."""

from ..program import Step
from .table import axis_of, basic_key, require, step


def _viewing(x, code, model=""):
    return Step(code, model, is_view=not x.is_sparse)


@step(7)
def sliced(author):
    x = author.pick()
    return _viewing(x, f"{x}[{basic_key(author, x)}]")


@step(5)
def moved(author):
    x = author.pick()
    axis, order = axis_of(author, x), tuple(author.sample(range(x.ndim), x.ndim))
    calls = [f"{x}.T", f"{x}.mT", f"xp.permute_dims({x}, {order})", f"xp.flip({x}, axis={axis})"]
    calls += [f"xp.expand_dims({x}, axis={axis})", f"xp.squeeze({x}, axis={axis})"]
    return _viewing(x, author.choice([*calls, f"xp.moveaxis({x}, {axis}, 0)"]))


@step(3)
def reshaped(author):
    """Whether a dense one can be a view is left open, unless it only splits an axis."""
    x = author.pick(lambda x: x.ndim and x.size)
    if author.random() < 0.4:
        parts = next((each for each in (3, 2) if x.shape[-1] % each == 0), 1)
        return _viewing(x, f"xp.reshape({x}, {(*x.shape[:-1], -1, parts)})")
    shape = author.choice([(-1,), x.shape, x.shape[::-1], (x.shape[-1], -1), (-1, 2)])
    return Step(f"xp.reshape({x}, {shape}{'' if x.is_sparse else ', copy=True'})")


@step(1)
def broadcast(author):
    x = author.pick()
    shape = [author.choice([0, 1, 3, 3]) if extent == 1 else extent for extent in (1, *x.shape)]
    return _viewing(x, f"xp.broadcast_to({x}, {tuple(shape)})")


@step(1)
def alias(author):
    x = author.pick()
    require(x.ndim)
    return Step(f"xp.asarray({x})", is_view=True)
