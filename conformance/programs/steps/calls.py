"""Steps that make a new array with the standard's functions."""

import math

import numpy as np

from ..program import Step
from .table import advanced_key, axes_of, axis_of, index, number, one_of, require, step

_STATISTICS = "mean var std nanmean nanvar nanmax nanmin median nanmedian quantile"


def _is_real(x):
    return x.kind != "c"


def _is_dense(x):
    return not x.is_sparse


@step(2)
def fresh(author):
    return Step(f"xp.asarray({author.new(author.shape())}, copy=True)")


@step(10)
def operator(author):
    x = author.pick()
    y = number(author, x) if author.random() < 0.3 else author.beside(x.shape)
    symbols = "+ - * * == != " + "< >= " * (_is_real(x) and getattr(y, "kind", "") != "c")
    x, y = author.sample([x, y], 2)
    return Step(f"({x}) {one_of(author, symbols + '& | ^')} ({y})")


@step(2)
def both_broadcast(author):
    """Each operand may have to grow, or meets an axis that is empty."""
    x = author.pick()
    shape = [author.choice([0, 1, 3] if n == 1 else [1, n]) for n in (1, *x.shape)]
    x, y = author.sample([x, author.new(shape[author.random() < 0.5 :])], 2)
    return Step(f"{x} {one_of(author, '+ * * !=')} {y}")


@step(2)
def quotient(author):
    """Not by zero, whose sign a sparse array does not keep."""
    x = author.pick(lambda x: x.is_finite)
    y = author.beside(x.shape)
    require(y.is_finite)
    divisor = author.choice([f"xp.where({y} == 0, 2, {y})", "2", "3"])
    symbol = one_of(author, "/ // %")
    return Step(f"{x} {symbol} {divisor}", rounds=symbol == "/")


@step(4)
def of_two(author):
    x = author.pick(_is_real)
    y = author.beside(x.shape)
    require(_is_real(y))
    name = one_of(author, "maximum minimum logical_and logical_or logical_xor")
    return Step(f"xp.{name}({x}, {author.choice([y, y, number(author, x), 2])})")


@step(5)
def of_one(author):
    x = author.pick()
    if x.kind == "b":
        return Step(author.choice([f"~{x}", f"xp.logical_not({x})"]))
    calls = [f"-{x}", f"+{x}", f"{x} ** 2", f"{x} << 1", f"{x} >> 2", f"~{x}"]
    calls += [f"xp.{name}({x})" for name in ("real", "imag", "conj", "isnan", "round", "square")]
    if _is_real(x):
        calls += [f"xp.{name}({x})" for name in ("abs", "sign", "floor")]
        calls += [f"xp.clip({x}, {-2 * (x.kind != 'u')}, 3)"] * 3
    return Step(author.choice(calls))


@step(2)
def transcendental(author):
    x = author.pick(lambda x: x.kind in "fc")
    y = author.beside(x.shape, x.dtype)
    forms = [f"xp.tanh({x} / 8) * 2", f"xp.exp(-abs({x}))", f"xp.log1p(abs({x} * {y}))"]
    return Step(author.choice([*forms, f"xp.sqrt(abs({x})) + abs({y})"]), rounds=True)


@step(2)
def limits(author):
    x = author.pick(lambda x: x.kind in "iuf")
    lower, upper = (author.beside(x.shape, x.dtype) for _ in range(2))
    return Step(f"xp.clip({x}, {lower}, xp.maximum({lower}, {upper}))")


@step(5)
def choice(author):
    x = author.pick()
    condition, y = (
        author.beside(x.shape),
        author.choice([author.beside(x.shape), number(author, x)]),
    )
    x, y = author.sample([x, y], 2)
    test = condition if condition.kind == "b" else f"{condition} != 0"
    return Step(f"xp.where({test}, {x}, {y})")


@step(1)
def branch(author):
    x, y = author.pick(), author.pick()
    return Step(f"{x} * 2 if xp.any({y} == 1) else {x} == 0")


@step(3)
def cast(author):
    x, dtype = author.pick(), np.dtype(author.choice(author.dtypes))
    require(_is_real(x) or dtype.kind in "bc")
    if x.kind == "f" and dtype.kind in "iu":  # What does not fit has no defined result.
        limits, every = np.iinfo(dtype), np.append(x.value, x.fill).astype(float)
        require(((every >= limits.min) & (every <= limits.max)).all())
    return Step(f"xp.astype({x}, xp.{dtype})")


