"""Three machine operations that numba has no words for. After an edit here, delete numba's cache of this folder."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

intrinsic: Callable[[Any], Any] = _intrinsic  # numba supplies the first argument, which its own types overlook
TILE = 32  # pixels summed at once
CACHE_LINE_BYTES = 64


@intrinsic
def pointer(context: Any, address: Any, like: Any) -> Any:
    """An address, as a pointer to values of the type that the array `like` holds."""
    signature = types.CPointer(like.dtype)(address, like)
    return signature, lambda context, builder, _, values: builder.inttoptr(
        values[0], context.get_value_type(signature.return_type)
    )


def _prefetch(builder: Any, address: Any) -> None:
    pointer, word = builder.inttoptr(address, ir.IntType(8).as_pointer()), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [pointer.type, word, word, word])
    builder.call(
        builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind), [pointer, word(0), word(3), word(1)]
    )


@intrinsic
def prefetch(context: Any, address: Any) -> Any:
    """Starts fetching a cache line. Any address will do: it cannot fault."""
    return types.void(types.int64), lambda context, builder, _, values: _prefetch(builder, values[0])


@intrinsic
def add_tiles(context: Any, sums: Any, lines: Any, masks: Any, like: Any, at: Any, ahead: Any, saturation: Any) -> Any:
    """Adds to `sums` the TILE values that lie `at` bytes after each address in `lines`, where that line's mask is set.

    A column with a value that is not below saturation becomes NaN. Starts fetching the tiles `ahead` bytes further on.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        sums, lines, masks = (context.make_array(signature.args[n])(context, builder, arguments[n]) for n in range(3))
        at, ahead, saturation = arguments[4:]
        floats, flags = ir.VectorType(ir.FloatType(), TILE), ir.VectorType(ir.IntType(8), TILE)
        values, whole = ir.VectorType(context.get_data_type(like.dtype), TILE), like.dtype != types.float32
        tile_bytes, out = TILE * like.dtype.bitwidth // 8, builder.bitcast(sums.data, floats.as_pointer())
        total = cgutils.alloca_once_value(builder, builder.load(out, align=1))
        highest = cgutils.alloca_once_value(builder, values(None))

        def as_floats(vector: Any) -> Any:
            return builder.uitofp(vector, floats) if whole else vector

        with cgutils.for_range(builder, lines.nitems) as loop:
            address = builder.add(builder.load(builder.gep(lines.data, [loop.index])), at)
            for byte in *range(0, tile_bytes, CACHE_LINE_BYTES), tile_bytes - 1:
                _prefetch(builder, builder.add(builder.add(address, ahead), ahead.type(byte)))
            mask = builder.load(builder.gep(builder.bitcast(masks.data, flags.as_pointer()), [loop.index]), align=1)
            read = builder.load(builder.inttoptr(address, values.as_pointer()), align=1)
            read = builder.select(builder.icmp_unsigned("!=", mask, flags(None)), read, values(None))
            higher = (builder.icmp_unsigned if whole else builder.fcmp_ordered)(">", read, top := builder.load(highest))
            builder.store(builder.select(higher, read, top), highest)
            builder.store(builder.fadd(builder.load(total), as_floats(read)), total)
        limit = builder.insert_element(floats(None), saturation, ir.IntType(32)(0))
        limit = builder.shuffle_vector(limit, limit, ir.VectorType(ir.IntType(32), TILE)(None))
        sound = builder.fcmp_ordered("<", as_floats(builder.load(highest)), limit)
        builder.store(builder.select(sound, builder.load(total), floats([float("nan")] * TILE)), out, align=1)

    return types.void(sums, lines, masks, like, types.int64, types.int64, types.float32), generate
