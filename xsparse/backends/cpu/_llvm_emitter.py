"""The emitter of LLVM: writes a generated kernel as text, in the form that `run_chunks` calls."""

from __future__ import annotations

import struct
from collections.abc import Sequence

from array_api.extend import DType

from ...codegen import Emitter, Kernel, Pointer, Value, Variable, lower

ENTRY_POINT = "xsparse_generated"

# For each operator, its instruction by the kind of its operands.
_OPERATORS = {
    "add": {"iu": "add", "f": "fadd"},
    "sub": {"iu": "sub", "f": "fsub"},
    "mul": {"iu": "mul", "f": "fmul"},
    "div": {"i": "sdiv", "u": "udiv", "f": "fdiv"},
    "fmod": {"f": "frem"},
    "neg": {"f": "fneg"},
    "and": {"biu": "and"},
    "or": {"biu": "or"},
    "xor": {"biu": "xor"},
    "shl": {"iu": "shl"},
    "shr": {"i": "ashr", "u": "lshr"},
    "lt": {"i": "icmp slt", "u": "icmp ult", "f": "fcmp olt"},
    "le": {"i": "icmp sle", "u": "icmp ule", "f": "fcmp ole"},
    "eq": {"iu": "icmp eq", "f": "fcmp oeq"},
    "ne": {"iu": "icmp ne", "f": "fcmp une"},
}
_INSTRUCTIONS = {
    (name, kind): text
    for name, by_kinds in _OPERATORS.items()
    for kinds, text in by_kinds.items()
    for kind in kinds
}
_CONVERSIONS = {"ii": "sext", "ui": "zext", "if": "sitofp", "uf": "uitofp", "fi": "fptosi"}
_INTRINSICS = {
    **{name: name for name in ("ceil", "copysign", "fabs", "floor", "rint", "sqrt", "trunc")},
    **{f"scalar_{name}": name for name in ("cos", "pow", "sin")},  # The C library's, lane by lane.
    "mul_add": "fmuladd",
}
_WIDEST_VECTORS = '"min-legal-vector-width"="512" "prefer-vector-width"="512"'


def source_of(kernel: Kernel) -> str:
    """Return a kernel's module. Its fields are the addresses, their skips, and the integers."""
    emitter = LlvmEmitter(len(kernel.pointers))
    lower(kernel, emitter)
    return emitter.source()


def _type(dtype: DType, lanes: int = 1) -> str:
    scalar = f"i{8 * dtype.itemsize}" if dtype.kind in "iu" else "i1"
    scalar = {"f": "float", "d": "double"}.get(dtype.char, scalar)
    return scalar if lanes == 1 else f"<{lanes} x {scalar}>"


