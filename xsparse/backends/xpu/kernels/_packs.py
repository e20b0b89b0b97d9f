"""Packs: the items that a work-item handles at once, with exactly their dtype's arithmetic.

A pack is a vector of up to 64 bytes on the "chunks" plan, and one item on "groups", so the same
source serves both. Its operators wrap and never widen, unlike Numba's. A number beside a pack takes
its dtype, a comparison gives a pack of booleans, and `/` on integers truncates.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Protocol, TypeAlias, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import lower_builtin, models, type_callable

from ._pointers import MODELS, Pointer, builtin

_F = TypeVar("_F", bound=Callable[..., object])
_Values: TypeAlias = Sequence[ir.Value]
_Emitter: TypeAlias = Callable[[BaseContext, ir.IRBuilder, Signature, _Values], ir.Value]
_Typed: TypeAlias = tuple[Signature, _Emitter]


class Pack(Protocol):
    """A pack, as a kernel sees it."""

    def __add__(self, other: Pack | int) -> Pack: ...
    def __sub__(self, other: Pack | int) -> Pack: ...
    def __mul__(self, other: Pack | int) -> Pack: ...
    def __truediv__(self, other: Pack | int) -> Pack: ...
    def __and__(self, other: Pack | int) -> Pack: ...
    def __or__(self, other: Pack | int) -> Pack: ...
    def __xor__(self, other: Pack | int) -> Pack: ...
    def __lshift__(self, other: Pack | int) -> Pack: ...
    def __rshift__(self, other: Pack | int) -> Pack: ...
    def __eq__(self, other: Pack | int) -> Pack: ...  # type: ignore[override]
    def __ne__(self, other: Pack | int) -> Pack: ...  # type: ignore[override]
    def __lt__(self, other: Pack | int) -> Pack: ...
    def __le__(self, other: Pack | int) -> Pack: ...
    def __gt__(self, other: Pack | int) -> Pack: ...
    def __ge__(self, other: Pack | int) -> Pack: ...
    def __neg__(self) -> Pack: ...
    def __invert__(self) -> Pack: ...


class _Pack(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: types.Type, count: int) -> None:
        self.dtype, self.count = dtype, count
        self.is_float = isinstance(dtype, types.Float)
        self.is_signed = getattr(dtype, "signed", False)
        self.bits = getattr(dtype, "bitwidth", 1)
        item = MODELS.lookup(dtype).get_value_type()
        self.llvm = ir.VectorType(item, count) if count > 1 else item
        super().__init__(f"pack_{dtype}_{count}")

    def of(self, dtype: types.Type) -> _Pack:
        return _Pack(dtype, self.count)

    def integers(self, signed: bool) -> _Pack:
        return self.of(types.Integer.from_bitwidth(self.bits, signed))

    def constant(self, items: Sequence[float]) -> ir.Constant:
        return self.llvm(list(items) if self.count > 1 else items[0])


class _PackModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: object, pack: _Pack) -> None:
        super().__init__(manager, pack, pack.llvm)


MODELS.register(_Pack, _PackModel)


def _emitting(emit: Callable[..., ir.Value]) -> _Emitter:
    """Adapt ``emit(builder, *arguments)``. One that returns nothing is a statement."""

    def adapted(context: BaseContext, builder: ir.IRBuilder, _: Signature, args: _Values) -> object:
        result = emit(builder, *args)
        return context.get_dummy_value() if result is None else result

    return adapted


def _giving_pack(definition: Callable[..., _Typed]) -> Callable[..., Pack]:
    return builtin(definition)


def _converted(builder: ir.IRBuilder, value: ir.Value, source: _Pack, target: _Pack) -> ir.Value:
    if source.is_float and target.is_float:
        convert = builder.fpext if source.bits < target.bits else builder.fptrunc
    elif source.is_float:
        convert = builder.fptosi if target.is_signed else builder.fptoui
    elif target.is_float:
        convert = builder.sitofp if source.is_signed else builder.uitofp
    elif source.bits < target.bits:
        convert = builder.sext if source.is_signed else builder.zext
    else:
        convert = builder.trunc
    return convert(value, target.llvm)


def _as_pack(builder: ir.IRBuilder, value: ir.Value, given: types.Type, pack: _Pack) -> ir.Value:
    """Convert a pack to another dtype, or repeat a number in one."""
    if isinstance(given, _Pack):
        return _converted(builder, value, given, pack)
    item = _converted(builder, value, _Pack(types.unliteral(given), 1), _Pack(pack.dtype, 1))
    if pack.count == 1:
        return item
    blank, place = pack.llvm(ir.Undefined), ir.IntType(32)
    first = builder.insert_element(blank, item, place(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(place, pack.count)(None))


def _define(function: Callable[..., object], instructions: str, comparison: str = "") -> None:
    """Give packs an operator: the builder's method for floats, signed and unsigned integers."""

    def typer(left: types.Type, right: types.Type) -> _Pack | None:
        if not isinstance(left, _Pack):
            return None
        return left.of(types.boolean) if comparison else left

    def emit(_: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values) -> object:
        pack, other = signature.args
        name = instructions.split()[0 if pack.is_float else 1 if pack.is_signed else 2]
        operands = args[0], _as_pack(builder, args[1], other, pack)
        return getattr(builder, name)(*([comparison] if comparison else []), *operands)

    type_callable(function)(lambda _: typer)
    lower_builtin(function, _Pack, types.Any)(emit)


