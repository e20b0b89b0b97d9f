"""The repair makes a module that the GPU gate passes, and each of the gate's checks can fail."""

import os
import shutil
import subprocess

import pytest

from tools._assembly import BARRIER, FLOAT_MAD, parse
from tools._budgets import BUDGETS
from tools._manifest import SPIRV
from tools._repair import disassemble, repair, repair_assembly
from tools._tables import PAGE
from tools.gpu_gate import Target, faults

# What numba-dpex emits, in small: out[id] = id + 1, beside an exported function and a NumbaEnv.
AS_COMPILED = """
OpCapability Addresses
OpCapability Linkage
OpCapability Kernel
OpCapability Int64
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %main "_ZN7kernelB2v17dpex_kernel" %ids
OpName %env "_ZN08NumbaEnv"
OpDecorate %env LinkageAttributes "_ZN08NumbaEnv" Export
OpDecorate %spare LinkageAttributes "_ZN5spareB2v18" Export
OpDecorate %ids LinkageAttributes "__spirv_BuiltInGlobalInvocationId" Import
OpDecorate %ids BuiltIn GlobalInvocationId
OpDecorate %sum NoSignedWrap
%long = OpTypeInt 64 0
%zero = OpConstant %long 0
%one = OpConstant %long 1
%triple = OpTypeVector %long 3
%to_triple = OpTypePointer Input %triple
%to_input = OpTypePointer Input %long
%to_private = OpTypePointer Function %long
%to_global = OpTypePointer CrossWorkgroup %long
%void = OpTypeVoid
%kind = OpTypeFunction %void %to_global
%ids = OpVariable %to_triple Input
%env = OpVariable %to_private Function
%spare = OpFunction %void None %kind
%unused = OpFunctionParameter %to_global
%start = OpLabel
OpReturn
OpFunctionEnd
%main = OpFunction %void None %kind
%out = OpFunctionParameter %to_global
%entry = OpLabel
%address = OpPtrAccessChain %to_input %ids %zero %one
%id = OpLoad %long %address Aligned 8
%sum = OpIAdd %long %id %one
%slot = OpInBoundsPtrAccessChain %to_global %out %id
OpStore %slot %sum
OpReturn
OpFunctionEnd
"""


@pytest.fixture
def assemble(tmp_path):
    missing = [name for name in ("spirv-as", "spirv-val", "ocloc") if not shutil.which(name)]
    if missing:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{missing} not installed")

    def write(text):
        path = tmp_path / "module.spv"
        command = ["spirv-as", "--target-env", "spv1.2", "-o", str(path), "-"]
        subprocess.run(command, input=text, text=True, check=True)
        return path

    return write


def test_repair_keeps_only_what_the_entry_point_needs():
    repaired = repair_assembly(AS_COMPILED, "stable")
    assert 'OpEntryPoint Kernel %main "stable"' in repaired
    for gone in ("_ZN", "%env", "%spare", "%unused", "%to_private", "NoSignedWrap", "%address"):
        assert gone not in repaired
    assert "%id_whole = OpLoad %triple %ids\n%id = OpCompositeExtract %long %id_whole 1" in repaired


def test_the_gate_refuses_a_module_until_it_is_repaired(assemble):
    module = assemble(AS_COMPILED)
    (fault,) = faults(module, float64=False)
    assert "not valid SPIR-V" in fault
    module.write_bytes(repair(module.read_bytes(), "stable"))
    assert faults(module, float64=False) == []


def test_repaired_bytes_do_not_depend_on_the_compilers_names(assemble):
    renamed = AS_COMPILED.replace("v17", "v940").replace("v18", "v941")
    first, second = (repair(assemble(text).read_bytes(), "k") for text in (AS_COMPILED, renamed))
    assert first == second


def test_the_gate_refuses_float64_where_it_is_not_meant(assemble):
    module = assemble("OpCapability Float64\n" + repair_assembly(AS_COMPILED, "k"))
    assert faults(module, float64=True) == []
    (fault,) = faults(module, float64=False)
    assert "declares Float64" in fault


