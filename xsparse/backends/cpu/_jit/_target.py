"""The processor that loops are compiled for: the host, unless Numba's variables name another."""

from __future__ import annotations

import os

import llvmlite.binding as llvm

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
llvm.initialize_native_asmparser()


def _host_features() -> str:
    try:
        return str(llvm.get_host_cpu_features().flatten())
    except RuntimeError:  # LLVM cannot list them on every system.
        return ""


TRIPLE: str = llvm.get_process_triple()
NAME: str = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
FEATURES = os.environ.get("NUMBA_CPU_FEATURES", "" if NAME == "generic" else _host_features())


def has(feature: str) -> bool:
    """Tell whether loops may use a feature, as LLVM names it."""
    return f"+{feature}" in FEATURES.split(",")


VECTOR_BYTES = 32 if has("avx") else 16


def machine() -> llvm.TargetMachine:
    """Make a code generator. An execution engine takes ownership of the one it is given."""
    target = llvm.Target.from_triple(TRIPLE)
    relocation = "static" if target.name.startswith("x86") else "default"
    return target.create_target_machine(NAME, FEATURES, opt=3, reloc=relocation, jit=True)
