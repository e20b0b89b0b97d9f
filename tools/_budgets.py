"""The hot loops, and the most instructions that each may spend on a unit of its work."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ._assembly import (
    ATOMIC,
    BARRIER,
    DPAS,
    FLOAT_MAD,
    FLOAT_PRODUCT,
    FLOAT_SUM,
    LOAD,
    LOCAL_LOAD,
    LOCAL_STORE,
    STORE,
    Loop,
)

COUNTED_ON = {"acm-g10": "Arc A770", "bmg-g21": "Arc B580"}
_MADS_PER_DPAS = 8 * 16  # For each lane.


class Counts(NamedTuple):
    """A loop's instructions per unit of one lane's work."""

    instructions: float
    loads: float
    barriers: float


class Budget(NamedTuple):
    """`units` gives the work that a lane does in one pass of a loop, or zero for another loop."""

    module: str
    per: str
    units: Callable[[Loop], int]
    limit: float
    loops: Callable[[Loop], Iterable[Loop]] = Loop.descendants  # Those of a kernel to look at.

    def measure(self, kernel: Loop, passes: int) -> Counts | None:
        """Count the worst of the loops that this is for, if there is one."""
        found = [
            Counts(len(loop.instructions) / n, loop.count(LOAD) / n, loop.count(BARRIER) / n)
            for loop in self.loops(kernel)
            if (n := self.units(loop) * passes)
        ]
        return max(found, default=None)


def _unrolled(loops: Iterable[Loop], is_inner: Callable[[Loop], int], passes: int) -> list[Loop]:
    """Join a pass of each loop with some passes of a loop inside it."""
    return [
        Loop(loop.instructions + passes * inner.instructions, [])
        for loop in loops
        for inner in filter(is_inner, loop.inner)
    ]


def _short_rows(kernel: Loop) -> list[Loop]:
    """A pass of the loop over rows, with seven passes of the loop over a short row's terms."""
    return _unrolled(kernel.inner, _terms, 7)


def _pair_batches(kernel: Loop) -> list[Loop]:
    """A pass of the loop over batches of pairs, with four passes of the loop over channels."""
    return _unrolled(kernel.descendants(), _multiply_adds, 4)


def _multiply_adds(loop: Loop) -> int:
    return loop.count(FLOAT_MAD) + _MADS_PER_DPAS * loop.count(DPAS)


def _around_multiply_adds(pairs: int) -> Callable[[Loop], int]:
    return lambda loop: pairs * any(map(_multiply_adds, loop.inner))


def _terms(loop: Loop) -> int:
    return 0 if loop.inner or not loop.count(LOAD) else loop.count(FLOAT_SUM)


def _run_sums(kernel: str, term: float, row: float) -> list[Budget]:
    module = f"{kernel}_f4_groups"
    return [
        Budget(module, "term", lambda loop: min(_terms(loop), 1), term),
        Budget(module, "row of 7 entries", lambda _: 1, row, _short_rows),
    ]


def _long_rows(loop: Loop) -> int:
    return bool(loop.count(FLOAT_SUM)) and any(map(_terms, loop.inner))


def _merged(loop: Loop) -> int:
    return bool(loop.inner and loop.count(LOCAL_STORE))


def _probes(loop: Loop) -> int:
    return bool(loop.count(LOCAL_LOAD)) and not (loop.inner or loop.count(STORE))


def _with(pattern: str, units: int = 1) -> Callable[[Loop], int]:
    return lambda loop: units * bool(loop.count(pattern))


def _innermost_with(pattern: str) -> Callable[[Loop], int]:
    return lambda loop: bool(loop.count(pattern)) and not loop.inner


def _tile_terms(loop: Loop) -> int:
    """The squared differences of a pass over one axis of a tile of distances."""
    return 16 * (loop.count(FLOAT_PRODUCT) == 16)


def _around_tile(units: int) -> Callable[[Loop], int]:
    return lambda loop: units * any(map(_tile_terms, loop.inner))


def _slots_moved(loop: Loop) -> int:
    return bool(loop.count(LOAD) and loop.count(STORE)) and not loop.inner


def _clearances(loop: Loop) -> int:
    return bool(loop.count(LOAD) and loop.count(STORE) and loop.inner)


def _with_products(least: int, most: int) -> Callable[[Loop], int]:
    return lambda loop: least <= loop.count(FLOAT_PRODUCT) <= most and not loop.inner


