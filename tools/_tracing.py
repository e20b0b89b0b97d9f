"""Modules that note their loads, stores and multiply-adds as they run on the SYCL CPU device."""

from __future__ import annotations

import itertools
import re
from collections import Counter

import numpy as np

from ._repair import assemble, disassemble

_CAPACITY = 1 << 24  # Accesses.
_SAMPLED = 4  # Work-groups of a launch, evenly spaced.
_LANE_BITS, _LINE_BITS = 4, 6  # A sub-group has 16 lanes, and a cache line 64 bytes.
_COUNT, _STRIDE, _MULTIPLY_ADDS, _HEADER = range(4)

# The device's memory is the host's, so the trace is at a constant address.
_FUNCTIONS = """
%note = OpFunction {void} DontInline %takes_two
%site = OpFunctionParameter {long}
%address = OpFunctionParameter {long}
%begin = OpLabel
%ids = OpLoad {triple} %global_id
%lane = OpCompositeExtract {long} %ids 0
%group = OpShiftRightLogical {long} %lane %long_8
%stride_at = OpConvertUToPtr {pointer} %stride_address
%stride = OpLoad {long} %stride_at
%phase = OpUMod {long} %group %stride
%is_sampled = OpIEqual {bool} %phase %long_0
OpBranchConditional %is_sampled %sample %end
%sample = OpLabel
%count_at = OpConvertUToPtr {pointer} %count_address
%number = OpAtomicIAdd {long} %count_at %int_1 %int_0 %long_1
%wrapped = OpUMod {long} %number %capacity
%place = OpShiftLeftLogical {long} %wrapped %long_1
%records = OpConvertUToPtr {pointer} %records_address
%first = OpPtrAccessChain {pointer} %records %place
%second = OpPtrAccessChain {pointer} %first %long_1
%who = OpBitwiseOr {long} %site %lane
OpStore %first %who
OpStore %second %address
OpBranch %end
%end = OpLabel
OpReturn
OpFunctionEnd
%tally = OpFunction {void} None %takes_one
%amount = OpFunctionParameter {long}
%only = OpLabel
%total_at = OpConvertUToPtr {pointer} %total_address
%ignored = OpAtomicIAdd {long} %total_at %int_1 %int_0 %amount
OpReturn
OpFunctionEnd
"""
_MULTIPLY_ADD = re.compile(r"^.* = OpExtInst \S+ \S+ fma .*$", re.MULTILINE)
_ACCESS = re.compile(r"^ *(?:\S+ = OpLoad \S+|OpStore) (\S+).*$", re.MULTILINE)