@step(8)
def reduction(author):
    x = author.pick()
    names = "sum sum any all count_nonzero nansum prod" + " max min argmax argmin" * _is_real(x)
    name, keeps = one_of(author, names), ", keepdims=True" * (author.random() < 0.4)
    axis = author.choice([None, axis_of(author, x)]) if "arg" in name else axes_of(author, x)
    require(name != "prod" or _is_real(x))
    operand = f"xp.sign({x})" if name == "prod" and x.kind == "f" else x
    return Step(f"xp.{name}({operand}, axis={axis}{keeps})", accumulates="sum" in name)


@step(3)
def statistic(author):
    x = author.pick(lambda x: x.size and x.ndim)
    axis, name = axes_of(author, x), one_of(author, _STATISTICS)
    if name in ("nanmax", "nanmin"):
        require(_is_real(x))
    elif name in ("median", "nanmedian", "quantile"):
        require(x.kind in "iuf" and not np.isinf(x.value).any() and axis != ())
        model = f"xp.{name}({x} * 1.0, {'0.25, ' * (name == 'quantile')}axis={axis})"
        return Step(model.replace(" * 1.0", ""), model, rounds=True)
    return Step(f"xp.{name}({x}, axis={axis})", rounds=True)


@step(2)
def running(author):
    x = author.pick(_is_dense)
    options = f"axis={axis_of(author, x)}, include_initial={author.random() < 0.3}"
    if x.kind in "iub" and author.random() < 0.5:
        return Step(f"xp.cumulative_prod({x}, {options})")
    return Step(f"xp.cumulative_sum({x}, {options})", accumulates=True)


@step(3)
def ordering(author):
    x = author.pick(_is_real)
    axis, form = axis_of(author, x), author.randrange(5)
    if form == 0:
        k = min(author.choice([1, 3, 100]), x.shape[axis])
        require(math.prod(x.shape) and k)
        model = f"xp.take(descending({x}, {axis}), range({k}), {axis})"
        return Step(f"xp.top_k({x}, {k}, {axis}).indices", model)
    if form == 1:
        require(x.is_finite)
        return Step(f"xp.unique_counts({x}).counts", f"xp.unique({x}, return_counts=True)[1]")
    require(_is_dense(x))
    if form == 2:
        y = author.pick(lambda y: _is_dense(y) and y.dtype == x.dtype)
        return Step(f"xp.searchsorted(xp.sort(xp.reshape({x}, (-1,))), {y}, side='right')")
    return Step(f"xp.{one_of(author, 'sort argsort')}({x}, axis={axis}, stable=True)")


@step(6)
def subscript(author):
    x = author.pick()
    return Step(f"{x}[{advanced_key(author, x)}]")


@step(3)
def selection(author):
    x = author.pick()
    axis = axis_of(author, x)
    extent, y = x.shape[axis], author.beside(x.shape)
    counts = index(author, 3, extent, signed=False)
    return Step(
        author.choice(
            [
                f"xp.take({x}, {index(author, extent)}, axis={axis})",
                f"xp.repeat({x}, {author.choice([2, counts])}, axis={axis})",
                f"xp.nonzero({x})[{axis}]",
                f"{x}[xp.broadcast_to({y} != 0, {x.shape})]",
            ]
        )
    )


@step(2)
def by_index(author):
    x = author.pick(lambda x: x.ndim and x.kind != "b" and x.fill == 0)
    size = author.choice([1, 7, len(x.value) + 1])
    where, is_sum = index(author, size, len(x.value)), x.kind == "c" or author.random() < 0.6
    least = "-inf" if x.kind in "fc" else np.iinfo(x.dtype).min
    ours, theirs = ("sum", "xp.add, 0") if is_sum else ("max", f"xp.maximum, {least}")
    code = f"xp.scatter_reduce({x}, {where}, {size}, reduce={ours!r})"
    return Step(code, f"by_index({x}, {where}, {size}, {theirs})", accumulates=is_sum)