def _modules(kernel: str, builds: str) -> list[str]:
    return [f"{kernel}_{build}_groups" for build in builds.split()]


def _per_multiply_add(kernel: str, builds: str, limit: float) -> list[Budget]:
    return [
        Budget(name, "multiply-add", _multiply_adds, limit) for name in _modules(kernel, builds)
    ]


def _around_products(kernel: str, builds: str, pairs: int, limit: float) -> list[Budget]:
    per, units = "pair, around that loop", _around_multiply_adds(pairs)
    return [Budget(name, per, units, limit) for name in _modules(kernel, builds)]


def _batches(builds: str, limit: float) -> list[Budget]:
    names, per = _modules("convolve", builds), "pair, 64 to 32 channels"
    return [Budget(name, per, lambda _: 8, limit, _pair_batches) for name in names]


_PLAIN = "16_f4 32_f4 16_f2 32_f2 16_u2 32_u2"
_XMX = "xmx8_f2 xmx16_f2 xmx8_u2 xmx16_u2"
BUDGETS = (
    *_per_multiply_add("convolve", _PLAIN, 2.5),
    *_around_products("convolve", "32_f4", 8, 30),
    *_batches("32_f4", 200),
    *_batches(_XMX, 56),
    *_per_multiply_add("weight_gradient", _PLAIN, 2.5),
    *_around_products("weight_gradient", "32_f4", 64, 15),
    *_per_multiply_add("weight_gradient", _XMX, 1),
    *_around_products("weight_gradient", _XMX, 64, 15),
    *_run_sums("sum_rows", 27, 260),
    *_run_sums("spmm", 30, 280),
    Budget("spmm_f4_groups", "long row, around its terms", _long_rows, 60),
    *_run_sums("spmm_transposed", 35, 310),
    *_run_sums("complex_spmm", 35, 310),
    Budget("aggregate_f4_groups", "term", _innermost_with(LOAD), 48),
    Budget("aggregate_f4_groups", "item, around its terms", _with(STORE), 480),
    Budget("list_terms_f4", "term, around the search", _with(STORE), 240),
    Budget("sort_terms_groups", "term merged, around the search", _merged, 45),
    Budget("sort_terms_groups", "probe", _probes, 18),
    Budget("scan_tiles_groups", "count read", _innermost_with(LOAD), 40),
    Budget("scan_tiles_groups", "count scanned", _with(BARRIER, 8), 35),
    Budget("scan_tiles_groups", "sum written", _innermost_with(STORE), 20),
    Budget("compact_u4_groups", "mask byte", _with(BARRIER, 32), 7),
    Budget("compact_u4_groups", "place listed", _innermost_with(LOCAL_STORE), 12),
    Budget("compact_u4_groups", "item copied", _innermost_with(STORE), 30),
    Budget("count_digits_groups", "key", _with(ATOMIC), 35),
    Budget("move_digits_groups", "key ranked", _with(ATOMIC), 125),
    Budget("merge_i4_groups", "key written", _innermost_with(STORE), 120),
    Budget("mark_halves_f4_groups", "row of a list", _innermost_with(STORE), 70),
    Budget("move_halves_groups", "row of a list", _innermost_with(STORE), 85),
    Budget("select_nearest_f4_groups", "squared difference", _tile_terms, 4.5),
    Budget("select_nearest_f4_groups", "candidate, around that loop", _around_tile(16), 50),
    Budget("select_nearest_f4_groups", "slot moved", _slots_moved, 30),
    Budget("find_within_f4_groups", "squared difference", _tile_terms, 4.5),
    Budget("find_within_f4_groups", "candidate, around that loop", _around_tile(16), 20),
    Budget("fill_within_f4_groups", "candidate, around its distance", _around_tile(16), 30),
    Budget("pick_farthest_f4_groups", "pick, around its buckets", _with(BARRIER), 160),
    Budget("pick_farthest_f4_groups", "point, around its distance", _clearances, 60),
    Budget("pick_farthest_f4_groups", "axis of a point or a bucket", _with_products(1, 1), 28),
    Budget("box_overlaps_f4_groups", "pair that overlaps", _with(STORE), 2900),
    Budget("mark_overlaps_f4_groups", "pair that is far apart", _with_products(3, 3), 42),
    Budget("mark_overlaps_f4_groups", "pair that overlaps", _with_products(4, 200), 2700),
    Budget("enclosing_boxes_f4", "point and box", _with_products(4, 4), 30),
)
