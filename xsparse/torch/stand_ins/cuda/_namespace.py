"""What a program finds in ``torch.cuda``. PyTorch's own code goes on finding the originals."""

from __future__ import annotations

import collections
import contextlib
import platform
import time
from collections.abc import Callable, Iterator
from types import ModuleType, SimpleNamespace

import numpy as np
import torch
from torch import Tensor

from ._target import DeviceLike, Target, is_asked_by_pytorch

_DTYPES = {
    "BFloat16Tensor": torch.bfloat16,
    "BoolTensor": torch.bool,
    "ByteTensor": torch.uint8,
    "CharTensor": torch.int8,
    "DoubleTensor": torch.float64,
    "FloatTensor": torch.float32,
    "HalfTensor": torch.float16,
    "IntTensor": torch.int32,
    "LongTensor": torch.int64,
    "ShortTensor": torch.int16,
}
_CAPABILITY = 8, 0  # The first with bfloat16 and FlashAttention, which is why programs ask.
_MEMORY = 2**34  # Nominal. Programs divide by it, and size their batches from it.
_NO_EFFECT = """empty_cache init ipc_collect reset_accumulated_memory_stats reset_peak_memory_stats
    reset_max_memory_allocated reset_max_memory_cached set_device set_per_process_memory_fraction
    set_stream synchronize"""
_COUNTERS = """current_device max_memory_allocated max_memory_cached max_memory_reserved
    memory_allocated memory_cached memory_reserved"""


class TensorType(type):
    """``torch.cuda.FloatTensor`` and its kin."""

    dtype: torch.dtype
    target: Target

    def __call__(cls, *arguments: object, device: DeviceLike = None, **options: object) -> Tensor:
        made: Tensor = getattr(torch, cls.__name__)(*arguments, **options)
        if not cls.target.is_cpu:
            return made.cuda(device)
        # The host's constructor shares an array's memory, which CUDA's cannot.
        return made.clone() if arguments and isinstance(arguments[0], np.ndarray) else made

    def __instancecheck__(cls, instance: object) -> bool:
        is_there = isinstance(instance, Tensor) and instance.device.type == cls.target.type
        return is_there and getattr(instance, "dtype", None) == cls.dtype


def tensor_type(given: object) -> torch.dtype | None:
    """Return the dtype of a `TensorType` or of its name, or None if `given` is anything else."""
    if isinstance(given, str) and given.startswith("torch.cuda."):
        return _DTYPES.get(given.removeprefix("torch.cuda."))
    return given.dtype if isinstance(given, TensorType) else None


class _Event:
    """A moment on the CPU, where all earlier work has finished."""

    def __init__(self, *_: object, **__: object) -> None:
        self._seconds = 0.0

    def record(self, stream: object = None) -> None:
        self._seconds = time.perf_counter()

    def elapsed_time(self, end_event: _Event) -> float:
        return 1000 * (end_event._seconds - self._seconds)

    def query(self) -> bool:
        return True

    def wait(self, stream: object = None) -> None:
        pass

    synchronize = wait


class _Stream(torch.Stream):
    """A queue on the CPU, which is always empty. ``record_stream`` needs the base class."""

    cuda_stream = 0

    def __new__(cls, *_: object, **__: object) -> _Stream:
        return super().__new__(cls, device="cpu")

    def __init__(self, *_: object, **__: object) -> None:
        pass

    def __enter__(self) -> _Stream:
        return self

    def record_event(self, event: _Event | None = None) -> _Event:  # type: ignore[override]
        event = event or _Event()
        event.record()
        return event

    def query(self) -> bool:
        return True

    def synchronize(self, *_: object) -> None:
        pass

    __exit__ = wait_event = wait_stream = synchronize  # type: ignore[assignment]


def _always(value: object) -> Callable[..., object]:
    return lambda *_, **__: value


def _on_cpu() -> dict[str, object]:
    name = platform.processor() or "CPU"
    major, minor = _CAPABILITY
    properties = SimpleNamespace(
        name=name,
        major=major,
        minor=minor,
        multi_processor_count=torch.get_num_threads(),
        total_memory=_MEMORY,
    )
    generator = torch.default_generator
    return {
        **dict.fromkeys(_NO_EFFECT.split(), _always(None)),
        **dict.fromkeys(_COUNTERS.split(), _always(0)),
        **dict.fromkeys(("device", "device_of", "stream"), _always(contextlib.nullcontext())),
        **dict.fromkeys(("current_stream", "default_stream"), _always(_Stream())),
        **dict.fromkeys(("is_available", "is_bf16_supported", "is_initialized"), _always(True)),
        **dict.fromkeys(("manual_seed", "manual_seed_all"), torch.manual_seed),
        **dict.fromkeys(("seed", "seed_all"), torch.seed),
        "Event": _Event,
        "Stream": _Stream,
        "default_generators": (generator,),
        "device_count": _always(1),
        "get_device_name": _always(name),
        "get_device_properties": _always(properties),
        "get_rng_state": lambda device=None: generator.get_state(),
        "get_rng_state_all": lambda: [generator.get_state()],
        "initial_seed": generator.initial_seed,
        "mem_get_info": _always((_MEMORY, _MEMORY)),
        "memory_stats": lambda device=None: collections.defaultdict(int),
        "memory_summary": _always(""),
        "set_rng_state": lambda new_state, device=None: _set_rng_state(new_state),
        "set_rng_state_all": lambda new_states: _set_rng_state(new_states[0]),
    }


def _set_rng_state(state: Tensor) -> None:
    """Restore the CPU's generator. A state from CUDA's, in a checkpoint, means nothing to it."""
    if state.shape == torch.get_rng_state().shape:
        torch.set_rng_state(state)


def _on_gpu(target: Target, on_cpu: dict[str, object]) -> dict[str, object]:
    """Take the same names from the GPU's own namespace, where it has them."""

    def translating(function: Callable[..., object]) -> Callable[..., object]:
        def spelled(value: object) -> object:
            return value if isinstance(value, int) else target.translate(value) or value

        return lambda *arguments, **options: function(
            *map(spelled, arguments), **{name: spelled(value) for name, value in options.items()}
        )

    own = vars(torch.get_device_module(target.type))
    names = {name: own[name] for name in on_cpu if name in own and callable(own[name])}
    classes = "Event", "Stream"
    return {name: each if name in classes else translating(each) for name, each in names.items()}


def replace(target: Target) -> None:
    """Give ``torch.cuda`` a class that answers a program from our table."""
    names = _on_cpu()
    if not target.is_cpu:
        names |= _on_gpu(target, names)
    names["get_device_capability"] = _always(_CAPABILITY)
    names["is_current_stream_capturing"] = _always(False)
    for name, dtype in _DTYPES.items():
        names[name] = TensorType(name, (), {"dtype": dtype, "target": target, "is_cuda": True})
    annotations = dict.fromkeys(("mark", "range_pop", "range_push"), _always(None))
    names["nvtx"] = SimpleNamespace(**annotations, range=contextlib.contextmanager(_unmarked))

    class Namespace(ModuleType):
        def __getattribute__(self, name: str) -> object:
            if name in names and not is_asked_by_pytorch(1):
                return names[name]
            return super().__getattribute__(name)

        def __setattr__(self, name: str, value: object) -> None:
            if name in names and not is_asked_by_pytorch(1):
                names[name] = value
            else:
                super().__setattr__(name, value)

    torch.cuda.__class__ = Namespace


def _unmarked(*_: object, **__: object) -> Iterator[None]:
    yield
