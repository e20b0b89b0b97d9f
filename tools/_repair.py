"""Turning numba-dpex's SPIR-V into a module that GPUs accept and whose bytes are reproducible."""

from __future__ import annotations

import re
import subprocess
from typing import TypeAlias

Instruction: TypeAlias = list[str]  # Words of assembly: ["%7", "=", "OpLoad", "%2", "%5"].

_WORD = re.compile(r'"(?:[^"\\]|\\.)*"|\S+')
_DEBUG = {"OpName", "OpMemberName", "OpSource", "OpString", "OpLine", "OpModuleProcessed"}
_HINTS = {"NoSignedWrap", "NoUnsignedWrap", "Export", '"SPV_KHR_no_integer_wrap_decoration"'}
_ACCESS_CHAINS = {"OpPtrAccessChain", "OpInBoundsPtrAccessChain"}


def repair(module: bytes, entry_point: str, sub_group_width: int = 16) -> bytes:
    """Repair a binary module. The assembler numbers ids in order of appearance."""
    text = repair_assembly(disassemble(module), entry_point)
    return assemble(_fix_sub_groups(text, sub_group_width))


def assemble(text: str) -> bytes:
    """Return the module that some assembly describes."""
    return _run(["spirv-as", "--target-env", "spv1.2", "-o", "-", "-"], text.encode())


def disassemble(module: bytes) -> str:
    """Return a module's assembly."""
    return _run(["spirv-dis", "--raw-id", "--no-header", "-"], module).decode()


def repair_assembly(text: str, entry_point: str) -> str:
    """Name the entry point, drop what is unused or needs SPIR-V 1.4, and mend built-in loads."""
    code = [_WORD.findall(line) for line in text.splitlines() if line.strip()]
    code = [line for line in code if line[0] not in _DEBUG and not _HINTS.intersection(line)]
    for line in code:
        if line[0] == "OpEntryPoint":
            line[3] = f'"{entry_point}"'
    code = _splat_conditions(_drop_unused(_load_whole_built_ins(code)))
    return "".join(" ".join(line) + "\n" for line in code)


def _fix_sub_groups(text: str, width: int) -> str:
    """Require a width of the sub-groups, if they are used. The compiler would choose its own."""
    if not re.search(r"= Op(Group|Subgroup)", text):
        return text
    mode = rf"\g<0>\nOpExecutionMode \1 SubgroupSize {width}"
    return "OpCapability SubgroupDispatch\n" + re.sub(r"OpEntryPoint Kernel (\S+).*", mode, text)


def _opcode(line: Instruction) -> str:
    return line[2] if line[1:2] == ["="] else line[0]


def _load_whole_built_ins(code: list[Instruction]) -> list[Instruction]:
    """Intel's GPU compiler crashes on a pointer into a built-in vector such as the local id."""
    defined = {line[0]: line for line in code if line[1:2] == ["="]}
    built_ins = {line[1] for line in code if line[0] == "OpDecorate" and line[2] == "BuiltIn"}
    chains = {
        name: line
        for name, line in defined.items()
        if line[2] in _ACCESS_CHAINS and line[4] in built_ins
    }
    repaired = []
    for line in code:
        if _opcode(line) == "OpLoad" and line[4] in chains:
            variable, component = chains[line[4]][4], defined[chains[line[4]][-1]]
            vector = defined[defined[variable][3]][4]
            position = "0" if component[2] == "OpConstantNull" else component[4]
            whole = f"{line[0]}_whole"
            repaired.append([whole, "=", "OpLoad", vector, variable])
            repaired.append([line[0], "=", "OpCompositeExtract", line[3], whole, position])
        elif line[0] not in chains:
            repaired.append(line)
    return repaired


def _splat_conditions(code: list[Instruction]) -> list[Instruction]:
    """Before SPIR-V 1.4, a choice between vectors needs a vector of conditions."""
    defined = {line[0]: line for line in code if line[1:2] == ["="]}
    vectors = {(line[3], line[4]): name for name, line in defined.items() if "OpTypeVector" in line}
    repaired: list[Instruction] = []
    for line in code:
        if _opcode(line) == "OpSelect" and defined[line[3]][2] == "OpTypeVector":
            boolean, count = defined[line[4]][3], defined[line[3]][4]
            if defined[boolean][2] == "OpTypeBool":
                if (kind := vectors.get((boolean, count))) is None:
                    kind = vectors[boolean, count] = f"%conditions_{count}"
                    declaration = [kind, "=", "OpTypeVector", boolean, count]
                    repaired.insert(repaired.index(defined[boolean]) + 1, declaration)
                each = f"{line[0]}_conditions"
                repaired.append([each, "=", "OpCompositeConstruct", kind, *[line[4]] * int(count)])
                line = [*line[:4], each, *line[5:]]
        repaired.append(line)
    return repaired


def _drop_unused(code: list[Instruction]) -> list[Instruction]:
    """Keep what the entry point reaches. That leaves out the invalid `NumbaEnv` variables."""
    owners: list[str | None] = []  # What each line stands or falls with.
    function = None
    for line in code:
        if _opcode(line) == "OpFunction":
            function = line[0]
        own = line[0] if line[1:2] == ["="] else line[1] if line[0] == "OpDecorate" else None
        owners.append(function or own)
        if line[0] == "OpFunctionEnd":
            function = None

    uses: dict[str | None, set[str]] = {}
    for owner, line in zip(owners, code, strict=True):
        uses.setdefault(owner, set()).update(word for word in line if word.startswith("%"))
    live: set[str | None] = {None}
    pending: list[str | None] = [None]
    while pending:
        found = uses.get(pending.pop(), set()) - live
        live.update(found)
        pending.extend(found)
    return [line for owner, line in zip(owners, code, strict=True) if owner in live]


def _run(command: list[str], source: bytes) -> bytes:
    done = subprocess.run(command, input=source, capture_output=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed: {done.stderr.decode()}")
    return done.stdout
