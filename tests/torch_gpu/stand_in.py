"""A pytest plugin that gives PyTorch an Intel GPU: the SYCL CPU device, under a GPU's launch plan.

It keeps to PyTorch's XPU source (``c10/xpu``). A stream is an in-order SYCL queue, and each thread
has its current one. A freed block is lent again at once, but only on the stream that allocated it,
unless ``record_stream`` named others. ``record_stream`` passes over memory from elsewhere.

Nothing is left to timing. Each queue has a vector clock, and two uses of one block that no event or
wait has ordered are a fault, whether or not they happened to run in turn.
"""

import atexit
import bisect
import collections
import ctypes
import dataclasses
import hashlib
import importlib.util
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("device.cpp")
ALIGNMENT = 512
POINTER = 10  # Of `DPCTLKernelArgType`.


@dataclasses.dataclass
class Block:
    memory: object
    size: int
    stream: int
    is_free: bool = False
    last_use: tuple = (None, 0)
    other_streams: set = dataclasses.field(default_factory=set)


class Gpu:
    """The device's state. `counts` has "ours" and "theirs" for launches, "events" and "waits"."""

    def __init__(self):
        self.counts, self.faults = collections.Counter(), []
        self.lock, self.streams, self.events = threading.RLock(), [], [None]
        self.blocks, self.addresses = {}, []
        self.idle = collections.defaultdict(list)
        self.clocks, self.host = collections.defaultdict(collections.Counter), collections.Counter()

    def tick(self, queue, *after):
        """Note a command, which follows some clocks and all that the host has waited for."""
        with self.lock:
            for clock in (self.host, *after):
                self.clocks[queue] |= clock
            self.clocks[queue][queue] += 1
            return self.clocks[queue].copy()

    def waited(self, queue):
        with self.lock:
            self.counts["waits"] += 1
            self.host |= self.clocks[queue]

    def use(self, address, queue):
        with self.lock:
            start = self.addresses[bisect.bisect(self.addresses, address) - 1] if self.blocks else 0
            if start and start <= address < start + (block := self.blocks[start]).size:
                earlier, time = block.last_use
                if block.is_free or self.clocks[queue][earlier] < time:
                    self.faults.append("freed" if block.is_free else "unordered")
                block.last_use = queue, self.clocks[queue][queue]

    # `device.cpp` calls the rest, with streams and events as numbers.

    def new_stream(self, *_):
        self.streams.append(self.Queue(self.context, self.sycl_device, property="in_order"))
        return len(self.streams) - 1

    def allocate(self, size, stream):
        from dpctl.memory import MemoryUSMDevice

        size = -(-size // ALIGNMENT) * ALIGNMENT
        with self.lock:
            if idle := self.idle[stream, size]:
                self.blocks[idle[-1]].is_free = False
                return idle.pop()
            # PyTorch cuts its blocks from larger allocations.
            memory = MemoryUSMDevice(size + ALIGNMENT, queue=self.streams[stream])
            self.blocks[address := memory._pointer + ALIGNMENT] = Block(memory, size, stream)
            bisect.insort(self.addresses, address)
            return address

    def free(self, address, _):
        with self.lock:
            if block := self.blocks.get(address):
                while block.other_streams:  # PyTorch holds it back until they have got this far.
                    self.finish(stream := block.other_streams.pop())
                    self.host |= self.clocks[hash(self.streams[stream])]
                block.is_free = True
                self.idle[block.stream, block.size].append(address)

    def record_stream(self, address, stream):
        if block := self.blocks.get(address):
            block.other_streams.add(stream)

    def launch(self, stream, waits):
        self.counts["theirs"] += 1
        self.tick(hash(self.streams[stream]))
        self.finish(stream)
        if waits:
            self.waited(hash(self.streams[stream]))

    def touch(self, address, stream):
        self.use(address, hash(self.streams[stream]))

    def record(self, stream, _):
        with self.lock:
            self.events.append(self.streams[stream].submit_barrier())
            return len(self.events) - 1

    def block(self, event, stream):
        self.streams[stream].submit_barrier([self.events[event]])

    def synchronize(self, stream, _=0):
        self.streams[stream].wait()

    def finish(self, stream):
        """Let a queue catch up, with nobody the wiser."""
        self.Queue.__base__.wait(self.streams[stream])


def load_device():
    """Build the library once, and load it before PyTorch has looked for accelerators."""
    root = Path(importlib.util.find_spec("torch").origin).parent
    key = hashlib.sha256(SOURCE.read_bytes() + (root / "version.py").read_bytes()).hexdigest()[:16]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    if not (path := cache / "xsparse" / f"torch-gpu-{key}.so").exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        flags = "-std=c++20", "-shared", "-fPIC", f"-I{root / 'include'}", f"-L{root / 'lib'}"
        built = path.with_suffix(f".{os.getpid()}")
        subprocess.run(["g++", *flags, SOURCE, "-ltorch_cpu", "-lc10", "-o", built], check=True)
        built.replace(path)
    assert "torch" not in sys.modules
    ctypes.CDLL(root / "lib" / "libtorch_global_deps.so", ctypes.RTLD_GLOBAL)
    ctypes.CDLL(root / "lib" / "libtorch_cpu.so")
    return ctypes.CDLL(path)


def watch_sycl(gpu):
    """Note what anyone sends to a queue, at dpctl's interface."""
    from xsparse.backends.xpu._runtime.discovery import _find_candidates

    _find_candidates()  # dpctl sees the CPU device only if xsparse is the first to import it.
    import dpctl

    from xsparse.backends.xpu._runtime import submit

    clocks = {}  # Of events, each with its event, which keeps its id from being reused.

    class AnyQueue(type):
        def __instancecheck__(cls, instance):  # dpctl still makes plain ones.
            return isinstance(instance, cls.__base__)

    class Queue(dpctl.SyclQueue, metaclass=AnyQueue):
        def wait(self):
            super().wait()
            gpu.waited(hash(self))

        def submit_barrier(self, dependent_events=None):
            gpu.counts["events"] += 1
            event = super().submit_barrier(dependent_events)
            after = (clocks[id(each)][0] for each in dependent_events or ())
            clocks[id(event)] = gpu.tick(hash(self), *after), event
            return event

        def memcpy_async(self, dest, src, count):
            gpu.counts["copies"] += 1
            clock = gpu.tick(hash(self))
            for side in (dest, src):
                gpu.use(getattr(side, "_pointer", 0), hash(self))
            event = super().memcpy_async(dest, src, count)
            clocks[id(event)] = clock, event
            return event

    library = ctypes.PyDLL(Path(dpctl.__file__).with_name("libDPCTLSyclInterface.so"))
    hash_of = ctypes.PYFUNCTYPE(ctypes.c_ssize_t, ctypes.c_void_p)(("DPCTLQueue_Hash", library))

    def submitted(kernel, queue, table, kinds, count, *ranges, real=submit._submit):
        gpu.counts["ours"] += 1
        gpu.tick(key := hash(hash_of(queue)))
        values = (ctypes.c_uint64 * count.value).from_address(table.value)
        for value, kind in zip(values, (ctypes.c_int * count.value).from_address(kinds.value)):  # noqa: B905
            if kind == POINTER:
                gpu.use(value, key)
        return real(kernel, queue, table, kinds, count, *ranges)

    gpu.Queue, dpctl.SyclQueue, submit._submit = Queue, Queue, submitted
    from xsparse.backends.xpu._runtime.checked_queue import CheckedQueue

    def wait_for(queue, event, real=CheckedQueue.wait_for):
        real(queue, event)
        with gpu.lock:
            gpu.host |= clocks[id(event)][0]

    def wait(queue, real=CheckedQueue.wait):
        gpu.counts["waits"] += 1
        real(queue)

    CheckedQueue.wait_for, CheckedQueue.wait = wait_for, wait


def open_as_gpu(gpu):
    import xsparse as xs
    from xsparse.backends.xpu._runtime import launch, plans

    device = gpu.device = xs.zeros(0, device="xpu").device
    backend = device._hardware
    stream, modules = backend._stream, backend._launchers[None]._modules
    backend._launchers[None] = launch.Launcher(stream, modules, plans.groups_plan(stream.device))
    backend.default_mode, device.is_gpu = "groups", True
    gpu.context, gpu.sycl_device = stream.queue.sycl_context, stream.device
    gpu.new_stream()


def supply_torch_xpu(gpu):
    """The CPU build lacks the bindings under ``torch.xpu``."""
    import torch

    class Stream(torch.Stream):
        @property
        def sycl_queue(self):
            return gpu.streams[self.stream_id].addressof_ref()

    def current_stream(device=None):
        found = torch.accelerator.current_stream(0)
        return Stream(found.stream_id, found.device_index, found.device_type)

    vars(torch.xpu).update(
        _lazy_init=lambda: None,
        is_initialized=lambda: True,
        device_count=lambda: 1,
        current_device=lambda: 0,
        is_bf16_supported=lambda *_, **__: True,
        current_stream=current_stream,
        synchronize=lambda device=None: gpu.counts.update(["waits"]) or finish_all(),
    )

    def finish_all():
        for stream, queue in enumerate(gpu.streams):
            gpu.finish(stream)
            gpu.host |= gpu.clocks[hash(queue)]


def install():
    """Do it all. It cannot be undone, and must come before PyTorch and dpctl are imported."""
    gpu, library = Gpu(), load_device()

    @ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p, ctypes.c_int64, ctypes.c_int64)
    def call(method, first, second):
        return getattr(gpu, method.decode())(first, second) or 0

    slot = ctypes.c_void_p.in_dll(library, "stand_in_call")
    gpu.call, slot.value = call, ctypes.cast(call, ctypes.c_void_p).value
    gpu.seconds = ctypes.c_double.in_dll(library, "stand_in_seconds")
    atexit.register(setattr, slot, "value", None)
    supply_torch_xpu(gpu)
    watch_sycl(gpu)
    open_as_gpu(gpu)
    return gpu


_GPU = pytest.StashKey()


def pytest_configure(config):
    config.stash[_GPU] = install()


@pytest.fixture(autouse=True)
def gpu(pytestconfig):
    """The device. A test that leaves a fault on it fails."""
    device = pytestconfig.stash[_GPU]
    device.counts.clear()
    device.faults.clear()
    yield device
    assert not device.faults
