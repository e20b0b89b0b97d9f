"""A program: the launches that compute some nodes, ready to be run again on other memory."""

from __future__ import annotations

import copy
import functools
import math
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Collection, Sequence
from typing import Generic, NamedTuple, TypeAlias, TypeVar
from weakref import WeakValueDictionary

from array_api.backend import note_step
from array_api.extend import DType

from ._loops import arrange
from ._schedule import schedule
from .graph import ArrayType, Input, Node, Write
from .kernel import Kernel, Target
from .strided import Shape, View, reach, row_major

BufferT = TypeVar("BufferT")
Launch: TypeAlias = Callable[[int, Sequence[BufferT], Sequence[int], Sequence[int]], None]
"""Runs or queues so many work-groups, on buffers, the bytes to skip in each, and integers."""


class Compiled(Generic[BufferT]):
    """A kernel, and its machine code while that is kept."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.launch: Launch[BufferT] | None = None
        self.was_used = False


class Engine(ABC, Generic[BufferT]):
    """What a backend gives the generator: a compiler, a launcher, and a look at its buffers."""

    name: str
    """As `profile` shows it."""

    min_size: int = 0
    """Calls on fewer elements are not worth putting off."""

    max_kernels: float = 512
    """How many keep their machine code. One holds up to a megabyte."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.compilations = 0
        self._known: WeakValueDictionary[Kernel, Compiled[BufferT]] = WeakValueDictionary()
        self._built: deque[Compiled[BufferT]] = deque()
        self._lock = threading.RLock()  # A signal handler may need a kernel too.

    @abstractmethod
    def compile(self, kernel: Kernel) -> Launch[BufferT]:
        """Emit a kernel and build it."""

    @abstractmethod
    def allocate(self, dtype: DType, shape: Shape, strides: Shape | None) -> BufferT:
        """Return a new array, with dense strides. None stands for row-major."""

    @abstractmethod
    def describe(self, buffer: BufferT) -> ArrayType:
        """Return a buffer's dtype, extents and strides.

        Raises
        ------
        BufferError
            If its strides are not whole elements.
        """

    @abstractmethod
    def address(self, buffer: BufferT) -> int:
        """Return where a buffer's first element is."""

    @abstractmethod
    def view(self, buffer: BufferT, view: View, may_write: bool) -> BufferT:
        """View the memory of a buffer that `allocate` gave."""

    @abstractmethod
    def is_writable(self, buffer: BufferT) -> bool:
        """Tell whether a buffer may be assigned to."""

    def span(self, buffer: BufferT) -> tuple[int, int]:
        """Return the first address of a buffer that is not empty, and the one after its last."""
        (low, high), start = _byte_range(self.describe(buffer)), self.address(buffer)
        return start + low, start + high

    def overlap(self, first: BufferT, second: BufferT) -> bool | None:
        """Return None if two buffers share no memory, and else whether they start alike."""
        if first is second:
            return True
        (low, high), (other_low, other_high) = self.span(first), self.span(second)
        if high <= other_low or other_high <= low:
            return None
        is_alike = self.describe(first)[0] == self.describe(second)[0]
        return is_alike and self.address(first) == self.address(second)

    def declines(self, name: str, dtype: DType) -> bool:
        """Tell whether the backend's own function is to be used even under `xs.fuse`."""
        return False

    def compiled(self, kernel: Kernel) -> Compiled[BufferT]:
        """Return the one record of a kernel."""
        return self._known.get(kernel) or self._known.setdefault(kernel, Compiled(kernel))

    def build(self, compiled: Compiled[BufferT]) -> Launch[BufferT]:
        """Compile a kernel, and if there are too many, let go of one that has not run lately."""
        with self._lock:
            if (launch := compiled.launch) is None:
                launch = compiled.launch = self.compile(compiled.kernel)
                self.compilations += 1
                while len(self._built) >= self.max_kernels:
                    oldest = self._built.popleft()
                    if oldest.was_used:
                        oldest.was_used = False
                        self._built.append(oldest)
                    else:
                        oldest.launch = None
                self._built.append(compiled)
            return launch