@step(4)
def rearrangement(author):
    x = author.pick()
    axis, y = axis_of(author, x), f"xp.broadcast_to({author.beside(x.shape)}, {x.shape})"
    pair = author.choice([f"[{x}, {y}]", f"[{y}, {x}, {x}]"])
    calls = [f"xp.concat({pair}, axis={axis})", f"xp.stack({pair}, axis={axis})"]
    calls += [f"xp.roll({x}, {author.randint(-9, 9)}, axis={author.choice([axis, None])})"]
    calls += [f"xp.tile({x}, (2,))", f"xp.diff({x}, axis={axis})"][: 3 - (x.kind == "b")]
    calls += [f"xp.pad({x}, (1, 2), {one_of(author, 'constant edge wrap reflect')!r})"]
    if x.ndim > 1:
        k = author.randint(-2, 2)
        calls += [f"xp.{one_of(author, 'tril triu')}({x}, k={k})"]
        calls += [f"xp.linalg.diagonal({x}, offset={k})"]
    return Step(author.choice(calls))


@step(5)
def product(author):
    """Of finite numbers. `matrices` has those in which an absent zero meets any other."""
    x = author.pick(lambda x: x.ndim and x.is_finite)
    length, few = x.shape[-1], author.choice([1, 3, 17])
    form = author.randrange(5)
    shape = [(length,), (length, few), (few, x.shape[max(-2, -x.ndim)]), (length, few), x.shape]
    y = author.new(shape[form], author.choice([x.dtype, None]))
    require(y.is_finite)
    forms = [f"{x} @ {y}", f"{x} @ {y}", f"{y} @ {x}", f"xp.einsum('...j,jk->k...', {x}, {y})"]
    forms += [f"xp.vecdot({x}, {y})"]
    if x.ndim == 2 and x.shape[1] ** 2 <= author.largest and author.random() < 0.3:
        return Step(f"{x}.mT @ {x}", accumulates=True)
    return Step(forms[form], accumulates=True)


@step(4)
def contraction(author):
    """Of arrays that the program has already, with whatever strides they have come to have."""
    x = author.pick(lambda x: x.ndim and x.is_finite)
    y = author.pick(lambda y: y.is_finite and set(y.shape) & set(x.shape))
    pairs = [(i, j) for i, m in enumerate(x.shape) for j, n in enumerate(y.shape) if m == n]
    i, j = author.choice(pairs)
    require(x.size * y.size <= author.largest * x.shape[i] ** 2)
    if author.random() < 0.4:
        return Step(f"xp.tensordot({x}, {y}, axes=(({i},), ({j},)))", accumulates=True)
    left = "abcd"[: x.ndim]
    right = "wxyz"[: y.ndim].replace("wxyz"[j], left[i])
    letters = sorted({*left, *right})
    kept = "".join(author.sample(letters, author.randint(0, min(len(letters), 3))))
    require(x.size * y.size <= 16 * author.largest * x.shape[i])
    return Step(f"xp.einsum('{left},{right}->{kept}', {x}, {y})", accumulates=True)


@step(1)
def transform(author):
    x = author.pick(lambda x: _is_dense(x) and x.is_finite and x.dtype.char in "fdFD")
    axis = axis_of(author, x)
    require(x.size and x.shape[axis] <= 2**10)
    return Step(f"xp.fft.fft({x}, axis={axis}, norm='forward')", rounds=True)


@step(2)
def lookup(author):
    x, form = author.pick(lambda x: x.ndim and x.size), author.randrange(4)
    if form == 0:
        require(x.kind in "biu")
        return Step(f"xp.bincount(xp.reshape(xp.astype({x}, xp.int64) % 7, (-1,)))")
    if form == 1:
        return Step(f"xp.linalg.trace({x}, offset={author.randint(-1, 1)})", accumulates=True)
    require(_is_dense(x))
    if form == 2:
        return Step(f"xp.isin({x}, {author.pick(lambda y: _is_dense(y) and y.dtype == x.dtype)})")
    axis = axis_of(author, x)
    return Step(f"xp.take_along_axis({x}, {index(author, x.shape[axis], x.shape)}, axis={axis})")


@step(4)
def conversion(author):
    x = author.pick()
    calls = [f"xp.asarray({x}, copy=True)", f"{x}.copy()", f"pickle.loads(pickle.dumps({x}))"]
    calls += [f"xp.to_coo({x}, {author.randint(1, x.ndim)})"] * 2 if x.ndim else []
    calls += [f"xp.to_csr({x})"] * 3 * (x.ndim in (2, 3))
    calls += [f"xp.to_dense({x})"] * 2 * x.is_sparse
    calls += [f"xp.sparse_mask({x}, {x})"] * bool(x.is_sparse and x.fill == 0)
    calls += [f"{x}.copy().to_device('cpu').to_device({x}.device)"]
    return Step(author.choice(calls), str(x))
