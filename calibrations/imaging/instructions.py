"""Three machine operations that numba has no words for. After an edit here, delete numba's cache of this folder."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

intrinsic: Callable[[Any], Any] = _intrinsic  # numba supplies the first argument, which its own types overlook
TILE = 32  # pixels summed at once
LINES_AT_ONCE = 6  # more than this evict each other from the cache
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
def add_tiles(
    context: Any, sums: Any, lines: Any, masks: Any, like: Any, step: Any, ahead: Any, saturation: Any
) -> Any:
    """Adds to each row of `sums` the TILE values at each of LINES_AT_ONCE addresses, where that line's mask is set.

    The addresses move on by `step` bytes a row, and it starts fetching what lies at the addresses `ahead`.
    A column with a value that is not below saturation becomes NaN.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        sums, lines, masks, ahead = (
            context.make_array(signature.args[n])(context, builder, arguments[n]) for n in (0, 1, 2, 5)
        )
        step, saturation, whole = arguments[4], arguments[6], like.dtype != types.float32
        floats, flags, values, wide = (
            ir.VectorType(kind, TILE)
            for kind in (ir.FloatType(), ir.IntType(8), context.get_data_type(like.dtype), ir.IntType(32))
        )
        tile_bytes = TILE * like.dtype.bitwidth // 8

        def place(array: Any, kind: Any, at: Any) -> Any:
            return builder.gep(builder.bitcast(array.data, kind.as_pointer()), [at])

        numbers = [step.type(number) for number in range(LINES_AT_ONCE)]
        starts, soon = ([builder.load(place(own, step.type, at)) for at in numbers] for own in (lines, ahead))
        wanted = [
            builder.icmp_unsigned("!=", builder.load(place(masks, flags, at), align=1), flags(None)) for at in numbers
        ]
        limit = builder.insert_element(floats(None), saturation, ir.IntType(32)(0))
        limit = builder.shuffle_vector(limit, limit, wide(None))
        with cgutils.for_range(builder, builder.extract_value(sums.shape, 0)) as loop:
            offset, out = builder.mul(loop.index, step), place(sums, floats, loop.index)
            total, highest = wide(None) if whole else builder.load(out, align=1), values(None)
            for start, later, mask in zip(starts, soon, wanted, strict=True):
                for byte in *range(0, tile_bytes, CACHE_LINE_BYTES), tile_bytes - 1:
                    _prefetch(builder, builder.add(builder.add(later, offset), step.type(byte)))
                read = builder.load(builder.inttoptr(builder.add(start, offset), values.as_pointer()), align=1)
                read = builder.select(mask, read, values(None))
                higher = (builder.icmp_unsigned if whole else builder.fcmp_ordered)(">", read, highest)
                highest = builder.select(higher, read, highest)
                total = builder.add(total, builder.zext(read, wide)) if whole else builder.fadd(total, read)
            if whole:
                total = builder.fadd(builder.load(out, align=1), builder.sitofp(total, floats))
                highest = builder.uitofp(highest, floats)
            sound = builder.fcmp_ordered("<", highest, limit)
            builder.store(builder.select(sound, total, floats([float("nan")] * TILE)), out, align=1)

    return types.void(sums, lines, masks, like, types.int64, ahead, types.float32), generate
