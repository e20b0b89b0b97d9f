"""Compiling kernel files with numba-dpex. `build_kernels` runs this in the compiler's environment.

Usage: ``python -m tools._compile FOLDER SOURCE...``. Writes each source's modules to the folder,
with their manifest entries in ``SOURCE.json``. A source that fails gets no such file.
"""

from __future__ import annotations

import importlib
import itertools
import json
import multiprocessing
import sys
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
import numba_dpex
import numpy as np
from numba import types
from numba.core import callconv
from numba.core.compiler_lock import global_compiler_lock
from numba_dpex.core.types.kernel_api.index_space_ids import NdItemType
from numba_dpex.kernel_api_impl.spirv import spirv_generator, target

from ._manifest import KERNELS, module_digest
from ._repair import disassemble, repair

# As a top-level package, since importing xsparse needs NumPy 2.
sys.path.insert(0, str(KERNELS.parent))
_declare = importlib.import_module("kernels._declare")
_pointers = importlib.import_module("kernels._pointers")
_team = importlib.import_module("kernels._team")

_FIXED_DTYPES = {"Bytes": "u1", "Int32s": "i4", "Int64s": "i8"}
_llvm_to_spirv = spirv_generator.llvm_to_spirv


def _argument(annotation: str, variant: dict[str, str]) -> tuple[Any, str]:
    """Return an annotation's Numba type, and its kind in the manifest."""
    if annotation == "int":
        return types.int64, "int"
    if annotation == "Divisor":
        return types.NamedUniTuple(types.int64, 3, _declare.Divisor), "divisor"
    if annotation == "Indices":
        return _pointers.IndexPointer(), "index"
    totals = "f4" if variant.get("Values", "").endswith("2") else variant.get("Values")
    dtype = np.dtype({**_FIXED_DTYPES, **variant, "Totals": totals}[annotation])
    kind = f"words{dtype.itemsize}" if annotation in ("Bytes", "Words") else dtype.name
    item = types.int16 if dtype == np.float16 else numba.from_dtype(dtype)
    return _pointers.Pointer(item), kind


def _translate(context: Any, module: Any, _: bytes) -> bytes:
    """Stand in for numba-dpex's last step, which never unrolls and knows no sub-groups."""
    # Only where it is needed: these passes can rebuild tuples, which crash the CPU device.
    if any("__spirv_Group" in each.name for each in module.functions):
        passes, builder = llvm.ModulePassManager(), llvm.PassManagerBuilder()
        builder.opt_level, builder.loop_vectorize, builder.slp_vectorize = 2, False, False
        builder.populate(passes)
        for _pass in range(2):  # An unrolled loop leaves arrays to split, and then more to fold.
            passes.run(module)
    context.extra_compile_options[target.LLVM_SPIRV_ARGS] = ["--spirv-ext=+SPV_INTEL_subgroups"]
    spirv: bytes = _llvm_to_spirv(context, module, module.as_bitcode())
    return spirv


def _build(kernel: Any, plan: str | None, variant: dict[str, str]) -> tuple[bytes, str, list[str]]:
    stem = kernel.name.removesuffix(f"_{plan}")
    name = "_".join([stem, *variant.values(), *([plan] if plan else [])])
    # Every kernel starts with its item and plan.
    declared = list(kernel.function.__annotations__.items())[2:-1]
    arguments = {label: _argument(annotation, variant) for label, annotation in declared}
    local = _pointers.Pointer(
        types.int64, numba_dpex.kernel_api.AddressSpace.LOCAL, plan == "chunks"
    )
    signature = (
        NdItemType(1),
        types.Tuple([*[types.int64] * 4, local]),
        *(numba_type for numba_type, _ in arguments.values()),
    )
    # The dispatcher's own `compile` insists on a dpnp array among the arguments, to find a queue.
    with global_compiler_lock:
        compiled = numba_dpex.kernel(kernel.function)._compiler.compile(signature, types.void)
    module = repair(compiled.kernel_device_ir_module.kernel_bitcode, name, kernel.sub_group_width)
    return module, name, [f"{label}: {kind}" for label, (_, kind) in arguments.items()]


def _compile_source(folder: Path, source: str) -> None:
    entries = {}
    for kernel in vars(importlib.import_module(f"kernels.{source}")).values():
        if not isinstance(kernel, _declare.Kernel):
            continue
        for plan, *dtypes in itertools.product(kernel.plans or [None], *kernel.variants.values()):
            variant = dict(zip(kernel.variants, dtypes, strict=True))
            module, name, arguments = _build(kernel, plan, variant)
            (folder / f"{name}.spv").write_bytes(module)
            entries[name] = {
                "source": source,
                "hash": module_digest(module),
                "float64": "f8" in dtypes,
                "divides_floats": "OpFDiv" in disassemble(module),
                "scratch": [sum(pair) for pair in zip(kernel.scratch, _team.SCRATCH, strict=True)],
                "arguments": arguments,
            }
    (folder / f"{source}.json").write_text(json.dumps(entries), encoding="utf-8")
    print(f"{source}: {len(entries)} modules", flush=True)


def main(folder: str, *sources: str) -> None:
    """Compile each source in a process of its own, so that none can affect another's bytes."""
    # Otherwise dividing by zero raises, which in a kernel is a silent return.
    callconv.error_models["python"] = callconv.error_models["numpy"]
    # A loop with constant bounds is unrolled whole, and no other at all.
    for option in ("threshold-default=20000", "allow-partial=0", "runtime=0", "allow-peeling=0"):
        llvm.set_option("", f"-unroll-{option}")
    spirv_generator.llvm_to_spirv = _translate
    numba.njit(lambda: 0)()  # Loads Numba's own lowering tables, which numba-dpex relies on.
    with multiprocessing.get_context("fork").Pool(maxtasksperchild=1) as pool:
        jobs = [pool.apply_async(_compile_source, (Path(folder), source)) for source in sources]
        for source, job in zip(sources, jobs, strict=True):
            try:
                job.get()
            except Exception as error:
                print(f"{source}: {error.__cause__ or error}", file=sys.stderr, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
