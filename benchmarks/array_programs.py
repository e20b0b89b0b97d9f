"""Dense programs, each one text written against the standard, beside the compilers of such code."""

from __future__ import annotations

import functools
import importlib
import math
from collections.abc import Callable, Iterator

import numpy as np

from .data import Data
from .workload import Calls, PeerObject, Workload

_Program = Callable[..., PeerObject]
_TARGET = 0.8  # For each. Their geometric mean should be 1.1.


def workloads(data: Data) -> Iterator[Workload]:
    """Every program under `xs.fuse`, ``jax.jit`` and ``torch.compile``."""
    for name, (program, *shapes) in PROGRAMS.items():
        calls: Calls = {peer: compiled(program) for peer in ("xsparse", "jax", "torch compile")}
        make = functools.partial(inputs, *shapes)
        yield Workload(f"fused: {name}", make, calls, _TARGET, xpu_target=_TARGET)


def inputs(*shapes: tuple[int, ...] | range) -> tuple[object, ...]:
    """Draw float32 from 0.5 to 1.5 for a shape. For a range, as many indices below its stop."""
    rng = np.random.default_rng(0)
    return tuple(
        rng.integers(each.stop, size=len(each), dtype=np.int32)
        if isinstance(each, range)
        else rng.random(each, np.float32) + 0.5
        for each in shapes
    )


def compiled(program: _Program) -> _Program:
    """Return a call that compiles `program` with the library that it is given, once."""

    @functools.cache
    def by(library: PeerObject) -> _Program:
        name = library.__name__
        if name == "xsparse":
            return library.fuse(functools.partial(program, library))  # type: ignore[no-any-return]
        if name == "jax":
            jitted = library.jit(functools.partial(program, library.numpy))
            return lambda *arrays: library.block_until_ready(jitted(*arrays))
        namespace = importlib.import_module("array_api_compat.torch")
        return functools.partial(library.compile(program, dynamic=False), namespace)

    return lambda library, *arrays: by(library)(*arrays)


def _normal_cdf(xp: PeerObject, d: PeerObject) -> PeerObject:
    k = 1 / (1 + 0.2316419 * xp.abs(d))
    series = k * (
        0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429)))
    )
    tail = xp.exp(-0.5 * d * d) * series / math.sqrt(2 * math.pi)
    return xp.where(d > 0, 1 - tail, tail)


def _black_scholes(
    xp: PeerObject, price: PeerObject, strike: PeerObject, years: PeerObject
) -> PeerObject:
    rate, volatility = 0.02, 0.3
    spread = volatility * xp.sqrt(years)
    d1 = (xp.log(price / strike) + (rate + 0.5 * volatility**2) * years) / spread
    first, second = _normal_cdf(xp, d1), _normal_cdf(xp, d1 - spread)
    discounted = strike * xp.exp(-rate * years)
    return price * first - discounted * second, discounted * (1 - second) - price * (1 - first)


def _stencil(xp: PeerObject, u: PeerObject) -> PeerObject:
    middle = u[1:-1, 1:-1]
    return middle + 0.1 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * middle)


def _softmax(xp: PeerObject, x: PeerObject) -> PeerObject:
    weights = xp.exp(x - xp.max(x, axis=-1, keepdims=True))
    return weights / xp.sum(weights, axis=-1, keepdims=True)


def _layer_norm(xp: PeerObject, x: PeerObject, gain: PeerObject, bias: PeerObject) -> PeerObject:
    centred = x - xp.mean(x, axis=-1, keepdims=True)
    variance = xp.mean(centred * centred, axis=-1, keepdims=True)
    return centred / xp.sqrt(variance + 1e-5) * gain + bias


def _k_means(xp: PeerObject, points: PeerObject, centres: PeerObject) -> PeerObject:
    distances = xp.sum((points[:, None, :] - centres[None, :, :]) ** 2, axis=-1)
    nearest = xp.argmin(distances, axis=1)
    members = xp.astype(nearest[:, None] == xp.arange(32, device=_device(points)), points.dtype)
    totals = xp.sum(members[:, :, None] * points[:, None, :], axis=0)
    return totals / (xp.sum(members, axis=0)[:, None] + 1)