class Trace:
    """What the lanes of one launch at a time did, in work-groups of 256."""

    def __init__(self) -> None:
        self._words = np.zeros(_HEADER + 2 * _CAPACITY, np.int64)

    def instrumented(self, module: bytes) -> bytes:
        """Return a module that also writes to this trace."""
        text, added, numbers = disassemble(module), [], itertools.count()

        def type_of(definition: str) -> str:
            if found := re.search(rf"(\S+) = {definition}$", text, re.MULTILINE):
                return found[1]
            added.append(f"{(name := f'%new{next(numbers)}')} = {definition}")
            return name

        def call(function: str, *arguments: str | int) -> str:
            names = [
                type_of(f"OpConstant {long} {each}") if isinstance(each, int) else each
                for each in arguments
            ]
            return f"%new{next(numbers)} = OpFunctionCall {void} {function} {' '.join(names)}\n"

        pointers = set(re.findall(r"(\S+) = OpTypePointer CrossWorkgroup", text))
        typed = re.findall(r"(\S+) = Op(?!Variable)\w+ (\S+)", text)
        in_memory = {name for name, kind in typed if kind in pointers}
        long, void, word = map(type_of, ("OpTypeInt 64 0", "OpTypeVoid", "OpTypeInt 32 0"))
        triple, start = type_of(f"OpTypeVector {long} 3"), self._words.ctypes.data
        types = {"pointer": f"OpTypePointer CrossWorkgroup {long}", "bool": "OpTypeBool"}
        names = {name: type_of(definition) for name, definition in types.items()}
        functions = _FUNCTIONS.format(long=long, void=void, triple=triple, **names)
        for name, count in (("%takes_one", 1), ("%takes_two", 2)):
            functions = functions.replace(
                name, type_of(f"OpTypeFunction {void}{f' {long}' * count}")
            )
        places = {"count": _COUNT, "stride": _STRIDE, "total": _MULTIPLY_ADDS, "records": _HEADER}
        constants = {f"{name}_address": start + 8 * place for name, place in places.items()}
        constants |= {"capacity": _CAPACITY, "long_0": 0, "long_1": 1, "long_8": 8}
        added += [f"%{name} = OpConstant {long} {value}" for name, value in constants.items()]
        added += [f"%int_{value} = OpConstant {word} {value}" for value in (0, 1)]
        added.append(f"%global_id = OpVariable {type_of(f'OpTypePointer Input {triple}')} Input")

        def noted(access: re.Match[str]) -> str:
            if access[1] not in in_memory:
                return access[0]
            site = 2 * (number := next(numbers)) + ("OpStore" in access[0])
            address = f"%new{number} = OpConvertPtrToU {long} {access[1]}\n"
            return address + call("%note", site << 32, f"%new{number}") + access[0]

        def tallied(block: str) -> str:
            count = len(_MULTIPLY_ADD.findall(block))
            return _MULTIPLY_ADD.sub(lambda first: call("%tally", count) + first[0], block, count=1)

        body = "OpLabel".join(map(tallied, _ACCESS.sub(noted, text).split("OpLabel")))
        declared = "\n".join(added)
        body = re.sub(r"\S+ = OpFunction ", lambda first: f"{declared}\n{first[0]}", body, count=1)
        decorations = (
            'OpDecorate %global_id LinkageAttributes "__spirv_BuiltInGlobalInvocationId" Import\n'
            "OpDecorate %global_id BuiltIn GlobalInvocationId\nOpDecorate"
        )
        body = body.replace("OpDecorate", decorations, 1)
        return assemble(f"OpCapability Int64Atomics\n{body}{functions}")

    def begin(self, groups: int) -> None:
        """Get ready for a launch of so many work-groups."""
        self._words[:_HEADER] = 0, -(-groups // _SAMPLED) or 1, 0

    def counts(self) -> Counter[str]:
        """Count the launch's multiply-adds, and estimate its sub-groups' accesses and their lines.

        A sub-group's access is the n-th time that each of its lanes comes to one load or store.
        """
        count, stride, multiply_adds = map(int, self._words[:_HEADER])
        if count > _CAPACITY:
            raise OverflowError(f"a launch made {count} accesses, and {_CAPACITY} fit in a trace")
        who, addresses = self._words[_HEADER : _HEADER + 2 * count].reshape(-1, 2).T
        order = np.argsort(who, stable=True)
        who, lines = who[order], addresses[order] >> _LINE_BITS
        turns = np.arange(count) - np.searchsorted(who, who)
        order = np.lexsort((lines, turns, who >> _LANE_BITS))
        who, turns, lines = who[order], turns[order], lines[order]
        opens = (np.diff(who >> _LANE_BITS, prepend=-1) != 0) | (np.diff(turns, prepend=-1) != 0)
        is_new_line = opens | (np.diff(lines, prepend=-1) != 0)
        found = Counter({"multiply-adds": multiply_adds})
        for kind, chosen in (("load", who >> 32 & 1 == 0), ("store", who >> 32 & 1 == 1)):
            found[f"{kind}s"] = stride * int(np.count_nonzero(opens & chosen))
            found[f"{kind} lines"] = stride * int(np.count_nonzero(is_new_line & chosen))
        return found
