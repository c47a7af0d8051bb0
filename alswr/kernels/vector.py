"""Vector code written in Python.

A function marked `@unrolled` runs once, while a kernel that calls it is compiled. Its arguments are
`Pointer`s and `Value`s, and arithmetic on them emits LLVM instructions. So Python's own lists and
`range` loops unroll into registers, and only `loop` and `when` branch at run time:

    @unrolled
    def dot(left: Pointer, right: Pointer, width: Value) -> Float:
        total = Variable(splat(0.0))
        for j in loop(0, width, LANES):
            total.value += left.load(j) * right.load(j)
        return total.value.sum()

Sums are never reordered, so a row's result is the same whichever thread or rank computes it.
"""

import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from alswr.kernels.shape import CACHE_LINE_BYTES, LANES

_FLOAT, _INDEX, _INT32 = ir.FloatType(), ir.IntType(64), ir.IntType(32)
_FUSE = ("contract",)

# The builder of the function being emitted. Numba compiles under a global lock.
_builder: Any = None


class Value:
    """A number or a vector. A number that meets a vector is copied to every lane."""

    def __init__(self, llvm: Any) -> None:
        self.llvm = llvm

    def _pair(self, other: Value | float) -> tuple[Any, Any]:
        mine = self.llvm
        theirs = other.llvm if isinstance(other, Value) else _element(mine.type)(other)
        if isinstance(mine.type, ir.VectorType):
            return mine, _spread(theirs, mine.type.count)
        if isinstance(theirs.type, ir.VectorType):
            return _spread(mine, theirs.type.count), theirs
        return mine, theirs

    @property
    def _is_integer(self) -> bool:
        return isinstance(_element(self.llvm.type), ir.IntType)

    def _apply(self, name: str, other: Value | float) -> Value:
        if self._is_integer:
            return Value(getattr(_builder, name)(*self._pair(other)))
        return Value(getattr(_builder, "f" + name)(*self._pair(other), flags=_FUSE))

    def _compare(self, operator: str, other: Value | float) -> Value:
        compare = _builder.icmp_signed if self._is_integer else _builder.fcmp_ordered
        return Value(compare(operator, *self._pair(other)))

    def __add__(self, other: Value | float) -> Value:
        return self._apply("add", other)

    def __sub__(self, other: Value | float) -> Value:
        return self._apply("sub", other)

    def __mul__(self, other: Value | float) -> Value:
        return self._apply("mul", other)

    def __truediv__(self, other: Value | float) -> Value:
        return self._apply("div", other)

    def __floordiv__(self, other: Value | int) -> Value:
        """Of integers that are not negative."""
        return self._apply("udiv", other)

    __radd__, __rmul__ = __add__, __mul__

    def __gt__(self, other: Value | float) -> Value:
        return self._compare(">", other)

    def __ge__(self, other: Value | float) -> Value:
        return self._compare(">=", other)

    def __lt__(self, other: Value | float) -> Value:
        return self._compare("<", other)

    def __or__(self, other: Value) -> Value:
        return Value(_builder.or_(*self._pair(other)))

    def choose(self, if_true: Value, if_false: Value | float) -> Value:
        """Lane by lane, for the result of a comparison."""
        return Value(_builder.select(self.llvm, *if_true._pair(if_false)))

    def bits(self) -> Value:
        """The result of a vector comparison as an integer, with lane 0 in the lowest bit."""
        packed = _builder.bitcast(self.llvm, ir.IntType(self.llvm.type.count))
        return Value(_builder.zext(packed, _INDEX))

    def call(self, name: str, *others: Value | float) -> Value:
        """An elementwise LLVM function of floats: sqrt, fabs, maxnum and so on."""
        kind = self.llvm.type
        suffix = f"v{kind.count}f32" if isinstance(kind, ir.VectorType) else "f32"
        arguments = [self.llvm, *(self._pair(other)[1] for other in others)]
        return Value(_call(f"llvm.{name}.{suffix}", kind, arguments))

    def shuffle(self, other: Value, lanes: Sequence[int]) -> Value:
        """Pick lanes from this vector followed by the other."""
        mask = ir.VectorType(_INT32, len(lanes))(list(lanes))
        return Value(_builder.shuffle_vector(self.llvm, other.llvm, mask))

    def lane(self, index: int) -> Value:
        return Value(_builder.extract_element(self.llvm, _INT32(index)))

    def sum(self) -> Value:
        return sums([self]).lane(0)


