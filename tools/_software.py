"""Software for what the CPU device or Oclgrind lacks: the XMX built-in, sub-groups and halves."""

from __future__ import annotations

import itertools
import re

from ._repair import assemble, disassemble

XMX = r"_Z\d+intel_sub_group_b?f16_b?f16_matrix_mad_k16"  # A pattern for its names.


def with_software_xmx(module: bytes) -> bytes:
    """Define the matrix built-in as `cl_intel_subgroup_matrix_multiply_accumulate` specifies it.

    Lane ``n`` has column ``n`` of ``b`` and of the sums. The lanes share each row of ``a`` equally,
    in order. Where a word holds two halves, the earlier is in its low bits.
    """
    text = disassemble(module)
    if not (imported := re.search(rf'OpDecorate (\S+) LinkageAttributes "{XMX}.*', text)):
        return module
    per_lane = 2 if "SubgroupSize 8" in text else 1
    parameter = r"\s+(\S+) = OpFunctionParameter \S+"
    declared = re.search(rf"{imported[1]} = OpFunction (\S+) .*{parameter * 3}", text)
    assert declared
    result, a, b, sums = declared.groups()
    declarations: list[str] = []
    body, numbers = ["%software = OpLabel"], itertools.count()

    def type_of(definition: str) -> str:
        if found := re.search(rf"(\S+) = {definition}$", text, re.MULTILINE):
            return found[1]
        declarations.append(f"%t{len(declarations)} = {definition}")
        return f"%t{len(declarations) - 1}"

    word, short = type_of("OpTypeInt 32 0"), type_of("OpTypeInt 16 0")
    single, half = type_of("OpTypeFloat 32"), type_of("OpTypeFloat 16")
    declarations += [f"%c{n} = OpConstant {word} {n}" for n in range(17)]

    def emit(instruction: str) -> str:
        body.append(f"{(name := f'%s{next(numbers)}')} = {instruction}")
        return name

    def widen(packed: str, position: int) -> str:
        shifted = emit(f"OpShiftRightLogical {word} {packed} %c{16 * position}")
        if "bf16" in imported[0]:
            return emit(f"OpBitcast {single} {emit(f'OpShiftLeftLogical {word} {shifted} %c16')}")
        bits = emit(f"OpUConvert {short} {shifted}")
        return emit(f"OpFConvert {single} {emit(f'OpBitcast {half} {bits}')}")

    column = [widen(emit(f"OpCompositeExtract {word} {b} {k // 2}"), k % 2) for k in range(16)]
    value = sums
    for row in range(8):
        own = emit(f"OpCompositeExtract {word if per_lane == 2 else short} {a} {row}")
        own = own if per_lane == 2 else emit(f"OpUConvert {word} {own}")
        total = emit(f"OpCompositeExtract {single} {sums} {row}")
        for k in range(16):
            shared = emit(f"OpGroupBroadcast {word} %c3 {own} %c{k // per_lane}")
            product = emit(f"OpFMul {single} {widen(shared, k % per_lane)} {column[k]}")
            total = emit(f"OpFAdd {single} {total} {product}")
        value = emit(f"OpCompositeInsert {result} {total} {value} {row}")
    defined = "\n".join([*declarations, declared[0], *body, f"OpReturnValue {value}"])
    return assemble(
        "OpCapability Float16\n" + text.replace(imported[0], "").replace(declared[0], defined)
    )


