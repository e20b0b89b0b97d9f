"""PyTorch's `opcheck` of a module's operators, on the arguments that real layers give them."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode


def assert_operators_pass(run, *modules):
    """Check each operator that `run` calls. Those must be all that `modules` define."""
    calls = {}

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments, options=None):
            if function.namespace == "xsparse":
                calls.setdefault(function, arguments)
            return function(*arguments, **(options or {}))

    with Recorder():
        run()
    called = {function.name().removeprefix("xsparse::") for function in calls}
    names = [name for module in modules for name in vars(module) if name[0] != "_"]
    assert called == {name for name in names if hasattr(torch.ops.xsparse, name)}
    for function, arguments in calls.items():
        is_forward = not function.name().endswith("backward")
        leaves = [
            each.detach().requires_grad_(is_forward and each.is_floating_point())
            if isinstance(each, torch.Tensor)
            else each
            for each in arguments
        ]
        torch.library.opcheck(function, leaves)
