"""An override that is misspelt, wrongly typed or never tested cannot pass unnoticed."""

import inspect
import subprocess
import sys
import types
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import xsparse as xs
from array_api.backend import OPERATIONS, Overrides, operation
from array_api.extend import recorded
from conformance.ops.trial import try_operation
from xsparse.backends.cpu import CpuBackend
from xsparse.ops import gathering, registry, segments

HEADER = """
import numpy as np
from array_api import Array
from array_api.backend import Segments, implements
from xsparse.ops import keys, segments

Buffer = np.ndarray
"""
GOOD = """
@implements(segments.lengths, dtypes=["int64"])
def lengths(context: object, offsets: Buffer) -> Buffer:
    return np.diff(offsets)
"""


@pytest.fixture
def load(monkeypatch):
    """Import source as a module of a backend, leaving the registry as it was."""
    CpuBackend().primitives.declared_for(segments.lengths)  # Imports those that are to stay.
    for each in registry().values():
        monkeypatch.setattr(each, "overrides", list(each.overrides))

    def run(source, name="mine"):
        monkeypatch.setitem(sys.modules, name, module := types.ModuleType(name))
        exec(HEADER + source, vars(module))

    return run


@pytest.mark.parametrize(
    ("old", "new", "error", "message"),
    [
        ("segments.lengths", "segments.lenghts", AttributeError, "lenghts"),
        ("segments.lengths", "'lengths'", TypeError, "takes an operation"),
        ("segments.lengths", "segments.count_up", TypeError, "takes an operation"),
        ("def lengths", "def lenghts", TypeError, "its name must end"),
        ("context: object, ", "", TypeError, r"its context, then \(offsets\)"),
        ("offsets: Buffer", "offsets: Buffer, step: int", TypeError, "its context, then"),
        ("offsets: Buffer", "offsets: Segments[Buffer]", TypeError, "one buffer type"),
        ("offsets: Buffer", "offsets: Array", TypeError, "for offsets"),
        ("-> Buffer", "-> int", TypeError, "for return"),
        ("-> Buffer", "-> tuple[Buffer, Buffer]", TypeError, "for return"),
        ('"int64"', '"int65"', TypeError, "int65 is not supported"),
        ('dtypes=["int64"]', "when=lambda a, b: True", TypeError, "missing a required argument"),
    ],
)
def test_a_wrong_override_fails_at_import(load, old, new, error, message):
    load(GOOD)
    with pytest.raises(error, match=message):
        load(GOOD.replace(old, new))


def test_a_parameter_of_another_type_fails_at_import(load):
    source = """
@implements(keys.join_keys)
def join_keys(context, rows: Segments[Buffer], width: {}) -> Buffer: ...
"""
    load(source.format("int"))
    with pytest.raises(TypeError, match=r"float.* for width"):
        load(source.format("float"))


def test_an_override_belongs_in_the_file_of_its_family(load):
    load(GOOD, "mine.ops.segments")
    with pytest.raises(TypeError, match=r"belongs in ops/segments\.py"):
        load(GOOD, "mine.ops.keys")


def test_a_backend_must_have_every_primitive(load):
    load(GOOD)
    with pytest.raises(TypeError, match="mine must implement the primitive"):
        Overrides("mine", lambda *_: 0).declared_for(segments.lengths)


def device_with(load, source):
    """The host's backend, with one more override."""
    load(source, "xsparse.backends.cpu.ops.segments")
    return xs.Device("mine", 0, CpuBackend())


def test_a_call_goes_to_the_override_only_if_it_accepts_it(load):
    device = device_with(load, GOOD)
    try_operation(segments.lengths, device)
    for dtype, first_step in (("int64", "numpy:lengths"), ("int32", "numpy:subtract")):
        run = xs.asarray([0, 2, 7], dtype=dtype, device=device)
        with xs.profile() as calls:
            found = recorded(lambda x: segments.lengths(x))(run)
        assert (xs.to_numpy(found).tolist(), calls[0].steps) == ([2, 5], (first_step,))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('dtypes=["int64"]', "when=lambda offsets: False", "no case ran lengths"),
        ('"int64"', '"int64", "int16"', r"declares \['int16'\]"),
        ("np.diff(offsets)", "np.diff(offsets) + 1", "not equal"),
    ],
)
def test_the_kit_fails_an_override_that_is_wrong_or_did_not_run(load, old, new, message):
    with pytest.raises(AssertionError, match=message):
        try_operation(segments.lengths, device_with(load, GOOD.replace(old, new)))


@pytest.mark.parametrize("answer", ["NotImplemented", "None"])
def test_an_override_cannot_decline_midway(load, answer):
    device = device_with(load, GOOD.replace("np.diff(offsets)", answer))
    with pytest.raises(TypeError, match=f"lengths of .* returned {answer}; an override must"):
        segments.lengths(xs.asarray([0, 2], device=device))


def test_the_kit_fails_an_operation_without_a_case():
    def doubled(x: xs.Array) -> xs.Array:
        return x + x

    try:
        with pytest.raises(AssertionError, match="doubled has no case"):
            try_operation(operation(doubled), xs.devices()[0])
    finally:
        del OPERATIONS["doubled"]


