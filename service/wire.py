"""The wire format: [topic, msgpack header, row table, array]. docs/protocol.md describes it for other languages."""

import zlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgpack
import numpy as np
from numpy.typing import NDArray

from sortline.drivers.sensor import SCAN

VERSION = 1
MAX_HEADER_BYTES = 1 << 20
MAX_PART_BYTES = 16 << 20
MAX_ROWS = 1 << 16
NO_GRADE = 255

ITEM = np.dtype(
    [
        ("item", "<i8"),
        ("stamp_ns", "<i8"),  # its centre at the sensor
        ("scanned_ns", "<i8"),  # its last scan
        ("position", "<f8"),
        ("length_mm", "<f4"),  # these three are 0 for a fruit in a cup
        ("left_mm", "<f4"),
        ("right_mm", "<f4"),
        ("latency_us", "<f4"),  # the sink fills in these three, and the outcome
        ("slack_us", "<f4"),
        ("error_us", "<f4"),
        ("lane", "<u2"),  # of the line, from 1
        ("status", "u1"),
        ("grade", "u1"),
        ("outlet", "u1"),
        ("outcome", "u1"),
        ("sample", "<u2"),  # not 0 for an item that is diverted to the lab
    ]
)

DESCRIPTOR, FRAMES, HEARTBEAT = b"descriptor", b"frames", b"heartbeat"
GRADES, OUTCOMES, HEALTH, SPECTRA = b"grades", b"outcomes", b"health", b"spectra"

_SENDER = {"run": int, "seq": int, "first": int}
_BLOCK = _SENDER | {"sensor": str, "clock": str, "sent_ns": int}
_NO_ROWS = np.dtype("V1")
# For each topic: the type of its rows, and the keys that its header must have.
_TOPICS: dict[bytes, tuple[np.dtype[Any], dict[str, type]]] = {
    DESCRIPTOR: (_NO_ROWS, {"run": int, "setup": int, "descriptor": dict}),
    FRAMES: (SCAN, _BLOCK | {"setup": int}),
    HEARTBEAT: (_NO_ROWS, _SENDER | {"sensor": str, "problem": str, "ended": bool}),
    GRADES: (ITEM, _BLOCK | {"legend": dict}),
    OUTCOMES: (ITEM, _BLOCK | {"legend": dict}),
    SPECTRA: (ITEM, _BLOCK | {"legend": dict, "unix_ns": int, "axis": bytes, "axis_unit": str}),
    HEALTH: (_NO_ROWS, _SENDER | {"healthy": bool, "problems": list, "ended": bool}),
}
_DTYPE_NAMES: dict[np.dtype[Any], str] = {
    np.dtype("u1"): "uint8",
    np.dtype("<u2"): "uint16",
    np.dtype("<f4"): "float32",
}
_DTYPES = {name: dtype for dtype, name in _DTYPE_NAMES.items()}
NO_ARRAY = np.empty(0, np.float32)


class Message(NamedTuple):
    topic: bytes
    header: dict[str, Any]
    rows: NDArray[np.void]
    array: NDArray[Any]


class BadMessageError(Exception):
    """`reason` is one of a few words, fit for a metric's label."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


@cache
def clock_id() -> str:
    """Names this host's monotonic clock, which starts again at each boot."""
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def encode(topic: bytes, header: dict[str, Any], rows: bytes = b"", array: NDArray[Any] = NO_ARRAY) -> list[Any]:
    """The array is not copied: it must be contiguous, and never written again."""
    header = header | {"v": VERSION, "dtype": _DTYPE_NAMES[array.dtype], "shape": array.shape}
    packed = msgpack.packb(header | {"crc": bytes(4)})[:-4]
    return [topic, packed + _crc(topic, packed, rows, array), rows, array]


def _crc(topic: bytes, header: bytes, rows: bytes, array: Any) -> bytes:
    """Of all that could move a pulse. Scans are too many to sum, and a damaged one is an outlier or mere noise."""
    crc = zlib.crc32(rows, zlib.crc32(header, zlib.crc32(topic)))
    return (crc if topic == FRAMES else zlib.crc32(array, crc)).to_bytes(4, "big")


def decode(parts: Sequence[Any], needs_crc: bool = False) -> Message:
    """Checks the version, every type and every length, so that the kernels can trust the arrays."""
    if len(parts) != 4:
        raise BadMessageError("malformed", f"{len(parts)} parts instead of 4")
    topic, packed, table, raw = parts
    if len(packed) > MAX_HEADER_BYTES or len(raw) > MAX_PART_BYTES or len(table) > MAX_PART_BYTES:
        raise BadMessageError("oversized", f"parts of {len(packed)}, {len(table)} and {len(raw)} bytes")
    try:
        header = msgpack.unpackb(packed)
        if header["v"] != VERSION:
            raise BadMessageError("wrong_version", f"version {header['v']!r:.20} instead of {VERSION}")
        row_type, keys = _TOPICS[topic]
        if (header.pop("crc", None) or needs_crc) and packed[-4:] != _crc(topic, packed[:-4], table, raw):
            raise BadMessageError("garbled", "its checksum is wrong or missing")
        for key, kind in keys.items():
            if type(value := header[key]) is not kind or (kind is int and not 0 <= header[key] < 1 << 62):
                raise BadMessageError("malformed", f"{key} is {value!r:.20}")
        shape = header["shape"]
        if not 1 <= len(shape) <= 3 or min(shape) < 0:
            raise BadMessageError("malformed", f"shape is {shape!r:.40}")
        rows = np.frombuffer(bytearray(table), row_type)
        array = np.frombuffer(raw, _DTYPES[header["dtype"]]).reshape(shape)
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        raise BadMessageError("malformed", f"{type(error).__name__}: {error!s:.80}") from error
    if len(rows) > MAX_ROWS:
        raise BadMessageError("oversized", f"{len(rows)} rows")
    if len(rows) != (0 if row_type is _NO_ROWS else len(array)):
        raise BadMessageError("malformed", f"{len(rows)} rows beside an array of shape {array.shape}")
    return Message(topic, header, rows, array if array.flags.carray else array.copy())
