"""The GPU's convolution kernels at a real work-group's size, and the XMX ones around software."""

import dataclasses
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import xsparse as xs
from array_api.backend import Pairs
from conformance.ops.operands import halves, random_pairs
from tools._manifest import SPIRV
from tools._software import with_software_xmx
from xsparse.backends.xpu._runtime import plans
from xsparse.ops.convolution import convolve
from xsparse.ops.gradients import weight_gradient

SITES = 150


@pytest.fixture
def use_plan(xpu, backend, monkeypatch):
    """Put the plan of a GPU, with some changes, in place of the device's own."""
    from xsparse.backends.xpu._runtime import launch, modules

    def use(**changes):
        plan = dataclasses.replace(plans.groups_plan(backend._stream.device), **changes)
        launcher = launch.Launcher(backend._stream, modules.Modules(backend._stream), plan)
        monkeypatch.setitem(backend._launchers, backend.mode, launcher)

    with xs.default_device(xpu):
        yield use


@pytest.fixture
def replace_xmx(xpu, monkeypatch, tmp_path):
    """Load the XMX modules through a function."""
    if not shutil.which("spirv-as"):
        pytest.skip("spirv-tools is not installed")

    def replace(edit):
        folder = shutil.copytree(SPIRV, tmp_path / "spirv")
        for path in folder.glob("*xmx*"):
            path.write_bytes(edit(path.read_bytes()))
        monkeypatch.setattr("xsparse.backends.xpu._runtime.modules._FOLDER", folder)

    return replace