class Pointer:
    """Elements of an array. Offsets count elements; nothing is checked."""

    def __init__(self, llvm: Any, dtype: Any) -> None:
        self.llvm, self.dtype = llvm, dtype

    def __add__(self, offset: Value | int) -> Pointer:
        return Pointer(_builder.gep(self.llvm, [_index(offset)]), self.dtype)

    def __getitem__(self, offset: Value | int) -> Value:
        """One element. Integers are widened to 64 bits."""
        return _scalar(_builder.load((self + offset).llvm), self.dtype)

    def __setitem__(self, offset: Value | int, value: Value) -> None:
        _builder.store(value.llvm, (self + offset).llvm)

    def load(self, offset: Value | int = 0, lanes: int = LANES) -> Value:
        kind = ir.VectorType(ir.FloatType() if self.dtype == types.float32 else self._int, lanes)
        address = _builder.bitcast((self + offset).llvm, kind.as_pointer())
        return Value(_builder.load(address, align=self.dtype.bitwidth // 8))

    def store(self, offset: Value | int, vector: Value) -> None:
        address = _builder.bitcast((self + offset).llvm, vector.llvm.type.as_pointer())
        _builder.store(vector.llvm, address, align=self.dtype.bitwidth // 8)

    def prefetch(self, offset: Value | int = 0) -> None:
        """Start fetching a cache line. The address need not be valid."""
        address = _builder.bitcast((self + offset).llvm, cgutils.voidptr_t)
        _call("llvm.prefetch.p0", ir.VoidType(), [address, _INT32(0), _INT32(3), _INT32(1)])

    @property
    def _int(self) -> Any:
        return ir.IntType(self.dtype.bitwidth)


class Variable:
    """A value that changes inside a `loop` or `when`. LLVM keeps it in a register."""

    def __init__(self, initial: Value) -> None:
        self._slot = cgutils.alloca_once(_builder, initial.llvm.type)
        self.value = initial

    @property
    def value(self) -> Value:
        return Value(_builder.load(self._slot))

    @value.setter
    def value(self, value: Value) -> None:
        _builder.store(value.llvm, self._slot)


def splat(number: Value | float, lanes: int = LANES) -> Value:
    """A vector with the number in every lane."""
    return Value(_spread(number.llvm if isinstance(number, Value) else _FLOAT(number), lanes))


def loop(start: Value | int, stop: Value | int, step: Value | int = 1) -> Iterator[Value]:
    """A loop at run time, upward. The body is emitted once, so it must not `break`."""
    with cgutils.for_range_slice(_builder, _index(start), _index(stop), _index(step)) as (at, _):
        yield Value(at)


def strips(width: Value, most: int) -> Iterator[tuple[Value, int]]:
    """A loop over strips of up to so many vectors: where each starts, and how many it has.

    The body is emitted for every count, so that a strip can stay in registers.
    """
    for j in loop(0, width, most * LANES):
        left = (width - j) // LANES
        for count in up_to((left < most).choose(left, most), most):
            yield j, count


def up_to(number: Value, most: int) -> Iterator[int]:
    """Emits the body for each count from 1 to `most`. Only the one that equals the number runs."""
    for count in range(1, most + 1):
        with when(Value(_builder.icmp_signed("==", *number._pair(count)))):
            yield count


def when(condition: Value, likely: bool | None = None) -> Any:
    """A `with` block that runs only if the condition holds at run time."""
    return _builder.if_then(condition.llvm, likely=likely)


def sums(vectors: Sequence[Value]) -> Value:
    """Lane i holds the sum of vectors[i]'s lanes. The count is a power of two, up to LANES."""
    parts = list(vectors)
    while len(parts) > 1 or parts[0].llvm.type.count > len(vectors):
        width = parts[0].llvm.type.count * min(2, len(parts))
        pairs = zip(parts[::2], parts[1::2] or parts, strict=True)
        even, odd = range(0, width, 2), range(1, width, 2)
        parts = [a.shuffle(b, even) + a.shuffle(b, odd) for a, b in pairs]
    return parts[0]


def transposed(rows: Sequence[Value]) -> list[Value]:
    """The columns of a square block of vectors."""
    rows, half = list(rows), len(rows) // 2
    low = [lane + side for lane in range(half) for side in (0, len(rows))]
    high = [lane + half for lane in low]
    for _ in range(half.bit_length()):
        pairs = zip(rows[:half], rows[half:], strict=True)
        rows = [a.shuffle(b, lanes) for a, b in pairs for lanes in (low, high)]
    return rows


def unrolled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make `function` callable from kernels, with positional arguments.

    Contiguous arrays and the results of `at` arrive as `Pointer`s, floats as float32 and integers
    as int64. The return annotation is None, `Float` or `Integer`.
    """
    result = {None: types.void, Float: types.float32, Integer: types.int64}[
        function.__annotations__["return"]
    ]

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        global _builder
        _builder = builder
        typed = zip(signature.args[0], cgutils.unpack_tuple(builder, arguments[0]), strict=True)
        value = function(*(_argument(context, kind, argument) for kind, argument in typed))
        return context.get_dummy_value() if value is None else value.llvm

    def type_call(_: Any, *arguments: Any) -> Any:
        inspect.signature(function).bind(*arguments)
        kinds = types.StarArgTuple.from_types([types.unliteral(kind) for kind in arguments])
        return result(kinds), emit

    type_call.__name__ = function.__name__
    return intrinsic(type_call)


Float = Annotated[Value, "float32"]
Integer = Annotated[Value, "int64"]


def prefetch_lines(row: Pointer, width: Value) -> None:
    for j in loop(0, width, CACHE_LINE_BYTES // 4):
        row.prefetch(j)


prefetch_row = unrolled(prefetch_lines)
"""The same, for a kernel to call."""


def _at(_: Any, array: Any, offset: Any) -> Any:
    """In a kernel, a pointer into an array. Indexing it skips the check for negative indices."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.gep(_address(context, builder, array, arguments[0]), [arguments[1]])

    return types.CPointer(array.dtype)(array, types.int64), emit


at: Any = intrinsic(_at)


def _address(context: Any, builder: Any, kind: Any, argument: Any) -> Any:
    if isinstance(kind, types.CPointer):
        return argument
    if kind.layout != "C":
        raise TypeError(f"kernels need contiguous arrays, not {kind}")
    return context.make_array(kind)(context, builder, argument).data


def _argument(context: Any, kind: Any, argument: Any) -> Value | Pointer:
    if isinstance(kind, types.Array | types.CPointer):
        return Pointer(_address(context, _builder, kind, argument), kind.dtype)
    return _scalar(argument, kind)


def _scalar(llvm: Any, kind: Any) -> Value:
    if isinstance(kind, types.Float):
        return Value(_builder.fptrunc(llvm, _FLOAT))
    if isinstance(kind, types.Boolean):
        return Value(_builder.trunc(llvm, ir.IntType(1)))
    return Value((_builder.sext if kind.signed else _builder.zext)(llvm, _INDEX))


def _index(offset: Value | int) -> Any:
    return offset.llvm if isinstance(offset, Value) else _INDEX(offset)


def _element(kind: Any) -> Any:
    return kind.element if isinstance(kind, ir.VectorType) else kind


def _spread(llvm: Any, lanes: int) -> Any:
    if isinstance(llvm.type, ir.VectorType):
        return llvm
    first = _builder.insert_element(ir.VectorType(llvm.type, lanes)(ir.Undefined), llvm, _INT32(0))
    return _builder.shuffle_vector(first, first, ir.VectorType(_INT32, lanes)(None))


def _call(name: str, result: Any, arguments: list[Any]) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return _builder.call(cgutils.get_or_insert_function(_builder.module, kind, name), arguments)