_define(operator.add, "fadd add add")
_define(operator.sub, "fsub sub sub")
_define(operator.mul, "fmul mul mul")
_define(operator.truediv, "fdiv sdiv udiv")
_define(operator.and_, "- and_ and_")
_define(operator.or_, "- or_ or_")
_define(operator.xor, "- xor xor")
_define(operator.lshift, "- shl shl")
_define(operator.rshift, "- ashr lshr")
_define(operator.ne, "fcmp_unordered icmp_signed icmp_unsigned", "!=")
for _name, _symbol in {"eq": "==", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _define(getattr(operator, _name), "fcmp_ordered icmp_signed icmp_unsigned", _symbol)


def _negate(_: BaseContext, builder: ir.IRBuilder, signature: Signature, args: _Values) -> object:
    pack = signature.args[0]
    return builder.fneg(args[0]) if pack.is_float else builder.sub(pack.llvm(None), args[0])


for _unary in (operator.neg, operator.invert):
    type_callable(_unary)(lambda _: lambda pack: pack if isinstance(pack, _Pack) else None)
lower_builtin(operator.neg, _Pack)(_negate)
lower_builtin(operator.invert, _Pack)(_emitting(ir.IRBuilder.not_))


@_giving_pack
def zero_pack(_: object, scratch: Pointer, like: types.Type) -> _Typed:
    """Make this build's pack of zeros, of the dtype of an array or of a NumPy scalar type."""
    # SPIR-V has no vector of more than 16 items.
    pack = _Pack(like.dtype, min(16, 512 // like.dtype.bitwidth) if scratch.solo else 1)
    return pack(scratch, like), _emitting(lambda *_: pack.llvm(None))


@_giving_pack
def single(_: object, like: _Pack) -> _Typed:
    """Make a pack of one zero."""
    pack = _Pack(like.dtype, 1)
    return pack(like), _emitting(lambda *_: pack.llvm(None))


@builtin
def length(_: object, pack: _Pack) -> _Typed:
    """Give the items in a pack, as a constant."""
    return types.int64(pack), _emitting(lambda *_: ir.IntType(64)(pack.count))


@_giving_pack
def places(_: object, like: _Pack) -> _Typed:
    """Number the items of a pack from zero, in int64."""
    pack = like.of(types.int64)
    return pack(like), _emitting(lambda *_: pack.constant(range(pack.count)))


@_giving_pack
def spread(_: object, like: _Pack, number: types.Number) -> _Typed:
    """Make a pack of copies of a number, converted to its dtype."""
    emit = _emitting(lambda builder, _, value: _as_pack(builder, value, number, like))
    return like(like, number), emit


@_giving_pack
def cast(_: object, pack: _Pack, like: types.Type) -> _Typed:
    """Convert to the dtype of a pack, an array or a NumPy scalar type."""
    result = pack.of(like.dtype)
    emit = _emitting(lambda builder, value, _: _converted(builder, value, pack, result))
    return result(pack, like), emit


@_giving_pack
def signed(_: object, pack: _Pack) -> _Typed:
    """See the items' bits as signed integers."""
    result = pack.integers(True)
    return result(pack), _emitting(lambda builder, value: builder.bitcast(value, result.llvm))


@_giving_pack
def select(_: object, mask: _Pack, chosen: _Pack, other: types.Type) -> _Typed:
    """Take `chosen` where `mask` is true, and elsewhere `other`, which may be a number."""

    def emit(builder: ir.IRBuilder, test: ir.Value, first: ir.Value, second: ir.Value) -> ir.Value:
        return builder.select(test, first, _as_pack(builder, second, other, chosen))

    return chosen(mask, chosen, other), _emitting(emit)


@builtin
def item_at(_: object, pack: _Pack, place: types.Integer) -> _Typed:
    """Take one item of a pack."""

    def emit(builder: ir.IRBuilder, value: ir.Value, index: ir.Value) -> ir.Value:
        return builder.extract_element(value, index) if pack.count > 1 else value

    return pack.dtype(pack, types.int64), _emitting(emit)


def _address(builder: ir.IRBuilder, array: ir.Value, place: ir.Value, pack: _Pack) -> ir.Value:
    item = builder.gep(array, [place], inbounds=True)
    return builder.bitcast(item, pack.llvm.as_pointer(array.type.addrspace))


@_giving_pack
def load(_: object, like: _Pack, array: Pointer, place: types.Integer) -> _Typed:
    """Read as many items as `like` has, from any item of `array`."""
    pack = like.of(array.dtype)

    def emit(builder: ir.IRBuilder, _: ir.Value, start: ir.Value, index: ir.Value) -> ir.Value:
        return builder.load(_address(builder, start, index, pack), align=pack.bits // 8)

    return pack(like, array, types.int64), _emitting(emit)


def _opencl(name: str, arity: int) -> Callable[..., Pack]:
    """Declare one of OpenCL's functions of packs."""

    def typed(pack: _Pack) -> _Typed:
        letters = {32: "f", 64: "d"} if pack.is_float else {8: "h", 16: "t", 32: "j", 64: "m"}
        item, stem = letters[pack.bits], f"__spirv_ocl_{name}"
        kinds = f"Dv{pack.count}_{item}" + "S_" * (arity - 1) if pack.count > 1 else item * arity

        def emit(builder: ir.IRBuilder, *values: ir.Value) -> ir.Value:
            kind, symbol = ir.FunctionType(pack.llvm, [pack.llvm] * arity), f"_Z{len(stem)}{stem}"
            function = cgutils.get_or_insert_function(builder.module, kind, symbol + kinds)
            function.calling_convention = "spir_func"
            return builder.call(function, values)

        return pack(*[pack] * arity), _emitting(emit)

    return builtin((lambda _, x: typed(x)) if arity == 1 else lambda _, x, y: typed(x))


ceil, fabs, floor, rint, sqrt, trunc = (
    _opencl(name, 1) for name in ("ceil", "fabs", "floor", "rint", "sqrt", "trunc")
)
copysign, fmod, high_product, hypot = (
    _opencl(name, 2) for name in ("copysign", "fmod", "u_mul_hi", "hypot")
)
