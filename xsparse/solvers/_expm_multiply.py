"""The action of a matrix exponential, by Taylor series in steps (Al-Mohy and Higham, 2011).

The paper chooses the steps beforehand, from norms of the matrix. Here each is checked afterwards,
and that sets its length. The series solves ``x' == A @ x`` but for a residual, which is its last
term, and loses digits as far as its terms are longer than their sum.
"""

from __future__ import annotations

import cmath
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike, DType, as_array, as_integer, recorded

from ..fusion.internal import traced
from ..random import default_rng
from ..sparse import to_csr, to_dense
from ._arguments import dense_on, device_of, working_dtype
from ._iteration import read_ahead
from ._linear_operator import Product
from ._operators import MatrixLike, Operator, as_operator, divided, product, shifted, square_size
from ._probes import NotFiniteError, random_vector
from ._scalars import balancing_scale, power_of_two, ratio
from ._vectors import inner, norm, norms, real_dot, scaled, width
from ._verification import refine

_POWER_STEPS = 6
_MAX_TERMS = 200
_MAX_HALVINGS = 60
_MAX_REACH = 1e9  # Of norm(t * A). The products needed are a few times as many.
_MAX_BLOCK_ELEMENTS = 2**20  # Of the columns of a sparse B that are dense at one time.


