"""Where a line's processes meet, and how they send and wait."""

import errno
import select
from pathlib import Path
from typing import Any, Self

import zmq

from sortline.calibrations.errors import InputError

from . import keys, wire
from .folders import run_dir
from .linefile.line import Line

Socket = zmq.Socket[bytes]
CUT_OFF_BYTES = 4 * wire.MAX_PART_BYTES  # libzmq hangs up on a larger part without reading it
MAX_SOCKET_PATH = 107
PORTS_A_SENSOR = 4
# Each channel's port after `network.port`, for the first sensor, and whom it admits.
_CHANNELS: dict[tuple[str, str], tuple[int, keys.Audience]] = {
    ("sink", "outcomes"): (0, "readers"),
    ("sink", "grades"): (1, "line"),
    ("sink", "control"): (2, "operators"),
    ("console", "control"): (3, "operators"),
    ("driver", "frames"): (4, "readers"),
    ("driver", "control"): (5, "operators"),
    ("worker", "control"): (6, "operators"),
    ("worker", "spectra"): (7, "readers"),
}
# Plain numbers: arithmetic on pyzmq's enums costs more than a send.
_MORE, _NOW, _EVENTS = zmq.SNDMORE.value, zmq.NOBLOCK.value, zmq.EVENTS.value
_READABLE, _HAS_MORE = zmq.POLLIN.value, zmq.RCVMORE.value


def socket_path(line: Line, name: str) -> Path:
    path = run_dir(line) / name
    if len(bytes(path)) > MAX_SOCKET_PATH:
        raise InputError(f"{line.path}: network.run_dir: {path} is too long for a socket. Choose a shorter folder")
    return path


class Encrypted(str):
    """A TCP endpoint, with the folder of its keys and, to bind it, whom it admits."""

    folder: Path
    audience: keys.Audience

    def __new__(cls, address: str, folder: Path, audience: keys.Audience = "readers") -> Self:
        self = super().__new__(cls, address)
        self.folder, self.audience = folder, audience
        return self


def endpoint(line: Line, process: str, channel: str) -> str:
    """Where a process listens. What stays on one host stays off the network, and the rest is encrypted."""
    role, _, sensor = process.partition(".")
    host = None if role == "belt" else line.host_of(process)
    peers = {"frames": [f"worker.{sensor}"], "grades": [f"worker.{name}" for name in line.sensors]}.get(channel)
    if not (host and line.network.keys) or (peers and all(line.host_of(peer) == host for peer in peers)):
        name = {"frames": f"frames.{sensor}", "grades": channel, "outcomes": channel}.get(channel)
        return f"ipc://{socket_path(line, name or f'{channel}.{process}')}"
    step, audience = _CHANNELS[role, channel]
    port = line.network.port + step + (PORTS_A_SENSOR * list(line.sensors).index(sensor) if sensor else 0)
    return Encrypted(f"tcp://{host}:{port}", line.network.keys, audience)


def frames_endpoint(line: Line, sensor: str) -> str:
    return endpoint(line, f"driver.{sensor}", "frames")


def grades_endpoint(line: Line) -> str:
    return endpoint(line, "sink", "grades")


def publish_endpoint(line: Line) -> str:
    return line.network.publish or endpoint(line, "sink", "outcomes")


def open_socket(kind: int, endpoint: str, *, bind: bool, queue: int) -> Socket:
    """`queue` bounds the messages that wait on this side."""
    socket: Socket = zmq.Context.instance().socket(kind)
    socket.hwm, socket.linger, socket.maxmsgsize, socket.reconnect_ivl = queue, 200, CUT_OFF_BYTES, 20
    if kind == zmq.XPUB:
        socket.sndbuf = 2 << 20  # so that a block of scans crosses in one write
    try:
        if isinstance(endpoint, Encrypted):
            keys.secure(socket, endpoint.folder, endpoint.audience if bind else None)
            # After a partition, TCP alone would wait out its back-off, which grows to minutes.
            socket.heartbeat_ivl, socket.heartbeat_timeout, socket.connect_timeout = 250, 2000, 500
            socket.handshake_ivl = 2000
        socket.bind(endpoint) if bind else socket.connect(endpoint)
    except zmq.ZMQError as error:
        socket.close()
        hint = ". Run this process on that host" if error.errno == errno.EADDRNOTAVAIL else ""
        raise InputError(f"cannot use {endpoint}: {error.strerror}{hint}") from error
    return socket


def close_all() -> None:
    """Sends what is queued, within the sockets' linger."""
    keys.stop_admitting()
    zmq.Context.instance().destroy()


def send(socket: Socket, parts: list[Any]) -> None:
    """Never waits. If the queue is full the message is lost, and the receiver sees the gap."""
    topic, header, rows, array = parts
    put = zmq.backend.Socket.send  # pyzmq's wrapper adds a microsecond to each part
    try:
        put(socket, topic, _MORE | _NOW)
    except zmq.Again:
        return
    put(socket, header, _MORE)
    put(socket, rows, _MORE)
    put(socket, array, 0, array.nbytes < 65536)


def readable(socket: Socket, timeout_s: float = 0) -> bool:
    """Unlike zmq's poll, this wakes to the microsecond. It may give up early."""
    if socket.get(_EVENTS) & _READABLE:  # type: ignore[operator]
        return True
    return timeout_s > 0 and bool(select.select([socket], [], [], timeout_s)[0]) and readable(socket)


def receive(socket: Socket, needs_crc: bool = False) -> wire.Message:
    """The next message, which must be there. The array stays in libzmq's buffer."""
    parts: list[Any] = [socket.recv()]
    while socket.get(_HAS_MORE):
        parts.append(socket.recv(copy=False).buffer if len(parts) == 3 else socket.recv())
    return wire.decode(parts, needs_crc)
