"""Each patch of dpctl and dpnp still takes effect, and their private parts that we use exist."""

import re
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor, wait
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest

UPLOAD = "_copy_numpy_ndarray_into_usm_ndarray"


@pytest.fixture
def dpnp(backend):
    import dpnp

    return dpnp


@pytest.fixture
def ours(backend):
    """A matrix on the backend's queue."""
    return backend.from_host(2 * np.eye(4, dtype=np.float32))


@pytest.fixture
def theirs(dpnp, ours):
    """The same on a queue of the user's, which no patch may touch."""
    import dpctl

    return dpnp.asarray(ours, sycl_queue=dpctl.SyclQueue(ours.sycl_device))


@pytest.mark.parametrize("name", ["dpctl", "dpnp"])
def test_the_version_has_a_ceiling(request, name):
    project = tomllib.loads((request.config.rootpath / "pyproject.toml").read_text())["project"]
    assert re.search(rf"{name}>=[\d.]+,<0\.", " ".join(project["optional-dependencies"]["xpu"]))


def test_dpnp_takes_our_lock_for_the_order_of_events(backend, dpnp, ours, theirs):
    dpnp.negative(ours)  # So that compiling it is not mistaken for waiting.
    with ThreadPoolExecutor(2) as pool:
        with backend._stream._order._state._lock:
            held, free = (pool.submit(dpnp.negative, x) for x in (ours, theirs))
            assert free.result(60).shape == (4, 4)
            assert wait([held], 0.3).not_done
        assert held.result(60).shape == (4, 4)


@pytest.mark.parametrize(
    ("name", "routines"),
    [
        ("linalg.det", {"_getrf", UPLOAD}),
        ("linalg.eigvalsh", {"_syevd"}),
        ("fft.fft", {"_commit_descriptor", "_fft_in_place", UPLOAD}),
    ],
)
def test_onemkl_and_uploads_are_called_between_waits(dpnp, ours, name, routines):
    def waited_for(x):
        seen = set()

        def watch(frame, event, _):
            has_waited = frame.f_code.co_name == "_when_idle" and "result" in frame.f_locals
            if event == "return" and has_waited:
                seen.add(frame.f_locals["function"].__name__)

        sys.setprofile(watch)
        try:
            attrgetter(name)(dpnp)(x)
        finally:
            sys.setprofile(None)
        x.sycl_queue.wait()
        return seen

    assert waited_for(ours) == routines


def test_vector_maths_is_passed_over_on_the_cpu_device(backend, dpnp, ours, theirs, monkeypatch):
    from dpnp.backend.extensions.vm import _vm_impl

    queues, divide = [], _vm_impl._div

    def watch(queue, *arguments):
        queues.append(queue)
        return divide(queue, *arguments)

    monkeypatch.setattr(_vm_impl, "_div", watch)
    for x in (theirs, ours):
        x.sycl_queue.wait()
        dpnp.divide(x, x).asnumpy()
    assert queues == [theirs.sycl_queue] + [ours.sycl_queue] * backend.is_gpu


def test_arrays_and_memory_give_their_addresses(dpnp, ours):
    array = ours.get_array()
    assert (
        array._pointer == array.usm_data._pointer == array.__sycl_usm_array_interface__["data"][0]
    )
    assert array[1:]._pointer == array._pointer + 16


def test_an_array_is_wrapped_without_a_copy(dpnp, ours):
    wrapped = dpnp.ndarray._create_from_usm_ndarray(ours.get_array())
    assert wrapped.get_array() is ours.get_array()
    assert isinstance(wrapped.flags, dpnp.tensor._flags.Flags)


def test_an_array_keeps_its_record_in_the_attribute_that_ours_fills_lazily(dpnp, ours):
    """`Leased` makes ``_array_obj`` on first use."""
    array = dpnp.ndarray._create_from_usm_ndarray(ours.get_array())
    assert dpnp.ndarray.__slots__ == ("_array_obj",)
    assert array._array_obj is ours.get_array()


def test_the_c_interface_for_launches_is_what_dpctls_headers_declare(backend):
    """ctypes checks none of it."""
    import dpctl

    from xsparse.backends.xpu._runtime import submit

    folder = Path(dpctl.get_include(), "syclinterface")
    headers = [folder / f"dpctl_sycl_{name}.h" for name in ("enum_types", "queue_interface")]
    text = " ".join(" ".join(path.read_text() for path in headers).split())

    def items(pattern):
        return [each.strip() for each in re.findall(r"[^,;]*\w[^,;]*", re.search(pattern, text)[1])]

    kinds = items(r"{([^{}]*)} DPCTLKernelArgType;")
    codes = [kinds.index(f"DPCTL_{name}") for name in ("INT64_T", "VOID_PTR", "LOCAL_ACCESSOR")]
    assert codes == [submit._INT64, submit._POINTER, submit._LOCAL_ACCESSOR]
    fields = [each.split()[0] for each in items(r"{([^{}]*)} MDLocalAccessor;")]
    assert fields == ["size_t", "DPCTLKernelArgType", "size_t", "size_t", "size_t"]
    parameters = [each.split()[-1] for each in items(r"DPCTLQueue_SubmitNDRange\((.*?)\)")]
    assert " ".join(parameters) == (
        "KRef QRef **Args *ArgTypes NArgs gRange[3] lRange[3] NDims *DepEvents NDepEvents"
    )


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caches the CPU device's kernels")
def test_a_kernel_can_be_made_through_the_c_interfaces(backend):
    """Without them `BinaryCache.open` gives None, and every process silently compiles again."""
    if backend.is_gpu:
        pytest.skip("a GPU's driver keeps its own cache")
    import dpctl.program._program

    from xsparse.backends.xpu._runtime.binary_cache import BinaryCache
    from xsparse.backends.xpu._runtime.modules import _FOLDER

    capsule = repr(dpctl.program._program.__pyx_capi__["SyclKernel_Make"])
    assert "(DPCTLSyclKernelRef, char const *)" in capsule
    cache = BinaryCache(backend._stream.queue)  # Finds two mangled names in libsycl.
    kernel = cache.kernel("lengths", (_FOLDER / "lengths.spv").read_bytes(), options="")
    assert kernel.get_function_name() == "lengths"
    assert kernel.num_args > 0