@recorded
def expm_multiply(
    A: MatrixLike,
    B: ArrayLike,
    start: float | None = None,
    stop: float | None = None,
    num: int | None = None,
    endpoint: bool | None = None,
    traceA: complex | None = None,
) -> Array:
    """Compute ``expm(A) @ B``, or ``expm(t * A) @ B`` at evenly spaced times.

    Parameters
    ----------
    A
        ``(n, n)``: anything that `cg` takes. It needs no adjoint.
    B
        ``(n,)`` or ``(n, k)``.
    start, stop, num, endpoint
        The times, as ``numpy.linspace`` takes them. They are real.
    traceA
        The trace of `A`, or a guess at it, which changes only the work. By default that of an
        array, or an estimate for an operator.

    Returns
    -------
    Array
        Of the shape of `B`, after an axis of times if there are any. It is CSR for a sparse matrix
        `B` and no times, and else dense.

    Raises
    ------
    OverflowError
        If the result is out of the dtype's range.
    TypeError, ValueError
        If the shapes or devices do not match, there is a NaN, or ``norm(t * A)`` is above 1e9, or
        in float32 above 8e6.

    Notes
    -----
    It takes two to eight products with `A` for each unit of ``norm(t * A)``, and about ten for each
    time. Memory is about a dozen vectors for each column, and the result.

    Examples
    --------
    >>> A = xs.to_csr(xs.asarray([[0.0, 1.0], [-1.0, 0.0]]))
    >>> xs.to_numpy(xs.solvers.expm_multiply(A, [1.0, 0.0])).round(3).tolist()
    [0.54, -0.841]
    """
    device = device_of(A, B)
    given = as_array(B, device)
    matrix = as_operator(A, "A", device, given.dtype)
    if given.ndim not in (1, 2) or given.shape[0] != square_size(matrix, "A"):
        raise ValueError(f"B has shape {given.shape}, but A has {matrix.shape}")
    times = _times(start, stop, num, endpoint)
    dtype = working_dtype(device, matrix.dtype, given.dtype)
    is_sparse = times is None and given.format != "dense" and given.ndim == 2
    if not given.size or times == []:
        shape = given.shape if times is None else (len(times), *given.shape)
        zeros = xp.zeros(shape, dtype=dtype, device=device)
        return to_csr(zeros) if is_sparse else zeros

    flow = _Flow(matrix, dtype, traceA)
    if times is not None:
        # Each side of zero is walked outwards, since a way back can be unstable.
        b = dense_on(device, given)
        found: dict[float, Array] = {}
        for side in ({t for t in times if t >= 0}, {t for t in times if t < 0}):
            ordered = sorted(side, key=abs)
            found |= zip(ordered, flow.at(b, ordered), strict=True)
        return xp.stack([found[each] for each in times])
    if not is_sparse:
        return next(flow.at(dense_on(device, given), [1.0]))
    count = max(_MAX_BLOCK_ELEMENTS // given.shape[0], 1)
    blocks = (to_dense(given[:, at : at + count]) for at in range(0, given.shape[1], count))
    return to_csr(xp.concat([to_csr(next(flow.at(each, [1.0]))) for each in blocks], axis=1))


def _times(
    start: float | None, stop: float | None, num: int | None, endpoint: bool | None
) -> list[float] | None:
    if start is None and stop is None and num is None and endpoint is None:
        return None
    if start is None or stop is None:
        raise TypeError("a sequence of times needs both start and stop")
    if any(each.imag or not cmath.isfinite(each) for each in map(complex, (start, stop))):
        raise ValueError(f"start and stop must be real and finite, got {start} and {stop}")
    count = 50 if num is None else as_integer(num, "num")
    ends = complex(start).real, complex(stop).real
    times: list[float] = np.linspace(*ends, count, endpoint is None or bool(endpoint)).tolist()
    return times


class _Step(NamedTuple):
    """A series that has been summed."""

    length: float
    x: Array
    norms: list[float]
    cancellation: float  # The most, among the columns, by which the terms are longer than `x`.


class _Flow:
    """``t -> expm(t * A)``, with `A` scaled, and shifted to centre its eigenvalues on zero."""

    def __init__(self, A: Operator, dtype: DType, trace: complex | None) -> None:
        self._dtype, self._eps = dtype, float(np.finfo(dtype).eps)
        self._max_cancellation = self._eps**-0.2
        # A step may multiply a length by the exponential of this, and squares stay in range.
        self._max_reach = min(60.0, np.finfo(dtype).maxexp / 8)

        like = xp.empty(A.shape[0], dtype=dtype, device=A.device)
        probe, matvec = random_vector(default_rng(0, device=A.device), like), product(A, dtype)
        probe = scaled(probe, 1 / norm(probe))
        if not math.isfinite(size := norm(matvec(probe))):
            raise NotFiniteError.of("A")
        self._scale = balancing_scale(size, dtype)
        matvec = divided(matvec, self._scale)
        if trace is not None:
            mean = complex(trace) / like.size / self._scale
        elif A.matrix is not None:
            diagonal = xp.astype(to_dense(xp.linalg.diagonal(A.matrix)), dtype)
            mean = complex(xp.mean(scaled(diagonal, 1 / self._scale)))
        else:
            mean = complex(inner(probe, matvec(probe)))
        if not cmath.isfinite(mean):
            raise ValueError(f"traceA must be finite, got {trace}")
        # The factor that undoes the shift must be of the very number that the device subtracts.
        self._shift: complex = dtype.type(mean if dtype.kind == "c" else mean.real).item()
        self._sent_shift = xp.full((), self._shift, dtype=dtype, device=A.device)
        self._matvec = matvec
        self._radius = _radius(shifted(matvec, self._shift), probe)

    def at(self, b: Array, times: list[float]) -> Iterator[Array]:
        """Yield the solution from `b` at times that lead away from zero."""
        reach = abs(times[-1]) * self._scale * self._radius if times else 0.0
        if reach > (most := min(_MAX_REACH, 1 / self._eps)):
            raise ValueError(
                f"norm(t * A) is about {reach:.1e}, and the series is of no use beyond {most:.0e}. "
                "The problem is stiff: take implicit steps, with factorized"
            )
        x = b = xp.astype(b, self._dtype, copy=False)
        if not all(map(math.isfinite, lengths := norms(x))):
            raise ValueError("B holds NaN or infinity")
        exponents, now = [0] * width(x), 0.0
        stride = ratio(math.log(self._max_cancellation) - 0.5, self._radius)
        for time in times:
            while left := time * self._scale - now:
                scales = [power_of_two(length, x.dtype) for length in lengths]
                exponents = [
                    e + math.frexp(s)[1] - 1 for e, s in zip(exponents, scales, strict=True)
                ]
                x = scaled(x, [1 / scale for scale in scales])
                # A length that is exact in the dtype, so that the steps add up to the time.
                wanted = math.copysign(_rounded(min(stride, abs(left))), left)
                step = self._checked_step(x, left if abs(left) <= stride else wanted)
                x, lengths = step.x, step.norms
                now = time * self._scale if step.length == left else now + step.length
                if abs(step.length) < abs(wanted) * 0.75:
                    stride = abs(step.length)
                elif step.cancellation < self._max_cancellation**0.4:
                    # Twice the length squares the cancellation.
                    stride = max(stride, min(2 * abs(wanted), ratio(self._max_reach, self._radius)))
            yield self._restored(x, lengths, exponents, now) if time else b.copy()

    def _checked_step(self, x: Array, length: float) -> _Step:
        """Take a step, or a shorter one if that fails its check."""

        def measure(step: _Step) -> tuple[float, None]:
            return step.cancellation / self._max_cancellation, None

        def halved(step: _Step, _: None) -> _Step:
            return self._series(x, _rounded(step.length / 2))

        step, error, _ = refine(self._series(x, length), measure, halved, 1.0, _MAX_HALVINGS)
        if not error <= 1:
            raise ValueError("the series does not converge: A must be linear, and finite")
        return step

    def _series(self, x: Array, length: float) -> _Step:
        """Add terms until two in a row are below rounding. If none are, it counts as cancelled."""
        sums, previous = np.array(norms(x)), np.full(width(x), math.inf)
        for total, squares in read_ahead(self._terms(x, length)):
            terms, totals = np.sqrt(np.reshape(squares, (2, -1)))
            if not (terms < math.exp(self._max_reach) / self._eps**0.5).all():
                break
            sums += terms
            if (previous + terms <= self._eps / 2 * totals).all():
                cancellation = max(map(ratio, sums[sums > 0], totals[sums > 0]), default=1.0)
                return _Step(length, total, totals.tolist(), min(cancellation, 1 / self._eps))
            previous = terms
        return _Step(length, x, [], 1 / self._eps)

    def _terms(self, x: Array, length: float) -> Iterator[tuple[Array, list[Array]]]:
        real = np.finfo(x.dtype).dtype
        h, order = (xp.full((), each, dtype=real, device=x.device) for each in (length, 1))
        total = term = x
        for _ in range(_MAX_TERMS):
            image = self._matvec(term)
            total, term, order, *squares = _next_term(
                total, term, image, self._sent_shift, order, h
            )
            yield total, squares

    def _restored(self, x: Array, lengths: list[float], exponents: list[int], time: float) -> Array:
        """Undo the shift, and the scaling of each column."""
        growth, limits = complex(self._shift * time), np.finfo(x.dtype)
        logarithms = [growth.real + exponent * math.log(2) for exponent in exponents]
        pairs = list(zip(logarithms, lengths, strict=True))
        # In two halves, since the factor may be out of range where the result is not.
        top = math.log(float(limits.max))
        halves = [math.exp(min(each / 2, top)) if length else 1.0 for each, length in pairs]
        x = scaled(scaled(x, halves), halves)
        x = x * cmath.exp(1j * growth.imag) if growth.imag else x
        is_near_top = any(length and each + math.log(length) > top - 1 for each, length in pairs)
        if is_near_top and not xp.all(xp.isfinite(x)):
            raise OverflowError(f"expm(t * A) @ B is out of the range of {x.dtype}")
        return x


@traced
def _next_term(
    total: Array, term: Array, image: Array, shift: Array, order: Array, h: Array
) -> list[Array]:
    """Return the next sum, term and order, and the squared norms of the term and the sum."""
    term = (image - shift * term) * (h / order)
    total = total + term
    return [total, term, order + 1, real_dot(term, term), real_dot(total, total)]


def _radius(A: Product, x: Array) -> float:
    """Estimate how fast the powers of a matrix grow, from a unit vector."""
    growths: list[float] = []
    while len(growths) < _POWER_STEPS:
        growths.append(length := norm(x := A(x)))
        if not math.isfinite(length):
            raise NotFiniteError.of("A")
        if not length:
            return 0.0
        x = scaled(x, 1 / length)
    # Two steps at a time, since those of a badly scaled matrix may be long and short in turn.
    return math.sqrt(growths[-1] * growths[-2])


def _rounded(length: float) -> float:
    """Keep the first eight bits."""
    fraction, exponent = math.frexp(length)
    return math.ldexp(math.trunc(fraction * 256) / 256, exponent)
