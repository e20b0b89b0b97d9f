"""The emitter of SPIR-V: writes a generated kernel as the words of a module, with no compiler."""

from __future__ import annotations

import struct
from array import array
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from array_api.extend import DType

from ....codegen import Emitter, Kernel, Pointer, Value, Variable, greater, lesser, lower, select
from .spirv_grammar import (
    MAGIC_NUMBER,
    VERSION_1_2,
    AddressingModel,
    BuiltIn,
    Capability,
    Decoration,
    ExecutionMode,
    ExecutionModel,
    FunctionControl,
    MemoryAccess,
    MemoryModel,
    MemorySemantics,
    Op,
    OpenCLStd,
    Scope,
    StorageClass,
)

ENTRY_POINT = "generated"

_BOOL, _UINT32, _INT64 = np.dtype(np.bool), np.dtype(np.uint32), np.dtype(np.int64)
_SPACES = {
    "global": StorageClass.CrossWorkgroup,
    "shared": StorageClass.Workgroup,
    "private": StorageClass.Function,
}
# For each operator, its instruction by the kind of its operands.
_OPERATORS = {
    "add": {"iu": Op.IAdd, "f": Op.FAdd},
    "sub": {"iu": Op.ISub, "f": Op.FSub},
    "mul": {"iu": Op.IMul, "f": Op.FMul},
    "div": {"i": Op.SDiv, "u": Op.UDiv, "f": Op.FDiv},
    "neg": {"f": Op.FNegate},
    "and": {"iu": Op.BitwiseAnd, "b": Op.LogicalAnd},
    "or": {"iu": Op.BitwiseOr, "b": Op.LogicalOr},
    "xor": {"iu": Op.BitwiseXor, "b": Op.LogicalNotEqual},
    "shl": {"iu": Op.ShiftLeftLogical},
    "shr": {"i": Op.ShiftRightArithmetic, "u": Op.ShiftRightLogical},
    "lt": {"i": Op.SLessThan, "u": Op.ULessThan, "f": Op.FOrdLessThan},
    "le": {"i": Op.SLessThanEqual, "u": Op.ULessThanEqual, "f": Op.FOrdLessThanEqual},
    "eq": {"iu": Op.IEqual, "f": Op.FOrdEqual},
    "ne": {"iu": Op.INotEqual, "f": Op.FUnordNotEqual},
    "select": {"b": Op.Select},
    "bitcast": {"iuf": Op.Bitcast},
}
_OPCODES = {
    (name, kind): opcode
    for name, by_kinds in _OPERATORS.items()
    for kinds, opcode in by_kinds.items()
    for kind in kinds
}
_CONVERSIONS = {"ii": Op.SConvert, "ui": Op.UConvert, "if": Op.ConvertSToF, "uf": Op.ConvertUToF}
_CONVERSIONS |= {"fi": Op.ConvertFToS, "ff": Op.FConvert}
_LIBRARY = {each.name: each for each in OpenCLStd} | {"mul_high": OpenCLStd.u_mul_hi}
_LIBRARY["mul_add"] = OpenCLStd.fma
_WIDTHS = {1: Capability.Int8, 2: Capability.Int16}
_FENCE = (
    MemorySemantics.SequentiallyConsistent
    | MemorySemantics.WorkgroupMemory
    | MemorySemantics.CrossWorkgroupMemory
)


def module_of(kernel: Kernel, group_size: int) -> bytes:
    """Return a kernel's module. After its own arguments it takes the first work-group's number."""
    emitter = SpirvEmitter(group_size)
    lower(kernel, emitter)
    return emitter.module()


def _instruction(opcode: Op, *operands: int) -> tuple[int, ...]:
    return (len(operands) + 1) << 16 | opcode, *operands


def _text(text: str) -> tuple[int, ...]:
    return tuple(array("I", text.encode() + bytes(4 - len(text) % 4)))