def test_the_gate_refuses_a_call_to_a_missing_function(assemble):
    declaration = (
        "%missing = OpFunction %void None %kind\n%arg = OpFunctionParameter %to_global\n"
        "OpFunctionEnd\n"
    )
    text = (
        repair_assembly(AS_COMPILED, "k")
        .replace("%long =", 'OpDecorate %missing LinkageAttributes "missing" Import\n%long =')
        .replace("%main =", declaration + "%main =")
        .replace("OpReturn", "%call = OpFunctionCall %void %missing %out\nOpReturn")
    )
    (fault,) = faults(assemble(text), float64=False)
    assert "uses missing" in fault


def test_the_gate_refuses_what_the_gpu_compiler_does(assemble, monkeypatch):
    iris_xe = Target("tgllp", has_float64=True, is_stable=True)  # In truth it has none.
    monkeypatch.setattr("tools.gpu_gate.TARGETS", [iris_xe])
    (fault,) = faults(SPIRV / "convolve_16_f8_groups.spv", float64=True)
    assert "does not compile for tgllp" in fault


def test_the_gate_refuses_spills(assemble, monkeypatch):
    monkeypatch.setattr("tools.gpu_gate.TARGETS", [Target("pvc", True, is_stable=True)])
    places = range(100)  # Each loaded value stays live until the stores, which may alias.
    body = "".join(
        f"%p{n} = OpInBoundsPtrAccessChain %to_global %out %v{n - 1 if n else '_'}\n"
        f"%v{n} = OpLoad %long %p{n}\n"
        for n in places
    ).replace("%v_", "%id")
    body += "".join(f"OpStore %p{n} %v{places[-1 - n]}\n" for n in places)
    text = repair_assembly(AS_COMPILED, "k").replace("OpReturn", body + "OpReturn")
    (fault,) = faults(assemble(text), float64=True)
    assert "spills registers on pvc" in fault


def test_the_gate_refuses_a_loop_over_its_budget(assemble, monkeypatch):
    (budget,) = (each for each in BUDGETS if each.module == "convolve_16_f4_groups")
    monkeypatch.setattr("tools.gpu_gate.TARGETS", [Target("bmg-g21", True)])
    monkeypatch.setattr("tools.gpu_gate.BUDGETS", [budget._replace(limit=1)])
    (fault,) = faults(SPIRV / f"{budget.module}.spv", float64=False)
    assert "per multiply-add on bmg-g21, over its budget of 1" in fault


def test_the_gate_notices_a_dropped_matrix_multiply(assemble, monkeypatch):
    monkeypatch.setattr("tools.gpu_gate.TARGETS", [Target("acm-g10", False, xmx=16)])
    text = disassemble((SPIRV / "convolve_xmx16_f2_groups.spv").read_bytes())
    assert any("has no dpas on acm-g10" in each for each in faults(assemble(text), float64=False))


def test_a_listing_is_cut_into_its_loops():
    (outer,) = parse(
        """
        mov (16|M0) r1.0<1>:d 0:w
    outer:
    (W) sync.bar 0x0 {Compacted} // $3
    inner:
        mad (16|M0) r2.0<1>:f r2.0<1;0>:f r3.0<1;0>:f r4.0<0>:f {F@7}
        mad (16|M0) r5.0<1>:d r5.0<1;0>:d r3.0<1;0>:d r4.0<0>:w
    (~f1.1) goto (16|M0) done done
    (W) jmpi inner // $5
    done:
    (W&f0.0) jmpi outer
        """
    ).inner
    (inner,) = outer.inner
    assert (len(outer.instructions), outer.count(BARRIER)) == (2, 1)
    assert (len(inner.instructions), inner.count(FLOAT_MAD)) == (4, 1)


def test_the_manual_has_every_budget():
    page = PAGE.read_text(encoding="utf-8")
    for module, per, _, limit, _ in BUDGETS:
        row = f"| `{module.removesuffix('_groups')}` | {per} | {limit:g} |"
        assert row in page, "run `python -m tools.gpu_gate --write`"