# Oclgrind runs each work-item up to a barrier, and has only the work-group's. So lanes take turns
# in ticks of two barriers that fence nothing, and so hide no race: they write before the first and
# read before the second. A lane at a real barrier, or at the end, ticks until all have arrived.
_TICKS = """
@{kernel}.shared = internal addrspace(3) global [257 x i32] undef, align 4

define spir_func void @pause() noinline {{
  call spir_func void @_Z7barrierj(i32 0)
  ret void
}}

define spir_func i32 addrspace(3)* @cell(i32 %place) alwaysinline {{
  %cell = getelementptr [257 x i32], [257 x i32] addrspace(3)* @{kernel}.shared, i32 0, i32 %place
  ret i32 addrspace(3)* %cell
}}

define spir_func void @put(i32 %place, i32 %value) alwaysinline {{
  %cell = call spir_func i32 addrspace(3)* @cell(i32 %place)
  call spir_func i32 @_Z11atomic_xchgPU3AS3Vjj(i32 addrspace(3)* %cell, i32 %value)
  ret void
}}

define spir_func i32 @add(i32 %place, i32 %value) alwaysinline {{
  %cell = call spir_func i32 addrspace(3)* @cell(i32 %place)
  %old = call spir_func i32 @_Z10atomic_addPU3AS3Vjj(i32 addrspace(3)* %cell, i32 %value)
  ret i32 %old
}}

define spir_func i32 @own() alwaysinline {{
  %wide = call spir_func i64 @_Z12get_local_idj(i32 0)
  %own = trunc i64 %wide to i32
  ret i32 %own
}}

define spir_func void @begin() alwaysinline {{
  call spir_func void @put(i32 256, i32 0)
  call spir_func void @pause()
  ret void
}}

define spir_func void @gather() alwaysinline {{
  call spir_func i32 @add(i32 256, i32 1)
  br label %tick
tick:
  call spir_func void @pause()
  %arrived = call spir_func i32 @add(i32 256, i32 0)
  call spir_func void @pause()
  %missing = urem i32 %arrived, {lanes}
  %all = icmp eq i32 %missing, 0
  br i1 %all, label %done, label %tick
done:
  ret void
}}

; It claims to be pure, so that a value whose lanes are read one by one is exchanged only once.
define spir_func <16 x i32> @exchange(i32 %value) noinline readnone nounwind willreturn {{
  %own = call spir_func i32 @own()
  call spir_func void @put(i32 %own, i32 %value)
  call spir_func void @pause()
  %first = and i32 %own, -{width}
  %all0 = insertelement <16 x i32> zeroinitializer, i32 0, i32 0
{reads}
  call spir_func void @pause()
  ret <16 x i32> %all{width}
}}
"""
_READ = """
  %place{lane} = add i32 %first, {lane}
  %its{lane} = call spir_func i32 @add(i32 %place{lane}, i32 0)
  %all{after} = insertelement <16 x i32> %all{lane}, i32 %its{lane}, i32 {lane}"""
_NEEDED = {
    "_Z7barrierj": "void @{}(i32)",
    "_Z12get_local_idj": "i64 @{}(i32)",
    "_Z11atomic_xchgPU3AS3Vjj": "i32 @{}(i32 addrspace(3)*, i32)",
    "_Z10atomic_addPU3AS3Vjj": "i32 @{}(i32 addrspace(3)*, i32)",
}
_SUB_GROUP_CALL = re.compile(r"^declare spir_func (\w+) @(\w*sub_group\w*)\(.*$", re.MULTILINE)
BARRIER_CALL = re.compile(r"^ *call spir_func void @_Z7barrierj\(.*$", re.MULTILINE)


def with_software_sub_groups(code: str, kernel: str, lanes: int, width: int) -> str:
    """Pass the values of sub-group calls, in inlined LLVM assembly, through local memory."""
    if not _SUB_GROUP_CALL.search(code):
        return code
    gather = "  call spir_func void @gather()\n"
    code = BARRIER_CALL.sub(lambda call: gather + call[0], code)
    code = code.replace("  ret void", gather + "  ret void")
    opening = r"define spir_kernel .*\{\n(?:\S+:.*\n)?"
    code = re.sub(opening, r"\g<0>  call spir_func void @begin()\n", code)
    code = _SUB_GROUP_CALL.sub(lambda call: _define(call[1], call[2], width), code)
    for name, declaration in _NEEDED.items():
        if f"@{name}(" not in code:
            code += f"declare spir_func {declaration.format(name)}\n"
    reads = "".join(_READ.format(lane=lane, after=lane + 1) for lane in range(width))
    return code + _TICKS.format(kernel=kernel, lanes=lanes, width=width, reads=reads)


