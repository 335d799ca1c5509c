"""Processor instructions that numba doesn't offer: counting zero bits, and logic on several words at once."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir

from q2_dbotu.sequences.numba_import import numba

VECTOR_WORDS = 8  # one cache line; LLVM splits a vector that is wider than the processor's

_VECTOR_IR = ir.VectorType(ir.IntType(64), VECTOR_WORDS)


class Vector(numba.types.Type):
    """`VECTOR_WORDS` uint64 words, held in registers."""


@numba.extending.register_model(Vector)
class _VectorModel(numba.extending.models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Vector) -> None:
        super().__init__(manager, numba_type, _VECTOR_IR)


_VECTOR = Vector("vector")


def _instruction(definition: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], numba.extending.intrinsic(definition))


@_instruction
def trailing_zeros(_typing: Any, _word: Any) -> Any:
    """Count the zero bits below the lowest set bit of a uint64."""
    return numba.int64(numba.uint64), lambda _, builder, __, words: builder.cttz(words[0], numba.core.cgutils.false_bit)


@_instruction
def leading_zeros(_typing: Any, _word: Any) -> Any:
    """Count the zero bits above the highest set bit of an int64."""
    return numba.int64(numba.int64), lambda _, builder, __, words: builder.ctlz(words[0], numba.core.cgutils.false_bit)


@_instruction
def count_ones(_typing: Any, _word: Any) -> Any:
    """Count the set bits of an int64."""
    return numba.int64(numba.int64), lambda _, builder, __, words: builder.ctpop(words[0])


@_instruction
def zero_vector(_typing: Any) -> Any:
    return _VECTOR(), lambda *_: ir.Constant(_VECTOR_IR, None)


@_instruction
def load_vector(_typing: Any, words: Any) -> Any:
    """Read a contiguous array of `VECTOR_WORDS` words."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, words, arguments[0]), align=8)

    return _VECTOR(words), generate


@_instruction
def store_vector(_typing: Any, words: Any, _vector: Any) -> Any:
    """Fill a contiguous array of `VECTOR_WORDS` words."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        builder.store(arguments[1], _address(context, builder, words, arguments[0]), align=8)

    return numba.void(words, _VECTOR), generate


@_instruction
def invert_vector(_typing: Any, _vector: Any) -> Any:
    return _VECTOR(_VECTOR), lambda _, builder, __, vectors: builder.not_(vectors[0])


@_instruction
def add_bits(_typing: Any, _a: Any, _b: Any, _c: Any) -> Any:
    """Add the three vectors' bits in each position; return the sums and the carries."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b, c = arguments
        either = builder.xor(a, b)
        carries = builder.or_(builder.and_(a, b), builder.and_(either, c))
        return context.make_tuple(builder, signature.return_type, [builder.xor(either, c), carries])

    return numba.types.UniTuple(_VECTOR, 2)(_VECTOR, _VECTOR, _VECTOR), generate


def _address(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    return builder.bitcast(context.make_array(array_type)(context, builder, array).data, _VECTOR_IR.as_pointer())