def _device(x: PeerObject) -> PeerObject:
    return getattr(x, "device", None)  # What JAX traces has none.


def _reaction(xp: PeerObject, u: PeerObject, v: PeerObject) -> PeerObject:
    def laplacian(w: PeerObject) -> PeerObject:
        return sum(xp.roll(w, step, axis=axis) for step in (1, -1) for axis in (0, 1)) - 4 * w

    made = u * v * v
    return u + 0.16 * laplacian(u) - made + 0.035 * (1 - u), v + 0.08 * laplacian(
        v
    ) + made - 0.1 * v


def _adam(
    xp: PeerObject, weight: PeerObject, slope: PeerObject, m: PeerObject, v: PeerObject
) -> PeerObject:
    m, v = 0.9 * m + 0.1 * slope, 0.999 * v + 0.001 * slope**2
    return weight - 1e-3 * (m / 0.1) / (xp.sqrt(v / 0.001) + 1e-8), m, v


def _gelu(xp: PeerObject, x: PeerObject, bias: PeerObject) -> PeerObject:
    y = x + bias
    return x + 0.5 * y * (1 + xp.tanh(0.7978845608 * (y + 0.044715 * y**3)))


def _standardise(xp: PeerObject, x: PeerObject) -> PeerObject:
    return (x - xp.mean(x, axis=0)) / xp.std(x, axis=0)


def _haversine(xp: PeerObject, latitude: PeerObject, longitude: PeerObject) -> PeerObject:
    across = xp.cos(latitude) * math.cos(0.7) * xp.sin((longitude - 0.2) / 2) ** 2
    return xp.mean(2 * 6371 * xp.asin(xp.sqrt(xp.sin((latitude - 0.7) / 2) ** 2 + across)))


def _n_body(xp: PeerObject, places: PeerObject, masses: PeerObject) -> PeerObject:
    apart = places[None, :, :] - places[:, None, :]
    pull = masses * (xp.sum(apart * apart, axis=-1) + 0.01) ** -1.5
    return xp.sum(apart * pull[:, :, None], axis=1)


def _embedding(
    xp: PeerObject, table: PeerObject, first: PeerObject, second: PeerObject
) -> PeerObject:
    difference = xp.take(table, first, axis=0) - xp.take(table, second, axis=0)
    return xp.exp(-xp.sum(difference * difference, axis=1))


_LINE, _ROWS, _GRID = (4_000_000,), (4000, 1000), (2000, 2000)
_INDICES = range(-100_000, 100_000)
PROGRAMS: dict[str, tuple[_Program, *tuple[tuple[int, ...] | range, ...]]] = {
    "Black-Scholes, 4 million": (_black_scholes, _LINE, _LINE, _LINE),
    "five-point stencil on slices, 2000 x 2000": (_stencil, _GRID),
    "softmax by rows, 4000 x 1000": (_softmax, _ROWS),
    "layer norm, 4000 x 1000": (_layer_norm, _ROWS, (1000,), (1000,)),
    "k-means by broadcasting, 50,000 x 16, 32 centres": (_k_means, (50_000, 16), (32, 16)),
    "reaction and diffusion by roll, 2000 x 2000": (_reaction, _GRID, _GRID),
    "Adam, 4 million": (_adam, _LINE, _LINE, _LINE, _LINE),
    "GELU with bias and residual, 4000 x 1000": (_gelu, _ROWS, (1000,)),
    "standardised columns, 100,000 x 40": (_standardise, (100_000, 40)),
    "mean great-circle distance, 4 million": (_haversine, _LINE, _LINE),
    "gravity of 2,000 bodies": (_n_body, (2000, 3), (2000,)),
    "similarity of 200,000 gathered pairs of rows": (_embedding, (100_000, 32), _INDICES, _INDICES),
}
