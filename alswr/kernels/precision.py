"""Vector code for sums that are float32 in one compilation and float64 in another."""

from typing import Any

from llvmlite import ir

from alswr.kernels import vector
from alswr.kernels.shape import LANES
from alswr.kernels.vector import Pointer, Value

_TYPES = {32: ir.FloatType(), 64: ir.DoubleType()}


def load(floats: Pointer, offset: Value, lanes: int = LANES) -> Value:
    bits = floats.load(offset, lanes).llvm
    kind = ir.VectorType(_TYPES[floats.dtype.bitwidth], lanes)
    return Value(vector._builder.bitcast(bits, kind))


def converted(numbers: Value, dtype: Any) -> Value:
    kind = _TYPES[dtype.bitwidth]
    if isinstance(numbers.llvm.type, ir.VectorType):
        kind = ir.VectorType(kind, numbers.llvm.type.count)
    convert = vector._builder.fpext if dtype.bitwidth == 64 else vector._builder.fptrunc
    if numbers._is_integer:
        convert = vector._builder.sitofp
    return Value(convert(numbers.llvm, kind))
