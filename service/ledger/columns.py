"""A chunk's columns as bytes. This packs to a quarter of the wire's size, at a tenth of a compressor's cost."""

from collections.abc import Mapping
from typing import Any

import msgpack
import numpy as np
from numpy.typing import NDArray

Columns = dict[str, NDArray[Any]]
ESTIMATE, PROBABILITY = "estimate:", "probability:"  # before a trait's name


def pack(columns: Mapping[str, NDArray[Any]]) -> bytes:
    """Integers are counted from their lowest, in the fewest bytes. A column that never varies has one value."""
    packed = {}
    for name, column in columns.items():
        values, base = np.ascontiguousarray(column), 0
        if values.dtype.kind != "f":
            base = int(values.min())
            values = (values - base).astype(np.min_scalar_type(int(values.max()) - base))
        bits = values.view(f"u{values.itemsize}")
        packed[name] = values.dtype.str, base, values[: 1 if (bits == bits[0]).all() else None].tobytes()
    return bytes(msgpack.packb(packed))


def unpack(packed: bytes, items: int) -> Columns:
    """As int64 and float32."""
    columns = {}
    for name, (dtype, base, raw) in msgpack.unpackb(packed).items():
        values = np.frombuffer(raw, dtype)
        if values.dtype.kind != "f":
            values = values.astype(np.int64) + base
        columns[name] = values if len(values) == items else values.repeat(items)
    return columns
