"""The numbers by which the host tells a dense kernel what to do. It imports no compiler.

LLVM narrows a switch on a masked number to an odd width of integer, which devices refuse. So a form
is tested bit by bit, and a function is shifted down past its flags.
"""

# How an operand lies: see `_views.py`.
IN_MEMORY, VARIES, HAS_AXES = 1, 2, 4
NUMBER, REPEATED, FLAT, STRIDED = 0, IN_MEMORY, IN_MEMORY | VARIES, IN_MEMORY | VARIES | HAS_AXES
FORM_BITS, RANK_SHIFT = 3, 9

# The flags below a function or a reduction. Without `LEAST`, an extreme is the greatest.
UNSIGNED, LEAST, FLAG_BITS = 1, 2, 2
BOOLEAN = 2  # Of `elementwise`: an operand is true if its byte is anything but zero.

# The functions of `elementwise`: of any dtype, of floats, of integers, and the tests.
ADD, SUBTRACT, MULTIPLY, NEGATIVE, MAXIMUM, MINIMUM, CLIP, WHERE, SIGN, ABS = range(10)
FLOOR_DIVIDE, REMAINDER = range(10, 12)
DIVIDE, SQRT, HALF_POWER, FLOOR, CEIL, TRUNC, ROUND, COPYSIGN = range(12, 20)
AND, OR, XOR, LEFT_SHIFT, RIGHT_SHIFT, DIVIDE_BY_NUMBER = range(20, 26)
EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, ABS_EQUAL, ABS_LESS, SIGNBIT = range(29, 36)
# Of `complex_arithmetic` alone: complex results before the tests, and real ones after them.
FROM_REAL, CONJUGATE, RECIPROCAL = range(26, 29)
REAL, IMAG = range(36, 38)

# The dtypes of `convert`. A range is the integers that `arange` counts.
BOOL, INT8, UINT8, INT16, UINT16, INT32, UINT32, INT64, UINT64, RANGE, FLOAT32, FLOAT64 = range(12)

# The reductions of `reduce`: those that hold values, values and places, and 64-bit totals.
SUM, DOT, SQUARED_DISTANCE, PRODUCT, EXTREME = range(5)
FIND, FIND_AGAIN = range(5, 7)
WIDE_SUM, COUNT, ANY, ALL = range(7, 11)

REDUCTION_BLOCK = 4096  # The most accumulators of a work-group of one. Others have one per lane.