def ran_override(backend):
    """Tell whether `lengths` went to the override, which is the only user of `np.diff`."""
    offsets = xs.asarray([0, 2, 7], dtype="int64", device=xs.Device("mine", 0, backend))
    with mock.patch.object(np, "diff", side_effect=np.diff) as diff:
        assert segments.lengths(offsets).tolist() == [2, 5]
    return diff.called


def backend_with(load, declaration, **attributes):
    load(GOOD.replace('dtypes=["int64"]', declaration), "xsparse.backends.cpu.ops.segments")
    backend = CpuBackend()
    vars(backend).update(attributes)
    backend.primitives = Overrides("xsparse.backends.cpu.ops", backend.primitives._context, backend)
    return backend


@pytest.mark.parametrize(
    ("declaration", "attributes", "runs"),
    [
        ('modes=["numpy"]', {"default_mode": "numpy"}, True),
        ('modes=["numpy"]', {"default_mode": "numba"}, False),
        ('modes=["numpy"]', {"default_mode": "numba", "mode": "numpy"}, True),
        ('modes=["numpy"]', {"default_mode": "numpy", "mode": "numba"}, False),
        ("needs_float64=True", {"has_float64": True}, True),
        ("needs_float64=True", {"has_float64": False}, False),
    ],
)
def test_an_override_runs_only_where_it_says(load, declaration, attributes, runs):
    assert ran_override(backend_with(load, declaration, **attributes)) == runs


def test_a_misspelt_mode_is_refused(load):
    with pytest.raises(TypeError, match=r"names \('nunpy',\), but the modes are"):
        backend_with(load, 'modes=["nunpy"]').primitives.declared_for(segments.lengths)


@pytest.mark.every_mode
def test_arguments_by_name_reach_the_override(device):
    starts, counts = xs.asarray([10]), xs.asarray([3])
    assert segments.ranges(starts, counts, step=5)[0].tolist() == [10, 15, 20]
    assert segments.ranges(counts=counts, starts=starts)[0].tolist() == [10, 11, 12]
    blocks, index = xs.reshape(xs.asarray([4, 5]), (1, 2, 1)), xs.asarray([1, -1])
    assert gathering.gather(blocks, index, fill=np.int64(9)).ravel().tolist() == [5, 9]


@pytest.mark.parametrize("name", registry())
def test_no_operation_drops_an_argument(device, name):
    called = registry()[name]
    parameters = list(inspect.signature(called.declaration).parameters)
    given = [xs.zeros(1)] * len(parameters)
    with pytest.raises(TypeError, match="unexpected keyword argument 'unknown'"):
        called(*given, unknown=1)
    with pytest.raises(TypeError, match=f"multiple values for argument '{parameters[-1]}'"):
        called(*given, **{parameters[-1]: 1})
    with pytest.raises(TypeError, match="too many positional arguments"):
        called(*given, 1)


def test_an_operation_cannot_have_a_parameter_that_overrides_would_miss():
    def scaled(x: xs.Array, *, by: int = 2) -> xs.Array:
        return x * by

    with pytest.raises(TypeError, match="by position, not as by"):
        operation(scaled)
    assert "scaled" not in OPERATIONS


def test_the_primitives_are_those_of_the_released_contract():
    assert {name for name, each in registry().items() if each.is_required} == {
        *("extrema", "prefix_sum", "compact", "positions", "expand", "gather", "scatter"),
        *("sort_keys", "search_sorted", "merge", "segment_reduce"),
        *("neighbour_pairs", "window_pairs", "gather_multiply_add"),
    }


def test_the_namespace_works_without_importing_xsparse_first():
    code = "import array_api as xp; x = xp.arange(5); print(x[x > 2], xp.unique_values(x % 2))"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.count("Array([3, 4]") == printed.count("Array([0, 1]") == 1


@pytest.mark.parametrize(
    ("imports", "broken"),
    [
        ({"a": "from ..other import _private"}, "private to pack.other"),
        (
            {
                x: f"def f():\n  from . import {y}"
                for x, y in zip("abcdefg", "bcdefga", strict=True)
            },
            "each other",
        ),
        ({x: f"from . import {y}" for x, y in zip("abcdef", "bcdefa", strict=True)}, None),
    ],
)
def test_the_import_contracts_can_fail(tmp_path, monkeypatch, imports, broken):
    pytest.importorskip("importlinter", reason="it is in the group 'lint'")
    files = dict.fromkeys(["__init__", "one/__init__", "other/__init__", "other/_private"], "")
    for name, source in (files | {f"one/{x}": code for x, code in imports.items()}).items():
        (path := tmp_path / "pack" / f"{name}.py").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
    root = Path(__file__).parents[1]
    settings = (root / "pyproject.toml").read_text()
    start, stop = settings.index("[tool.importlinter]"), settings.index("max_modules = 6") + 15
    ours = settings[start:stop].replace('"array_api", "xsparse"', '"pack"')
    (tmp_path / "pyproject.toml").write_text(ours)
    monkeypatch.setenv("PYTHONPATH", str(root))
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == bool(broken), done.stdout
    assert (broken or "2 kept") in done.stdout
