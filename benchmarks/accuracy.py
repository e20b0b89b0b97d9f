"""The worst error of each transcendental function in generated kernels, in units in the last place.

Usage: ``python -m benchmarks.accuracy``. The reference is NumPy's long double, so use x86-64 Linux.
"""

from __future__ import annotations

import numpy as np

import xsparse as xs
from array_api.extend import DTypeLike, HostArray

OF_ONE = (
    "exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
)
FUNCTIONS = {**dict.fromkeys(OF_ONE.split(), 1), **dict.fromkeys(("pow", "atan2", "hypot"), 2)}


def arguments(dtype: DTypeLike, size: int, seed: int) -> HostArray:
    """Draw from every binade, from small ranges, and from around one."""
    rng, info, part = np.random.default_rng(seed), np.finfo(np.dtype(dtype)), size // 8
    anywhere = np.exp2(rng.uniform(info.minexp - info.nmant, info.maxexp - 1, 2 * part))
    near_one = 1 + rng.normal(size=part) * np.exp2(-rng.uniform(0, info.nmant, part))
    ranges = [rng.uniform(0, top, part) for top in (1, 4, 30, 750, 1e6)]
    sizes = rng.permutation(np.concatenate([anywhere, near_one, *ranges]))
    return np.asarray(sizes * rng.choice([-1, 1], sizes.size), dtype)


@np.errstate(all="ignore")
def worst_error(name: str, dtype: DTypeLike, device: xs.Device, size: int) -> float:
    """Return the largest error under `xs.fuse`. A wrong NaN or infinity counts as infinite."""
    given = [arguments(dtype, size, seed) for seed in range(FUNCTIONS[name])]
    found = xs.fuse(getattr(xs, name))(*(xs.asarray(x, device=device) for x in given)).to_numpy()
    exact = getattr(np, name)(*(x.astype(np.longdouble) for x in given))
    rounded = exact.astype(dtype)
    is_same = (found == rounded) | (np.isnan(found) & np.isnan(rounded))
    errors = np.nan_to_num(abs(found - exact) / np.spacing(abs(rounded)), nan=np.inf, posinf=np.inf)
    return float(np.where(is_same & ~np.isfinite(rounded), 0, errors).max())


def main() -> None:
    """Print the manual's table."""
    columns = [(device, dtype) for device in xs.devices() for dtype in ("float32", "float64")]
    columns = [
        (device, dtype) for device, dtype in columns if device.has_float64 or dtype == "float32"
    ]
    print("| Function |", " | ".join(f"`{device}` {dtype}" for device, dtype in columns), "|")
    print("|---|" + "--:|" * len(columns))
    for name in FUNCTIONS:
        errors = (worst_error(name, dtype, device, 2**20) for device, dtype in columns)
        print(f"| `{name}` |", " | ".join(f"{each:.1f}" for each in errors), "|")


if __name__ == "__main__":
    main()
