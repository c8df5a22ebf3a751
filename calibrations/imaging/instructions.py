"""Three machine operations that numba has no words for. After an edit here, delete numba's cache of this folder."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic as _intrinsic

intrinsic: Callable[[Any], Any] = _intrinsic  # numba supplies the first argument, which its own types overlook
TILE = 32  # pixels summed at once


@intrinsic
def pointer(context: Any, address: Any, like: Any) -> Any:
    """An address, as a pointer to values of the type that the array `like` holds."""
    signature = types.CPointer(like.dtype)(address, like)
    return signature, lambda context, builder, _, values: builder.inttoptr(
        values[0], context.get_value_type(signature.return_type)
    )


@intrinsic
def prefetch(context: Any, address: Any) -> Any:
    """Starts fetching a cache line. Any address will do: it cannot fault."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, word = builder.inttoptr(arguments[0], ir.IntType(8).as_pointer()), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, word, word, word])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind),
            [pointer, word(0), word(3), word(1)],
        )

    return types.void(types.int64), generate


@intrinsic
def add_tile(context: Any, sums: Any, values: Any, start: Any, mask: Any, saturation: Any) -> Any:
    """sums[:TILE] += values[start : start + TILE] where the mask is set. A value not below saturation adds NaN."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def vector_at(number: int, offset: Any = None) -> Any:
            kind, argument = signature.args[number], arguments[number]
            first = (
                builder.gep(argument, [offset]) if offset else context.make_array(kind)(context, builder, argument).data
            )
            return builder.bitcast(first, ir.VectorType(context.get_data_type(kind.dtype), TILE).as_pointer())

        floats = ir.VectorType(ir.FloatType(), TILE)
        read = builder.load(vector_at(1, arguments[2]), align=1)
        read = read if values.dtype == types.float32 else builder.uitofp(read, floats)
        limit = builder.insert_element(floats(None), arguments[4], ir.IntType(32)(0))
        limit = builder.shuffle_vector(limit, limit, ir.VectorType(ir.IntType(32), TILE)(None))
        read = builder.select(builder.fcmp_ordered("<", read, limit), read, floats([float("nan")] * TILE))
        wanted = builder.load(vector_at(3), align=1)
        total = builder.load(vector_at(0), align=1)
        builder.store(
            builder.select(builder.icmp_unsigned("!=", wanted, wanted.type(None)), builder.fadd(total, read), total),
            vector_at(0),
            align=1,
        )

    return types.void(sums, values, types.int64, mask, types.float32), generate
