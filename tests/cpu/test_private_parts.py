"""What we rely on in Numba and llvmlite beyond their manuals. These pass before a ceiling rises."""

import re
from importlib import metadata

import numba
import pytest
from numba import types

from xsparse.backends.cpu._jit import _compiler


def _fill(out, count):
    for i in range(count):
        out[i] = i


def _allocate(count):
    return len([0] * count)


@pytest.mark.parametrize("name", ["numba", "llvmlite"])
def test_the_version_has_a_ceiling(request, name):
    project = (request.config.rootpath / "pyproject.toml").read_text()
    (ceiling,) = re.findall(rf'"{name}>=[\d.]+,<0\.(\d+)"', project)
    assert int(metadata.version(name).split(".")[1]) < int(ceiling)


def test_the_option_nrt_turns_numbas_runtime_off():
    assert numba.njit(_allocate)(3) == 3
    with pytest.raises(numba.core.errors.NumbaError, match="NRT required but not enabled"):
        numba.njit(**_compiler._OPTIONS)(_allocate)(3)


def test_the_setting_that_disables_numba_can_be_lifted_for_one_compilation(monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    module, declared = _compiler._compile(_fill, types.CPointer(types.int32), types.int64)
    assert not module.get_function(declared.name).is_declaration
    assert numba.njit(_fill) is _fill


def test_a_compiled_function_has_numbas_calling_convention_and_needs_nothing_else():
    """This reads `overloads`, `library`, `fndesc` and `target_context.call_conv`."""
    module, declared = _compiler._compile(_fill, types.CPointer(types.int64), types.int64)
    defined = module.get_function(declared.name)
    assert [each.name for each in defined.arguments] == [
        "retptr",
        "excinfo",
        "arg.out",
        "arg.count",
    ]
    assert len(declared.args) == 4
    assert [f.name for f in module.functions if not f.name.startswith("llvm.")] == [declared.name]