def layer(inputs, outputs, dtype, groups=1):
    """Return random features, weights, upstream gradients and pairs."""
    rng = np.random.default_rng(inputs)
    shapes = (SITES + 9, inputs), (5, inputs // groups, outputs), (SITES, outputs)
    arrays = [rng.standard_normal(shape, np.float32) for shape in shapes]
    arrays = arrays if dtype == "float32" else [halves(each, dtype) for each in arrays]
    return *arrays, random_pairs(rng, SITES + 9, SITES)


def expected(x, w, y, pairs):
    if x.dtype == np.uint16:
        x, w, y = ((each.astype(np.uint32) << 16).view(np.float32) for each in (x, w, y))
    groups = x.shape[1] // w.shape[1]
    x, w, y = (each.astype(float).reshape(*each.shape[:-1], groups, -1) for each in (x, w, y))
    out, gradient = np.zeros_like(y), np.zeros_like(w)
    for tap in range(len(w)):
        sources, targets = (side[slice(*pairs.starts[tap : tap + 2])] for side in pairs[:2])
        out[targets] += np.einsum("pgk,kgc->pgc", x[sources], w[tap])
        gradient[tap] = np.einsum("pgk,pgc->kgc", x[sources], y[targets])
    return out.reshape(SITES, -1), gradient.reshape(*w.shape[:2], -1)


def computed(x, w, y, pairs):
    groups = x.shape[1] // w.shape[1]
    x, w, y, *sides = map(xs.asarray, (x, w, y, *pairs[:2]))
    pairs = Pairs(*sides, pairs.starts)
    found = convolve(x, w, False, None, pairs, SITES, 1.0)
    gradient = weight_gradient(x, y, False, pairs, groups)
    return xs.to_numpy(found), xs.to_numpy(gradient)


def assert_right(*given):
    first = computed(*given)
    for actual, again, wanted in zip(first, computed(*given), expected(*given), strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-4)
        assert actual.tobytes() == again.tobytes()


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
def test_every_width_is_right_and_repeats(use_plan, dtype):
    use_plan(xmx_width=0)
    for inputs, outputs in [(4, 4), (4, 16), (17, 33), (48, 96), (100, 7), (256, 256)]:
        assert_right(*layer(inputs, outputs, dtype))
    assert_right(*layer(24, 60, dtype, groups=3))


@pytest.mark.parametrize("width", [8, 16])
def test_the_xmx_kernels_are_right_around_the_specified_built_in(use_plan, replace_xmx, width):
    replace_xmx(with_software_xmx)
    use_plan(xmx_width=width)
    for inputs, outputs, groups in [(4, 16, 1), (17, 33, 1), (64, 96, 1), (48, 60, 3)]:
        assert_right(*layer(inputs, outputs, "float16", groups))
    assert_right(*layer(17, 33, "bfloat16"))
    assert_right(*layer(32, 36, "bfloat16"))


@pytest.mark.parametrize("lanes", [16, 32, 256])
@pytest.mark.parametrize("slope", [0.0, 1.0])
def test_sub_groups_that_share_taps_add_the_bias_and_activate_once(use_plan, lanes, slope):
    use_plan(lanes=lanes)
    x, w, y, pairs = layer(128, 21, "float32")
    bias = np.arange(21, dtype=np.float32)
    sums = expected(x, w, y, pairs)[0] + bias
    x, w, bias, *sides = map(xs.asarray, (x, w, bias, *pairs[:2]))
    found = convolve(x, w, False, bias, Pairs(*sides, pairs.starts), SITES, slope)
    np.testing.assert_allclose(xs.to_numpy(found), np.maximum(sums, slope * sums), 1e-5, 1e-4)


@pytest.mark.parametrize("width", [0, 8, 16])
@pytest.mark.parametrize("channels", [(5, 19), (16, 20)])
def test_padding_turns_no_infinity_into_nan(use_plan, replace_xmx, width, channels):
    replace_xmx(with_software_xmx)
    use_plan(xmx_width=width)
    x, w, y, pairs = layer(*channels, "float16")
    x, w, y = (np.abs(each) + np.float16(1) for each in (x, w, y))
    x[:, -1] = y[:, -1] = np.inf
    assert_right(x, w, y, pairs)


@pytest.mark.parametrize("fault", ["wrong answer", "not compile"])
def test_xmx_that_fails_its_first_use_gives_way(use_plan, replace_xmx, monkeypatch, fault):
    from tools._repair import assemble, disassemble
    from xsparse.backends.xpu._runtime.modules import Modules

    def subtracting(module):
        text, _, rest = disassemble(with_software_xmx(module)).partition("OpReturnValue")
        return assemble(text.replace("OpFAdd", "OpFSub") + "OpReturnValue" + rest)

    def refusing(modules, name, load=Modules.load):
        if "xmx" in name:
            raise RuntimeError(f"could not compile {name}")
        return load(modules, name)

    if fault == "wrong answer":
        replace_xmx(subtracting)
    else:
        monkeypatch.setattr(Modules, "load", refusing)
    use_plan(xmx_width=16)
    with pytest.warns(RuntimeWarning, match=f"without its XMX units: .*{fault}") as warned:
        assert_right(*layer(16, 36, "float16"))
    assert len(warned) == 2  # Once for each kernel.


@pytest.mark.parametrize(
    ("product", "widths", "setting", "chosen"),
    [
        (0x56A0, [8, 16, 32], None, 8),  # Arc A770
        (0x56A0, [8, 16, 32], "0", 0),
        (0x4F80, [8, 16, 32], None, 8),  # The same chip, as the driver first numbers it
        (0xE20B, [16, 32], None, 16),  # Arc B580
        (0x0BD5, [16, 32], None, 16),  # Data Center Max
        (0x7D55, [8, 16, 32], None, 0),  # Meteor Lake
        (0x9A49, [8, 16, 32], None, 0),  # Iris Xe
        (None, [16, 32], None, 0),
    ],
)
def test_xmx_is_chosen_from_the_device(xpu, monkeypatch, product, widths, setting, chosen):
    monkeypatch.setattr("dpctl.utils.intel_device_info", lambda _: {"device_id": product})
    monkeypatch.setenv("XSPARSE_XPU_XMX", setting or "")
    device = SimpleNamespace(is_gpu=True, max_work_group_size=1024, sub_group_sizes=widths)
    assert plans.with_xmx(plans.natural_plan(device), device).xmx_width == chosen


def test_a_long_weight_gradient_stays_accurate(use_plan):
    use_plan()
    size = 2**17
    each = xs.arange(size, dtype=xs.int32)
    tenths, ones = xs.full((size, 4), 0.1, dtype=xs.float32), xs.ones((size, 8), dtype=xs.float32)
    total = weight_gradient(tenths, ones, False, Pairs(each, each, (0, size)), 1)
    np.testing.assert_allclose(xs.to_numpy(total), size / 10, rtol=2e-6)


def test_a_half_layer_widens_nothing(use_plan):
    use_plan(xmx_width=0)
    x = xs.coo([[0, 0], [0, 0], [0, 0], [1, 2]], xs.ones((2, 4), dtype=xs.float16), (1, 1, 1, 4, 4))
    weight = xs.ones((3, 3, 3, 4, 16), dtype=xs.float16)
    with xs.profile() as calls:
        y = xs.nn.subm_conv3d(x, weight)
    assert (y.dtype, xs.to_numpy(y.values).tolist()) == (xs.float16, [[8] * 16] * 2)
    assert "convolve" in str(calls[0].steps)
    assert "widen_halves" not in str(calls[0].steps)
