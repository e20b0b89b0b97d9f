"""The private parts of PyTorch that we rely on. Run these before raising the version's ceiling."""

import contextvars
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")
private = pytest.importorskip("xsparse.torch._private")

ROOT = Path(__file__).parents[2]


def test_the_dispatch_stack_and_the_transforms_show():
    """``torch._C._len_torch_dispatch_stack`` and ``_are_functorch_transforms_active``."""
    seen = [private.is_intercepted()]
    with torch.utils._python_dispatch.TorchDispatchMode():
        seen.append(private.is_intercepted())
    torch.func.vmap(lambda x: seen.append(private.is_intercepted()) or x)(torch.ones(1))
    assert seen == [False, True, True]


def test_function_modes_show_and_see_how_a_module_is_moved():
    """``torch._C._get_function_stack_at``, ``_len_torch_function_stack`` and ``_nn._parse_to``."""
    seen = []

    class Recorder(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            seen.append((func, args))
            return func(*args, **kwargs or {})

    with Recorder() as mode:
        assert private.function_modes() == [mode]
        torch.nn.ReLU().to("cpu")
    assert (private.function_modes(), seen) == ([], [(private.parse_to, ("cpu",))])


def test_autocast_takes_float32():
    """``autocast.fast_dtype``."""
    private.set_autocast_dtype(context := torch.autocast("cpu"), torch.float32)
    with context:
        assert (torch.ones(1, 1).half() @ torch.ones(1, 1)).dtype == torch.float32


def test_forward_mode_shows():
    """``torch.autograd.forward_ad._current_level``."""
    with torch.autograd.forward_ad.dual_level():
        assert private.is_forward_mode()
    assert not private.is_forward_mode()


@pytest.mark.parametrize("kind", ["forward", "forward_pre", "full_backward", "full_backward_pre"])
def test_every_hook_shows(kind):
    """A module's ``_forward_hooks`` and their kin, and ``_global_forward_hooks`` and theirs."""
    module = torch.nn.ReLU()
    shared = getattr(torch.nn.modules.module, f"register_module_{kind}_hook")
    for register in (getattr(module, f"register_{kind}_hook"), shared):
        with register(print):
            assert private.has_hooks(module)
        assert not private.has_hooks(module)


def test_a_repeated_child_is_listed():
    """``Module._modules``."""
    child = torch.nn.ReLU()
    assert private.children(torch.nn.Sequential(child, child)) == {"0": child, "1": child}


def test_loading_goes_through_a_method_whose_last_argument_gathers_errors():
    """``Module._load_from_state_dict``."""

    class Refusing(torch.nn.Module):
        def _load_from_state_dict(self, state_dict, prefix, *rest):
            rest[-1].append("refused")

    with pytest.raises(RuntimeError, match="refused"):
        Refusing().load_state_dict({})


@pytest.mark.skipif(torch.__version__ < "2.13", reason="only tensors on an XPU need it")
def test_a_backward_pass_has_its_callers_context():
    """``torch._C._is_key_in_tls`` and ``_get_obj_in_tls``, and their key "context"."""
    variable, seen = contextvars.ContextVar("variable"), []
    variable.set("the caller's")
    x = torch.ones((), requires_grad=True)
    x.register_hook(lambda _: seen.append(private.backward_context()[variable]))
    x.backward()
    assert (seen, private.backward_context()) == (["the caller's"], None)


def test_the_compiler_shows_once_it_is_used():
    """The name of ``torch._dynamo``."""
    script = "import torch; from xsparse.torch._private import has_compiler as f"
    script += "; assert not f(); torch.compile(abs, backend='eager'); assert f()"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_no_other_file_reaches_in_and_the_version_has_a_ceiling():
    reach = re.compile(r"\b(torch|forward_ad)(\.\w+)*\._[a-zA-Z]|\._(modules|buffers|parameters)\b")
    files = (ROOT / "xsparse" / "torch").rglob("*.py")
    assert [file.name for file in files if reach.search(file.read_text())] == ["_private.py"]
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    assert "<" in extras["torch"][0]
