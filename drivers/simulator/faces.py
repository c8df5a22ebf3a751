"""The simulated belt's sensor and actuator faces, both ends of each, over Unix sockets."""

import contextlib
import queue
import socket
import struct
import threading
import time
from multiprocessing.connection import Client, Connection, Listener
from pathlib import Path

import msgpack
import numpy as np
from numpy.typing import NDArray

from ..sensor import SCAN, Descriptor, Scans
from .module import OutputModule

BUFFERED_BLOCKS = 256
_WRITE = struct.Struct("<qB")  # a stamp and one of the four below; then, to switch, a command for each output
_SWITCH, _RESET, _UNHEALTHY, _HEALTHY = range(4)


class SensorFace:
    """Like an instrument's buffer, it loses scans if the driver is absent or falls behind."""

    def __init__(self, path: Path, descriptor: Descriptor) -> None:
        path.unlink(missing_ok=True)
        self._listener, self._descriptor = Listener(str(path)), descriptor
        self._queue: queue.Queue[tuple[Descriptor, Scans]] = queue.Queue(BUFFERED_BLOCKS)
        self._connected = False
        threading.Thread(target=self._serve, daemon=True).start()

    def offer(self, descriptor: Descriptor, scans: Scans) -> None:
        self._descriptor = descriptor
        if self._connected:
            with contextlib.suppress(queue.Full):
                self._queue.put_nowait((descriptor, scans))

    def _serve(self) -> None:
        while True:
            with self._listener.accept() as connection, contextlib.suppress(OSError):
                self._connected, described = True, self._descriptor
                _send(connection, *described.parts())
                while True:
                    descriptor, scans = self._queue.get()
                    if descriptor is not described:
                        described = descriptor
                        _send(connection, *descriptor.parts())
                    _send(connection, scans.rows.tobytes(), scans.values)
            self._connected = False
            with self._queue.mutex:
                self._queue.queue.clear()


def _send(connection: Connection, about: object, array: NDArray[np.generic]) -> None:
    connection.send_bytes(msgpack.packb([about, array.dtype.str, array.shape]))
    connection.send_bytes(array.tobytes())


class BeltSensor:
    """The driver's end. Scans carry the belt's own trigger stamps, as a device's hardware stamps would."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection: Connection | None = None

    def read(self, timeout_s: float) -> Descriptor | Scans | None:
        try:
            connection = self._connection = self._connection or Client(str(self._path))
            if not connection.poll(timeout_s):
                return None
            about, dtype, shape = msgpack.unpackb(connection.recv_bytes())
            array = np.frombuffer(connection.recv_bytes(), dtype).reshape(shape)
        except (OSError, EOFError) as error:
            self.close()
            raise ConnectionError("the simulated belt is not running") from error
        return (
            Scans(np.frombuffer(about, SCAN), array)
            if isinstance(about, bytes)
            else Descriptor.from_parts(about, array)
        )

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None


class ActuatorFace:
    """Passes the sink's writes to an output module."""

    def __init__(self, path: Path, module: OutputModule) -> None:
        path.unlink(missing_ok=True)
        self._module = module
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK)
        self._listener.bind(str(path))
        self._listener.listen()
        self._connection: socket.socket | None = None

    def poll(self) -> None:
        with contextlib.suppress(BlockingIOError):
            while True:
                self._connection = self._connection or self._listener.accept()[0]
                if packet := self._connection.recv(1 << 17, socket.MSG_DONTWAIT):
                    self._carry_out(packet)
                else:
                    self._connection.close()
                    self._connection = None

    def hang_up(self) -> None:
        """Loses the link, and the writes that wait on it."""
        with contextlib.suppress(BlockingIOError):
            while True:
                (self._connection or self._listener.accept()[0]).close()
                self._connection = None

    def _carry_out(self, packet: bytes) -> None:
        stamp_ns, kind = _WRITE.unpack_from(packet)
        if kind == _SWITCH:
            self._module.switch(stamp_ns, np.frombuffer(packet, np.uint8, offset=_WRITE.size))
            return
        if kind == _RESET:
            self._module.reset(stamp_ns)
        self._module.beat(stamp_ns, kind == _HEALTHY)


class BeltOutputs:
    """The sink's end. A write is stamped as it leaves, so that the belt's own delays do not count against the sink."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._socket = socket.socket(socket.AF_UNIX)

    def reset(self) -> None:
        self.close()
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 22)
        try:
            self._socket.connect(str(self._path))
        except OSError as error:
            raise ConnectionError("the simulated belt is not running") from error
        self._write(_RESET)

    def switch(self, commands: NDArray[np.uint8]) -> None:
        self._write(_SWITCH, commands.tobytes())

    def beat(self, healthy: bool) -> None:
        self._write(_HEALTHY if healthy else _UNHEALTHY)

    def close(self) -> None:
        self._socket.close()

    def _write(self, kind: int, commands: bytes = b"") -> None:
        self._socket.send(_WRITE.pack(time.monotonic_ns(), kind) + commands)