class LlvmEmitter(Emitter):
    """Numbers every value, and keeps the text that stands for each."""

    group_size = 1
    library = frozenset((*_INTRINSICS, "fmod"))

    def __init__(self, pointers: int) -> None:
        self._texts: list[str] = []
        self._declarations: dict[str, None] = {}
        self._entry: list[str] = []
        self._code: list[str] = []
        self._pointers, self._fields = pointers, 0

    def source(self) -> str:
        """Finish the kernel."""
        head = f"define void @{ENTRY_POINT}(i64* %fields, i64 %chunk, i64 %slot) nounwind #0 {{"
        ending = "ret void", "}", f"attributes #0 = {{ {_WIDEST_VECTORS} }}"
        weights = '!0 = !{!"branch_weights", i32 100, i32 1}'
        return "\n".join((*self._declarations, head, *self._entry, *self._code, *ending, weights))

    def _named(self, text: str) -> int:
        self._texts.append(text)
        return len(self._texts) - 1

    def _emit(self, instruction: str, section: list[str] | None = None) -> int:
        name = f"%v{len(self._texts)}"
        (self._code if section is None else section).append(f"{name} = {instruction}")
        return self._named(name)

    def _step(self, instruction: str) -> str:
        return self._texts[self._emit(instruction)]

    def _typed(self, value: Value) -> str:
        return f"{_type(value.dtype, value.lanes)} {self._texts[value.id]}"

    def _field(self, place: int) -> int:
        return self._emit(
            f"load i64, i64* {self._step(f'getelementptr i64, i64* %fields, i64 {place}')}"
        )

    def pointer_parameter(self, dtype: DType) -> Pointer:
        start, skip = (self._texts[self._field(self._fields + n)] for n in (0, self._pointers))
        self._fields += 1
        address = self._step(f"add i64 {start}, {skip}")
        return Pointer(self._emit(f"inttoptr i64 {address} to {_type(dtype)}*"), dtype, "global")

    def integer_parameter(self) -> int:
        self._fields += 1
        return self._field(self._fields - 1 + self._pointers)

    def group_id(self) -> int:
        return self._named("%chunk")

    def constant(self, dtype: DType, bits: Sequence[int]) -> int:
        texts = {each: str(each) for each in bits}
        if dtype.kind == "f":  # LLVM writes either kind of float as a double's bits.
            for each in texts:
                (number,) = struct.unpack(dtype.char, each.to_bytes(dtype.itemsize, "little"))
                texts[each] = f"0x{struct.pack('>d', number).hex()}"
        if len(bits) == 1:
            return self._named(texts[bits[0]])
        return self._named(f"<{', '.join([f'{_type(dtype)} {texts[each]}' for each in bits])}>")

    def apply(self, name: str, dtype: DType, *operands: Value) -> int:
        first, result = operands[0], _type(dtype, operands[0].lanes)
        if instruction := _INSTRUCTIONS.get((name, first.dtype.kind)):
            others = [self._texts[each.id] for each in operands[1:]]
            return self._emit(f"{instruction} {', '.join([self._typed(first), *others])}")
        if name in ("convert", "bitcast"):
            cast = name if name == "bitcast" else _conversion(first.dtype, dtype)
            # A lane that means nothing may not fit, and must not poison the others.
            return self._emit(
                f"freeze {result} {self._step(f'{cast} {self._typed(first)} to {result}')}"
            )
        if name == "mul_high":
            return self._high_product(*operands)
        if name == "scalar_tan":  # Older versions of LLVM have no tangent.
            sine, cosine = (
                self._texts[self.apply(f"scalar_{n}", dtype, first)] for n in ("sin", "cos")
            )
            return self._emit(f"fdiv {result} {sine}, {cosine}")
        given = list(map(self._typed, operands))
        if name == "select":
            return self._emit(f"select {', '.join(given)}")
        suffix = f"v{first.lanes}" * (first.lanes > 1) + f"f{8 * dtype.itemsize}"
        return self._emit(self._call(result, f"{_INTRINSICS[name]}.{suffix}", given))

    def _high_product(self, x: Value, y: Value) -> int:
        bits, own = 8 * x.dtype.itemsize, _type(x.dtype, x.lanes)
        wide = own.replace(f"i{bits}", f"i{2 * bits}")
        shift = str(bits) if x.lanes == 1 else f"<{', '.join([f'i{2 * bits} {bits}'] * x.lanes)}>"
        a, b = (self._step(f"zext {self._typed(each)} to {wide}") for each in (x, y))
        high = self._step(f"lshr {wide} {self._step(f'mul {wide} {a}, {b}')}, {shift}")
        return self._emit(f"trunc {wide} {high} to {own}")

    def compose(self, scalars: Sequence[Value]) -> int:
        first, count = scalars[0], len(scalars)
        kind, result = _type(first.dtype, count), "undef"
        is_repeated = all(each is first for each in scalars)
        for lane, each in enumerate(scalars[:1] if is_repeated else scalars):
            result = self._step(f"insertelement {kind} {result}, {self._typed(each)}, i32 {lane}")
        if not is_repeated:
            return self._named(result)
        return self._emit(
            f"shufflevector {kind} {result}, {kind} undef, <{count} x i32> zeroinitializer"
        )

    def shuffle(self, first: Value, second: Value, lanes: Sequence[int]) -> int:
        if len(lanes) == 1:
            return self._emit(f"extractelement {self._typed(first)}, i32 {lanes[0]}")
        picks = f"<{len(lanes)} x i32> <{', '.join([f'i32 {each}' for each in lanes])}>"
        return self._emit(f"shufflevector {self._typed(first)}, {self._typed(second)}, {picks}")

    def any_lane(self, mask: Value) -> int:
        bits = self._step(f"bitcast {self._typed(mask)} to i{mask.lanes}")
        return self._emit(f"icmp ne i{mask.lanes} {bits}, 0")

    def allocate(self, dtype: DType, count: int, space: str) -> Pointer:
        return Pointer(
            self._emit(f"alloca {_type(dtype)}, i32 {count}, align 64", self._entry), dtype, space
        )

    def _address(self, pointer: Pointer, offset: Value, lanes: int) -> str:
        item, whole = _type(pointer.dtype), _type(pointer.dtype, lanes)
        at = self._step(
            f"getelementptr {item}, {item}* {self._texts[pointer.id]}, {self._typed(offset)}"
        )
        return f"{whole}* {self._step(f'bitcast {item}* {at} to {whole}*') if lanes > 1 else at}"

    def read(self, pointer: Pointer, offset: Value, lanes: int) -> int:
        address = self._address(pointer, offset, lanes)
        return self._emit(f"load {_type(pointer.dtype, lanes)}, {address}, align 1")

    def write(self, pointer: Pointer, offset: Value, value: Value) -> None:
        address = self._address(pointer, offset, value.lanes)
        self._code.append(f"store {self._typed(value)}, {address}, align 1")

    def read_partly(self, pointer: Pointer, offset: Value, lanes: int, limit: Value) -> int:
        mask = (self.number(range(lanes), "u8") + offset.view("u8")) < limit.view("u8")
        kind, address = _type(pointer.dtype, lanes), self._address(pointer, offset, lanes)
        given = address, "i32 1", self._typed(mask), f"{kind} zeroinitializer"
        return self._emit(self._masked(kind, "load", pointer.dtype, lanes, given))

    def write_partly(self, pointer: Pointer, offset: Value, value: Value, count: Value) -> None:
        mask = self.number(range(value.lanes), "i4") < count.to("i4")
        given = (
            self._typed(value),
            self._address(pointer, offset, value.lanes),
            "i32 1",
            self._typed(mask),
        )
        self._code.append(self._masked("void", "store", pointer.dtype, value.lanes, given))

    def prefetch(self, pointer: Pointer, offset: Value) -> None:
        address = self._step(f"bitcast {self._address(pointer, offset, 1)} to i8*")
        for_reading_data = "i32 0", "i32 3", "i32 1"
        self._code.append(
            self._call("void", "prefetch.p0i8", (f"i8* {address}", *for_reading_data))
        )

    def _masked(
        self, result: str, name: str, dtype: DType, lanes: int, given: Sequence[str]
    ) -> str:
        suffix = f"v{lanes}{dtype.kind.replace('u', 'i')}{8 * dtype.itemsize}"
        return self._call(result, f"masked.{name}.{suffix}.p0{suffix}", given)

    def _call(self, result: str, intrinsic: str, given: Sequence[str]) -> str:
        kinds = [
            each[: each.index(">") + 2].strip() if each[0] == "<" else each.split()[0]
            for each in given
        ]
        self._declarations[f"declare {result} @llvm.{intrinsic}({', '.join(kinds)})"] = None
        return f"call {result} @llvm.{intrinsic}({', '.join(given)})"

    def declare(self, dtype: DType, lanes: int) -> int:
        return self._emit(f"alloca {_type(dtype, lanes)}", self._entry)

    def get(self, variable: Variable) -> int:
        kind = _type(variable.dtype, variable.lanes)
        return self._emit(f"load {kind}, {kind}* {self._texts[variable.id]}")

    def set(self, variable: Variable, value: Value) -> None:
        kind = _type(variable.dtype, variable.lanes)
        self._code.append(f"store {self._typed(value)}, {kind}* {self._texts[variable.id]}")

    def label(self) -> int:
        return self._named("")

    def begin(self, label: int) -> None:
        self._code.append(f"block{label}:")

    def jump(self, label: int) -> None:
        self._code.append(f"br label %block{label}")

    def branch(self, condition: Value, if_true: int, if_false: int, is_likely: bool) -> None:
        targets = f"label %block{if_true}, label %block{if_false}"
        self._code.append(f"br {self._typed(condition)}, {targets}{', !prof !0' * is_likely}")


def _conversion(source: DType, target: DType) -> str:
    pair, is_narrowing = (
        source.kind + target.kind.replace("u", "i"),
        target.itemsize < source.itemsize,
    )
    if pair == "ff":
        return "fptrunc" if is_narrowing else "fpext"
    return "trunc" if is_narrowing and "f" not in pair else _CONVERSIONS[pair]
