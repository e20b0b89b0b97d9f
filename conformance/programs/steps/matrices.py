"""Steps on sparse matrices, whose meaning is SciPy's."""

import numpy as np

from ..program import Step
from .table import number, one_of, require, step


def _matrix(author, kinds="biufc"):
    def suits(x):
        is_matrix = x.sparse_dim == x.ndim == 2 and x.fill == 0 and x.size
        return is_matrix and x.kind in kinds and x.dtype != np.float16

    if author.random() < 0.3:
        author.new((*author.shape(), 2)[:2], is_sparse=True)
    return author.pick(suits)


def _in_scipy(x):
    return f"scipy.sparse.csr_array({x})"


@step(6)
def product_beside_special_values(author):
    """Zeros are dropped first, since the model does not know which of them are stored."""
    x = _matrix(author, "f")
    is_sparse, is_left = author.random() < 0.3, author.random() < 0.5
    shape = (3, x.shape[0]) if is_left else (x.shape[1], 3)
    if not is_sparse and author.random() < 0.5:
        shape = (shape[is_left],)
    values = f"numbers({author.token()}, {shape}, {x.dtype.name!r}, 0.5, special=True)"
    ours = [
        f"xp.to_csr(xp.to_dense({x}))",
        f"sparse({values}, 2)" if is_sparse else f"dense({values})",
    ]
    order = -1 if is_left else 1
    model = f"{', '.join([str(x), values][::order])}, {(True, is_sparse)[::order]}"
    return Step(" @ ".join(ours[::order]), f"products_skipping_zeros({model})")


@step(5)
def method(author):
    x = _matrix(author)
    y = author.beside(x.shape)
    require(x.kind != "b" and x.is_finite and y.is_finite and y.ndim == 2 and y.fill == 0)
    if author.random() < 0.3:
        return Step(f"{x}.power(2)", f"{_in_scipy(x)}.power(2).toarray()")
    require(y.dtype != np.float16)
    return Step(f"{x}.multiply({y})", f"{_in_scipy(x)}.multiply({y}).toarray()")


@step(2)
def assembly(author):
    x = _matrix(author)
    y = author.new((2, author.choice([1, 2])), x.dtype, is_sparse=True)
    require(x.is_finite and y.is_finite and y.fill == 0)
    name, given = author.choice([("kron", "{}, {}"), ("block_diag", "[{1}, {0}, {1}]")])
    model = f"scipy.sparse.{name}({given.format(_in_scipy(x), _in_scipy(y))}, format='csr')"
    require(name == "kron" or (x.shape[0] + 4) * (x.shape[1] + 4) <= author.largest)
    return Step(f"xp.{name}({given.format(x, y)})", f"{model}.toarray().astype({x}.dtype)")


@step(3)
def edit(author):
    x = _matrix(author)
    if author.random() < 0.4:
        return Step(f"{x}.eliminate_zeros()", str(x), writes=x.name)
    given = f"{number(author, x)}, {author.randint(-1, 1)}"
    return Step(f"{x}.setdiag({given})", f"set_diagonal({x}, {given})", writes=x.name)


@step(2)
def through_scipy(author):
    x = _matrix(author)
    if author.random() < 0.5:
        return Step(f"xp.to_scipy({x}).data[...] = 1", str(x), writes=x.name)
    return Step(f"xp.asarray(xp.to_scipy({x}).{one_of(author, 'tocsr tocsc tocoo')}())", str(x))


@step(2)
def pattern_is_kept(author):
    x = author.pick(lambda x: x.is_sparse and x.kind in "if")
    result = author.choice([f"-{x}", f"{x} * 0", f"2 * {x}", f"{x} / 2"])
    return Step(f"xp.asarray(({result}).nnz == {x}.nnz)", "True")
