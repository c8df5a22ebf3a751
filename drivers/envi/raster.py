"""The pixels of one ENVI file. They are read, not mapped, so resident memory stays flat."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import SetupError
from .header import read_header
from .names import header_and_data

BLOCK_BYTES = 1 << 23


class Raster:
    def __init__(self, path: Path) -> None:
        try:
            header_path, self.path = header_and_data(path)
            header = self.header = read_header(header_path)
            self.path.open("rb").close()
        except OSError as error:
            raise SetupError(f"{error.filename}: {error.strerror}") from None
        self.line_bytes = header.bands * header.pixels * header.dtype.itemsize
        native = header.dtype.newbyteorder("=")
        self.dtype = native if native in (np.uint8, np.uint16) else np.dtype(np.float32)
        size, needed = self.path.stat().st_size, header.offset_bytes + header.lines * self.line_bytes
        sizes = (
            f"it has {size:,} bytes, and the {header.lines:,} lines that {header_path.name} describes take {needed:,}"
        )
        if size < needed:
            raise SetupError(f"{self.path} is truncated: {sizes}. Copy it again, or correct the header")
        if size >= needed + self.line_bytes:
            raise SetupError(f"{self.path} is too long: {sizes}. Correct the header's sizes or `data type`")

    def lines(self, start: int, stop: int) -> NDArray[Any]:
        header = self.header
        start, stop, _ = slice(start, stop).indices(header.lines)
        count = max(stop - start, 0)
        if header.interleave == "bsq":
            stored = np.empty((header.bands, count, header.pixels), header.dtype)
            row_bytes = header.pixels * header.dtype.itemsize
            self._fill([((band * header.lines + start) * row_bytes, plane) for band, plane in enumerate(stored)])
            stored = stored.transpose(1, 0, 2)
        else:
            shape = (header.bands, header.pixels) if header.interleave == "bil" else (header.pixels, header.bands)
            stored = np.empty((count, *shape), header.dtype)
            self._fill([(start * self.line_bytes, stored)])
            stored = stored if header.interleave == "bil" else stored.transpose(0, 2, 1)
        return np.ascontiguousarray(stored, self.dtype)

    def blocks(self) -> Iterator[NDArray[Any]]:
        step = max(BLOCK_BYTES // self.line_bytes, 1)
        return (self.lines(start, start + step) for start in range(0, self.header.lines, step))

    def spread(self, count: int) -> Iterator[NDArray[Any]]:
        """Single lines, evenly from the whole file."""
        step = -(-self.header.lines // count)
        return (self.lines(start, start + 1) for start in range(step // 2, self.header.lines, step))

    def _fill(self, parts: list[tuple[int, NDArray[Any]]]) -> None:
        with self.path.open("rb") as file:
            for at_byte, part in parts:
                file.seek(self.header.offset_bytes + at_byte)
                if file.readinto(part.data) != part.nbytes:
                    raise SetupError(f"{self.path} was truncated while it was being read")