class Step(NamedTuple, Generic[BufferT]):
    """One launch. Arrays and numbers are named by their slots."""

    compiled: Compiled[BufferT]
    groups: int
    buffers: list[int]
    skips: list[int]
    integers: list[int]
    scalars: list[tuple[int, int, Callable[[complex], int]]]
    allocations: Sequence[tuple[int, DType, Shape, Shape | None]]
    written: list[int]
    released: list[int]  # What no later step reads.
    calls: tuple[str, ...]
    name: str  # For a profile.


class Program(Generic[BufferT]):
    """The steps that compute `results` and carry out `writes`.

    It runs on a list of slots, whose first `inputs` hold the arrays and numbers that nodes name.

    Attributes
    ----------
    results
        The slot in which each ends up.
    spare
        What to append to the inputs, to make the list.
    """

    def __init__(
        self, engine: Engine[BufferT], inputs: int, results: Sequence[Node], writes: Sequence[Write]
    ) -> None:
        slots: dict[Node, int] = {}
        self.steps: list[Step[BufferT]] = []
        scheduled = schedule(results, writes, engine.target)
        arranged = (each for group in scheduled for each in arrange(group, engine.target))
        for group, kernel, (pointers, integers, scalars), groups in arranged:
            allocations, written = [], []
            for node in (store.target for store in group.stores):
                if not isinstance(node, Input):
                    slots[node] = inputs + len(slots)
                    is_row_major = node.strides == row_major(node.shape)
                    strides = None if is_row_major else node.strides
                    allocations.append((slots[node], node.dtype, node.shape, strides))
                written.append(node.slot if isinstance(node, Input) else slots[node])
            buffers = [x.slot if isinstance(x, Input) else slots[x] for x, _ in pointers]
            skips = [skip for _, skip in pointers]
            calls = tuple(label for _, label in sorted(group.labels.items()))
            compiled = engine.compiled(kernel)
            self.steps.append(
                Step(
                    compiled,
                    groups,
                    buffers,
                    skips,
                    integers,
                    scalars,
                    allocations,
                    written,
                    [],
                    calls,
                    "+".join(dict.fromkeys(calls)) or "copy",
                )
            )
        self.results = [slots[node] for node in results]
        self.spare = [None] * len(slots)
        last = {slot: step for step in self.steps for slot in step.buffers}
        for slot, step in last.items():
            if slot not in self.results:
                step.released.append(slot)

    def keep(self, slots: Collection[int]) -> None:
        """Leave some inputs in their slots to the end."""
        for step in self.steps:
            step.released[:] = [slot for slot in step.released if slot not in slots]

    def resized(self, shape: Shape) -> Program[BufferT]:
        """Return the same program for contiguous arrays of another shape. It has one flat loop."""
        (step,), size, program = self.steps, math.prod(shape), copy.copy(self)
        loop, integers = step.compiled.kernel.kept, step.integers[:]
        integers[loop.size] = size
        allocations = [(slot, dtype, shape, None) for slot, dtype, *_ in step.allocations]
        groups = -(-size // integers[loop.span])
        program.steps = [step._replace(groups=groups, integers=integers, allocations=allocations)]
        return program


@functools.lru_cache(maxsize=1024)
def _byte_range(kind: ArrayType) -> tuple[int, int]:
    (low, high), size = reach(View(*kind[1:])), kind[0].itemsize
    return low * size, (high + 1) * size


def run_step(
    engine: Engine[BufferT], step: Step[BufferT], slots: list[BufferT | complex | None]
) -> None:
    """Allocate what a step writes, launch it, and drop what is no longer needed."""
    compiled, groups, buffers, skips, integers, scalars, allocations, _, released, _, _ = step
    launch, compiled.was_used = compiled.launch or engine.build(compiled), True
    for slot, dtype, shape, strides in allocations:
        slots[slot] = engine.allocate(dtype, shape, strides)
    if scalars:
        integers = integers[:]
        for place, slot, encode in scalars:
            integers[place] = encode(slots[slot])  # type: ignore[arg-type]
    launch(groups, [slots[slot] for slot in buffers], skips, integers)  # type: ignore[misc]
    note_step(engine.name, step.name)
    for slot in released:
        slots[slot] = None
