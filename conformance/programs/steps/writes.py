"""Steps that change an array, and so every view of it."""

import numpy as np

from ..inputs import IN_MODEL
from ..program import Step
from .table import advanced_key, basic_key, number, one_of, require, step


def _selected(x, key):
    return np.shape(eval(f"x[{key}]", IN_MODEL, {"x": x.value}))


def _value(author, x, shape):
    """A number, or an array of the dtype of `x`, which may be a view of it."""
    return number(author, x) if author.random() < 0.35 else author.beside(shape, x.dtype)


@step(9)
def assignment(author):
    x = author.pick()
    key = basic_key(author, x) if author.random() < 0.5 else advanced_key(author, x)
    value = _value(author, x, _selected(x, key))
    # NumPy misses some overlaps.
    return Step(f"{x}[{key}] = {value}", f"{x}[{key}] = np.array({value})", writes=x.name)


@step(2)
def assignment_by_condition(author):
    x = author.pick(lambda x: x.ndim)
    y = author.beside(x.shape)
    return Step(f"{x}[xp.broadcast_to({y} == 1, {x.shape})] = {number(author, x)}", writes=x.name)


@step(2)
def shifted_onto_itself(author):
    x = author.pick(lambda x: x.ndim)
    pairs = [("1:", ":-1"), (":-1", "1:"), ("::-1", ":"), (":", ":1"), ("..., 1:", "..., :-1")]
    (target, value), symbol = author.choice(pairs), one_of(author, "= = += *=")
    line = f"{x}[{target}] {symbol} {x}[{value}]"
    return Step(line, f"{line}.copy()", writes=x.name)


@step(7)
def in_place(author):
    """Of a sparse array, only ``*=`` and ``/=`` are in place. The others rebind the name."""
    x = author.pick()
    symbol = one_of(author, "+ - * * / | &")
    y = author.choice([2, -1]) if symbol == "/" else _value(author, x, x.shape)
    if symbol in "+-*" and author.random() < 0.3:
        y = author.beside(x.shape)
    rebinds = x.is_sparse and symbol not in "*/"
    model = f"{x} = np.array({x} {symbol} {y})" if rebinds else ""
    return Step(f"{x} {symbol}= {y}", model, writes=x.name)


@step(3)
def in_place_at(author):
    x = author.pick()
    key = basic_key(author, x) if author.random() < 0.6 else advanced_key(author, x)
    value = _value(author, x, _selected(x, key))
    return Step(f"{x}[{key}] {one_of(author, '+ - *')}= {value}", writes=x.name)


@step(3)
def through_values(author):
    x = author.pick(lambda x: x.is_sparse and x.fill == 0 and x.kind != "b")
    factor = number(author, x)
    targets = [f"{x}.data", f"{x}.values[...]", f"{x}.with_values({x}.values).values[...]"]
    return Step(f"{author.choice(targets)} *= {factor}", f"{x} *= {factor}", writes=x.name)


@step(1)
def through_a_temporary(author):
    """It reaches a dense array, and is lost on a sparse one."""
    x = author.pick(lambda x: x.ndim)
    line = f"{x}{author.choice(['[:]', '.T', '[1:]'])}[...] = {number(author, x)}"
    require(x.value.flags.writeable)
    return Step(line, f"{x}" if x.is_sparse else "", writes=x.name)
