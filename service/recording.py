"""A driver's stream in a file. After a first line that gives the version, each message is one msgpack array."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import msgpack
from pydantic import ValidationError

from sortline.calibrations.errors import InputError
from sortline.drivers.sensor import Descriptor, Scans

from . import wire

FORMAT_VERSION = 1  # it holds messages of wire version 1
_MAGIC = b"sortline recording "


def is_recording(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def start(file: BinaryIO) -> None:
    file.write(b"%s%d\n" % (_MAGIC, FORMAT_VERSION))


def append(file: BinaryIO, message: wire.Message) -> None:
    topic, header, rows, array = wire.encode(message.topic, message.header, message.rows.tobytes(), message.array)
    file.write(msgpack.packb([topic, header, rows, array.reshape(-1).view("u1").data]))


def read(path: Path) -> Iterator[Descriptor | Scans]:
    """A descriptor comes first. A last message that was cut short, as when a disk fills, is left out."""
    if not is_recording(path):
        raise InputError(f"{path}: this is not a file from `sortline record`")
    with path.open("rb") as file:
        version = file.readline(40)[len(_MAGIC) :].strip().decode("ascii", "replace")
        if version != str(FORMAT_VERSION):
            raise InputError(
                f"{path}: its format is version {version}, and this sortline reads {FORMAT_VERSION}: upgrade it"
            )
        messages = msgpack.Unpacker(file, max_buffer_size=3 * wire.MAX_PART_BYTES, read_size=1 << 20, max_array_len=4)
        described = None
        try:
            for parts in messages:
                topic, header, rows, array = wire.decode(parts)
                if topic == wire.DESCRIPTOR:
                    yield (described := Descriptor.from_parts(header["descriptor"], array))
                elif topic != wire.FRAMES or not described or not len(rows):
                    raise wire.BadMessageError("malformed", "a message is out of place")
                elif array.shape[1:] != (len(described.axis), described.pixels)[: 2 if described.pixels else 1]:
                    raise wire.BadMessageError("malformed", "its scans are not of the shape that it describes")
                else:
                    yield Scans(rows, array)
        except (wire.BadMessageError, ValidationError, ValueError, TypeError, msgpack.UnpackException) as error:
            raise InputError(f"{path}: damaged near byte {messages.tell():,}: {error!s:.200}") from error
    if not described:
        raise InputError(f"{path}: nothing was recorded in it")


def first_descriptor(path: Path) -> Descriptor:
    descriptor = next(read(path))
    assert isinstance(descriptor, Descriptor)
    return descriptor


class Playback:
    """A recording as a feed, with its stamps moved so that it begins at `start_ns`."""

    def __init__(self, path: Path, start_ns: int) -> None:
        self._messages, self._start_ns = read(path), start_ns
        self._shift_ns: int | None = None
        self._next: Scans | None = None
        self.descriptor: Descriptor = first_descriptor(path)

    def next_ns(self) -> int | None:
        described = None
        while self._next is None and (message := next(self._messages, None)) is not None:
            if isinstance(message, Descriptor):
                described = message
            else:
                if self._shift_ns is None:
                    self._shift_ns = self._start_ns - int(message.rows["stamp_ns"][0])
                message.rows["stamp_ns"] += self._shift_ns
                self._next = message
        if described:
            taken_ns = described.references_ns and max(0, described.references_ns + (self._shift_ns or 0))
            self.descriptor = described.model_copy(update={"references_ns": taken_ns})
        return None if self._next is None else int(self._next.rows["stamp_ns"][-1])

    def take(self, now_ns: int) -> Scans:
        scans, self._next = self._next, None
        assert scans is not None
        return scans