def _define(kind: str, name: str, width: int) -> str:
    """Each call takes one lane's value, or sums those of the earlier lanes or of all."""
    words, names_lane = 2 if kind in ("i64", "double") else 1, "_add" not in name
    bits = f"i{32 * words}"
    lines = [f"%bits = bitcast {kind} %value to {bits}"]
    for word in range(words):
        lines += [
            f"%shifted{word} = lshr {bits} %bits, {32 * word}",
            f"%word{word} = {'trunc' if words == 2 else 'bitcast'} {bits} %shifted{word} to i32",
            f"%all{word} = call spir_func <16 x i32> @exchange(i32 %word{word})",
            f"%wide{word} = zext <16 x i32> %all{word} to <16 x i64>",
        ]
    values = "<16 x i32> %all0"
    if words == 2:
        lines.append(f"%high = shl <16 x i64> %wide1, <{', '.join(['i64 32'] * 16)}>")
        lines.append("%both = or <16 x i64> %high, %wide0")
        values = "<16 x i64> %both"
    if names_lane:
        lines.append(f"%sum{width} = extractelement {values}, i32 %lane")
    else:
        lines += ["%id = call spir_func i32 @own()", f"%own = urem i32 %id, {width}"]
        for lane in range(width):
            lines += [
                f"%its{lane} = extractelement {values}, i32 {lane}",
                f"%counts{lane} = icmp ult i32 {lane}, {'%own' if 'scan' in name else width}",
                f"%term{lane} = select i1 %counts{lane}, {bits} %its{lane}, {bits} 0",
                f"%sum{lane + 1} = add {bits} %term{lane}, {f'%sum{lane}' if lane else 0}",
            ]
    lines += [f"%result = bitcast {bits} %sum{width} to {kind}", f"ret {kind} %result"]
    parameters = f"{kind} %value" + ", i32 %lane" * names_lane
    body = "\n".join(lines)
    return f"define internal spir_func {kind} @{name}({parameters}) alwaysinline {{\n{body}\n}}"


_WIDEN = """
define spir_func float @widen(i16 %bits) {
  %wide = zext i16 %bits to i32
  %low = and i32 %wide, 32767
  %moved = shl i32 %low, 13
  %small = bitcast i32 %moved to float
  %scaled = fmul float %small, 0x46F0000000000000 ; 2**112, the difference of the biases
  %finite = bitcast float %scaled to i32
  %other = or i32 %moved, 2139095040
  %is_finite = icmp ult i32 %low, 31744
  %size = select i1 %is_finite, i32 %finite, i32 %other
  %top = and i32 %wide, 32768
  %sign = shl i32 %top, 16
  %all = or i32 %sign, %size
  %value = bitcast i32 %all to float
  ret float %value
}
"""
_LOWEST_BIT = """define spir_func i32 @lowest_bit(i32 %bits) {
  %less = add i32 %bits, -1
  %clear = xor i32 %bits, -1
  %below = and i32 %less, %clear
  %count = call spir_func i32 @_Z8popcountj(i32 %below)
  ret i32 %count
}
declare spir_func i32 @_Z8popcountj(i32)
"""


def with_software_scalars(code: str) -> str:
    """In LLVM assembly, replace ``ctz``, and keep float16 as integers until it is widened."""
    code, count = re.subn(
        r"fpext half (\S+) to float", r"call spir_func float @widen(i16 \1)", code
    )
    code = re.sub(r"\bhalf\b", "i16", code).replace("0xH0000", "0") + _WIDEN * bool(count)
    code = re.sub(r"declare spir_func i32 @_Z3ctzi\(.*", _LOWEST_BIT, code)
    return code.replace("@_Z3ctzi", "@lowest_bit")