class SpirvEmitter(Emitter):
    """Keeps each section of a module apart to the end, since types are met as code is written."""

    library = frozenset(_LIBRARY)

    def __init__(self, group_size: int) -> None:
        self.group_size = group_size
        self._ids = 0
        self._capabilities = {Capability.Addresses, Capability.Kernel, Capability.Int64}
        self._declared: dict[tuple[int, ...], int] = {}
        self._decorations: list[int] = []
        self._globals: list[int] = []
        self._built_ins: list[int] = []
        self._parameters: list[tuple[int, int]] = []
        self._variables: list[int] = []
        self._code: list[int] = []
        self._functions: list[int] = []
        self._function_ids: dict[int, int] = {}  # By signature.
        self._extension, self._first_group = self.label(), self.label()

    def module(self) -> bytes:
        """Finish the kernel."""
        function, void = self.label(), self._declare(Op.TypeVoid)
        parameters = [*self._parameters, (self._type(_INT64), self._first_group)]
        signature = self._declare(Op.TypeFunction, void, *(kind for kind, _ in parameters))
        name = _text(ENTRY_POINT)
        instructions = [
            *(_instruction(Op.Capability, each) for each in sorted(self._capabilities)),
            _instruction(Op.ExtInstImport, self._extension, *_text("OpenCL.std")),
            _instruction(Op.MemoryModel, AddressingModel.Physical64, MemoryModel.OpenCL),
            _instruction(Op.EntryPoint, ExecutionModel.Kernel, function, *name, *self._built_ins),
            # Or a GPU would fuse multiplications with additions, and round unlike the CPU device.
            _instruction(Op.ExecutionMode, function, ExecutionMode.ContractionOff),
            _instruction(
                Op.ExecutionMode, function, ExecutionMode.LocalSize, self.group_size, 1, 1
            ),
            self._decorations,
            self._globals,
            self._functions,
            self._function((void, function, 0, signature), parameters, _instruction(Op.Return)),
        ]
        words = [MAGIC_NUMBER, VERSION_1_2, 0, self._ids + 1, 0]
        for each in instructions:
            words += each
        return struct.pack(f"<{len(words)}I", *words)

    def label(self) -> int:
        self._ids += 1
        return self._ids

    def _declare(self, opcode: Op, *operands: int, kind: int | None = None) -> int:
        """Declare a type, or a constant of the type `kind`, once."""
        key = opcode, kind or 0, *operands
        if (found := self._declared.get(key)) is None:
            found = self._declared[key] = self.label()
            self._globals += _instruction(opcode, *([kind] if kind else []), found, *operands)
        return found

    def _type(self, dtype: DType, lanes: int = 1) -> int:
        if lanes > 1:
            if lanes > 4:
                self._capabilities.add(Capability.Vector16)
            return self._declare(Op.TypeVector, self._type(dtype), lanes)
        if dtype.kind == "b":
            return self._declare(Op.TypeBool)
        if dtype.kind == "f":
            if dtype.itemsize == 8:
                self._capabilities.add(Capability.Float64)
            return self._declare(Op.TypeFloat, 8 * dtype.itemsize)
        self._capabilities.add(_WIDTHS.get(dtype.itemsize, Capability.Int64))
        return self._declare(Op.TypeInt, 8 * dtype.itemsize, 0)

    def _pointer_type(self, space: str, dtype: DType, lanes: int = 1) -> int:
        return self._declare(Op.TypePointer, _SPACES[space], self._type(dtype, lanes))

    def _emit(self, opcode: Op, kind: int, *operands: int) -> int:
        result = self.label()
        self._code += _instruction(opcode, kind, result, *operands)
        return result

    def _variable(self, space: StorageClass, kind: int) -> int:
        pointer, result = self._declare(Op.TypePointer, space, kind), self.label()
        section = self._variables if space == StorageClass.Function else self._globals
        section += _instruction(Op.Variable, pointer, result, space)
        return result

    def _parameter(self, kind: int) -> int:
        self._parameters.append((kind, result := self.label()))
        return result

    def pointer_parameter(self, dtype: DType) -> Pointer:
        return Pointer(self._parameter(self._pointer_type("global", dtype)), dtype, "global")

    def integer_parameter(self) -> int:
        return self._parameter(self._type(_INT64))

    def _built_in(self, which: BuiltIn) -> int:
        triple = self._type(_INT64, 3)
        self._built_ins.append(variable := self._variable(StorageClass.Input, triple))
        self._decorations += _instruction(Op.Decorate, variable, Decoration.BuiltIn, which)
        self._decorations += _instruction(Op.Decorate, variable, Decoration.Constant)
        whole = self._emit(Op.Load, triple, variable)
        return self._emit(Op.CompositeExtract, self._type(_INT64), whole, 0)

    def group_id(self) -> int:
        own = self._built_in(BuiltIn.WorkgroupId)
        return self._emit(Op.IAdd, self._type(_INT64), own, self._first_group)

    def local_id(self) -> int:
        return self._built_in(BuiltIn.LocalInvocationId)

    def barrier(self) -> None:
        scope, fence = (self.constant(_UINT32, [each]) for each in (Scope.Workgroup, _FENCE))
        self._code += _instruction(Op.ControlBarrier, scope, scope, fence)

    def constant(self, dtype: DType, bits: Sequence[int]) -> int:
        kind = self._type(dtype, len(bits))
        if len(bits) > 1:
            scalars = {each: self.constant(dtype, [each]) for each in set(bits)}
            return self._declare(Op.ConstantComposite, *map(scalars.__getitem__, bits), kind=kind)
        if dtype.kind == "b":
            return self._declare(Op.ConstantTrue if bits[0] else Op.ConstantFalse, kind=kind)
        words = divmod(bits[0], 2**32)[::-1] if dtype.itemsize == 8 else bits
        return self._declare(Op.Constant, *words, kind=kind)

    def all_ones(self, dtype: DType) -> Value:
        """Hide the constant: Intel's CPU compiler gets ``~x`` wrong beside ``max(x, y)``."""
        return ((Value(self, self._first_group, _INT64) >> 63) - 1).to(dtype)

    def apply(self, name: str, dtype: DType, *operands: Value) -> int:
        source, ids = operands[0].dtype.kind, [each.id for each in operands]
        kind = self._type(dtype, operands[0].lanes)
        if name == "convert":
            return self._emit(_CONVERSIONS[source + dtype.kind.replace("u", "i")], kind, *ids)
        if name in _LIBRARY:
            return self._emit(Op.ExtInst, kind, self._extension, _LIBRARY[name], *ids)
        return self._emit(_OPCODES[name, source], kind, *ids)

    def compose(self, scalars: Sequence[Value]) -> int:
        kind = self._type(scalars[0].dtype, len(scalars))
        return self._emit(Op.CompositeConstruct, kind, *[each.id for each in scalars])

    def shuffle(self, first: Value, second: Value, lanes: Sequence[int]) -> int:
        kind = self._type(first.dtype, len(lanes))
        if len(lanes) == 1:
            return self._emit(Op.CompositeExtract, kind, first.id, lanes[0])
        return self._emit(Op.VectorShuffle, kind, first.id, second.id, *lanes)

    def any_lane(self, mask: Value) -> int:
        return self._emit(Op.Any, self._type(_BOOL), mask.id)

    def allocate(self, dtype: DType, count: int, space: str) -> Pointer:
        kind = self._declare(Op.TypeArray, self._type(dtype), self.constant(_UINT32, [count]))
        variable, result = self._variable(_SPACES[space], kind), self.label()
        # At the start of the code, so that every block may use it.
        self._code[:0] = _instruction(
            Op.Bitcast, self._pointer_type(space, dtype), result, variable
        )
        return Pointer(result, dtype, space)

    def _address(self, pointer: Pointer, offset: Value, lanes: int) -> int:
        item = self._pointer_type(pointer.space, pointer.dtype)
        address = self._emit(Op.PtrAccessChain, item, pointer.id, offset.to(_INT64).id)
        if lanes == 1:
            return address
        return self._emit(
            Op.Bitcast, self._pointer_type(pointer.space, pointer.dtype, lanes), address
        )

    def read(self, pointer: Pointer, offset: Value, lanes: int) -> int:
        kind, address = self._type(pointer.dtype, lanes), self._address(pointer, offset, lanes)
        return self._emit(Op.Load, kind, address, MemoryAccess.Aligned, pointer.dtype.itemsize)

    def write(self, pointer: Pointer, offset: Value, value: Value) -> None:
        address, alignment = self._address(pointer, offset, value.lanes), pointer.dtype.itemsize
        self._code += _instruction(Op.Store, address, value.id, MemoryAccess.Aligned, alignment)

    def read_partly(self, pointer: Pointer, offset: Value, lanes: int, limit: Value) -> int:
        def body(array: Pointer, first: Value, end: Value) -> int:
            items, zero = self.allocate(array.dtype, lanes, "private"), first.like(0)
            self.write(items, zero, self.number(0, array.dtype, lanes))
            with self.loop(greater(-first, 0), lesser(end - first, lanes)) as lane:
                self.write(items, lane, self.load(array, first + lane))
            return self.read(items, zero, lanes)

        return self._out_of_line(body, self._type(pointer.dtype, lanes), pointer, offset, limit)

    def write_partly(self, pointer: Pointer, offset: Value, value: Value, count: Value) -> None:
        def body(array: Pointer, first: Value, vector: Value, active: Value) -> int:
            items, zero = self.allocate(array.dtype, vector.lanes, "private"), first.like(0)
            self.write(items, zero, vector)
            done, active = Variable(zero), greater(active, 0)
            for size in (vector.lanes >> halvings for halvings in range(vector.lanes.bit_length())):
                with self.when(active - done.value >= size):
                    self.write(array, first + done.value, self.load(items, done.value, size))
                    done.value = select(active >= vector.lanes, active, done.value + size)
            return first.id

        self._out_of_line(body, self._type(_INT64), pointer, offset, value, count)

    def prefetch(self, pointer: Pointer, offset: Value) -> None:
        given = self._address(pointer, offset, 1), self.constant(_INT64, [1])
        self._emit(
            Op.ExtInst, self._declare(Op.TypeVoid), self._extension, OpenCLStd.prefetch, *given
        )

    def _out_of_line(
        self, body: Callable[..., int], result: int, pointer: Pointer, *given: Value
    ) -> int:
        """Call a function, defined on first use, so that rare work stays out of the hot loop."""
        kinds = [self._pointer_type(pointer.space, pointer.dtype)]
        kinds += [self._type(each.dtype, each.lanes) for each in given]
        signature = self._declare(Op.TypeFunction, result, *kinds)
        if signature not in self._function_ids:
            outer, self._variables, self._code = (self._variables, self._code), [], []
            self._function_ids[signature], array, *ids = (
                self.label() for _ in range(len(kinds) + 1)
            )
            values = (Value(self, id, x.dtype, x.lanes) for id, x in zip(ids, given, strict=True))
            ending = _instruction(Op.ReturnValue, body(pointer._replace(id=array), *values))
            head = result, self._function_ids[signature], FunctionControl.DontInline, signature
            self._functions += self._function(head, zip(kinds, (array, *ids), strict=True), ending)
            self._variables, self._code = outer
        return self._emit(
            Op.FunctionCall,
            result,
            self._function_ids[signature],
            pointer.id,
            *(x.id for x in given),
        )

    def _function(
        self, head: Sequence[int], parameters: Iterable[tuple[int, int]], ending: Sequence[int]
    ) -> list[int]:
        declared = (
            word for each in parameters for word in _instruction(Op.FunctionParameter, *each)
        )
        start = *_instruction(Op.Function, *head), *declared, *_instruction(Op.Label, self.label())
        return [*start, *self._variables, *self._code, *ending, *_instruction(Op.FunctionEnd)]

    def declare(self, dtype: DType, lanes: int) -> int:
        return self._variable(StorageClass.Function, self._type(dtype, lanes))

    def get(self, variable: Variable) -> int:
        return self._emit(Op.Load, self._type(variable.dtype, variable.lanes), variable.id)

    def set(self, variable: Variable, value: Value) -> None:
        self._code += _instruction(Op.Store, variable.id, value.id)

    def begin(self, label: int) -> None:
        self._code += _instruction(Op.Label, label)

    def jump(self, label: int) -> None:
        self._code += _instruction(Op.Branch, label)

    def branch(self, condition: Value, if_true: int, if_false: int, is_likely: bool) -> None:
        weights = (100, 1) if is_likely else ()
        self._code += _instruction(Op.BranchConditional, condition.id, if_true, if_false, *weights)
