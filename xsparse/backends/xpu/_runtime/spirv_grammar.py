"""The words of SPIR-V that the emitter uses, named as in Khronos's grammar."""

from enum import IntEnum

MAGIC_NUMBER = 0x07230203
VERSION_1_2 = 0x00010200


class Op(IntEnum):
    ExtInstImport = 11
    ExtInst = 12
    MemoryModel = 14
    EntryPoint = 15
    ExecutionMode = 16
    Capability = 17
    TypeVoid = 19
    TypeBool = 20
    TypeInt = 21
    TypeFloat = 22
    TypeVector = 23
    TypeArray = 28
    TypePointer = 32
    TypeFunction = 33
    ConstantTrue = 41
    ConstantFalse = 42
    Constant = 43
    ConstantComposite = 44
    Function = 54
    FunctionParameter = 55
    FunctionEnd = 56
    FunctionCall = 57
    Variable = 59
    Load = 61
    Store = 62
    PtrAccessChain = 67
    Decorate = 71
    VectorShuffle = 79
    CompositeConstruct = 80
    CompositeExtract = 81
    ConvertFToS = 110
    ConvertSToF = 111
    ConvertUToF = 112
    UConvert = 113
    SConvert = 114
    FConvert = 115
    Bitcast = 124
    FNegate = 127
    IAdd = 128
    FAdd = 129
    ISub = 130
    FSub = 131
    IMul = 132
    FMul = 133
    UDiv = 134
    SDiv = 135
    FDiv = 136
    Any = 154
    LogicalNotEqual = 165
    LogicalOr = 166
    LogicalAnd = 167
    Select = 169
    IEqual = 170
    INotEqual = 171
    ULessThan = 176
    SLessThan = 177
    ULessThanEqual = 178
    SLessThanEqual = 179
    FOrdEqual = 180
    FUnordNotEqual = 183
    FOrdLessThan = 184
    FOrdLessThanEqual = 188
    ShiftRightLogical = 194
    ShiftRightArithmetic = 195
    ShiftLeftLogical = 196
    BitwiseOr = 197
    BitwiseXor = 198
    BitwiseAnd = 199
    ControlBarrier = 224
    Label = 248
    Branch = 249
    BranchConditional = 250
    Return = 253
    ReturnValue = 254


class Capability(IntEnum):
    Addresses = 4
    Kernel = 6
    Vector16 = 7
    Float64 = 10
    Int64 = 11
    Int16 = 22
    Int8 = 39


class AddressingModel(IntEnum):
    Physical64 = 2


class MemoryModel(IntEnum):
    OpenCL = 2


class ExecutionModel(IntEnum):
    Kernel = 6


class ExecutionMode(IntEnum):
    LocalSize = 17
    ContractionOff = 31


class FunctionControl(IntEnum):
    DontInline = 2


class StorageClass(IntEnum):
    Input = 1
    Workgroup = 4
    CrossWorkgroup = 5
    Function = 7


class Decoration(IntEnum):
    BuiltIn = 11
    Constant = 22


class BuiltIn(IntEnum):
    WorkgroupId = 26
    LocalInvocationId = 27


class Scope(IntEnum):
    Workgroup = 2


class MemorySemantics(IntEnum):
    SequentiallyConsistent = 0x0010
    WorkgroupMemory = 0x0100
    CrossWorkgroupMemory = 0x0200


class MemoryAccess(IntEnum):
    Aligned = 0x0002


class OpenCLStd(IntEnum):
    """The extended instruction set ``OpenCL.std``."""

    acos = 0
    acosh = 1
    asin = 3
    asinh = 4
    atan = 6
    atan2 = 7
    atanh = 8
    ceil = 12
    copysign = 13
    cos = 14
    cosh = 15
    exp = 19
    expm1 = 22
    fabs = 23
    floor = 25
    fma = 26
    fmod = 29
    hypot = 32
    log = 37
    log2 = 38
    log10 = 39
    log1p = 40
    pow = 48
    rint = 53
    sin = 57
    sinh = 59
    sqrt = 61
    tan = 62
    tanh = 63
    trunc = 66
    prefetch = 185
    u_mul_hi = 203
