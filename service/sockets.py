"""Where a line's processes meet, and how they send and wait."""

import select
from pathlib import Path
from typing import Any

import zmq

from sortline.calibrations.errors import InputError

from . import wire
from .folders import run_dir
from .linefile.line import Line

Socket = zmq.Socket[bytes]
CUT_OFF_BYTES = 4 * wire.MAX_PART_BYTES  # libzmq hangs up on a larger part without reading it
MAX_SOCKET_PATH = 107
# Plain numbers: arithmetic on pyzmq's enums costs more than a send.
_MORE, _NOW, _EVENTS = zmq.SNDMORE.value, zmq.NOBLOCK.value, zmq.EVENTS.value
_READABLE, _HAS_MORE = zmq.POLLIN.value, zmq.RCVMORE.value


def socket_path(line: Line, name: str) -> Path:
    path = run_dir(line) / name
    if len(bytes(path)) > MAX_SOCKET_PATH:
        raise InputError(f"{line.path}: network.run_dir: {path} is too long for a socket. Choose a shorter folder")
    return path


def frames_endpoint(line: Line, sensor: str) -> str:
    return f"ipc://{socket_path(line, f'frames.{sensor}')}"


def grades_endpoint(line: Line) -> str:
    return f"ipc://{socket_path(line, 'grades')}"


def publish_endpoint(line: Line) -> str:
    return line.network.publish or f"ipc://{socket_path(line, 'outcomes')}"


def open_socket(kind: int, endpoint: str, *, bind: bool, queue: int) -> Socket:
    """`queue` bounds the messages that wait on this side."""
    socket: Socket = zmq.Context.instance().socket(kind)
    socket.hwm, socket.linger, socket.maxmsgsize, socket.reconnect_ivl = queue, 200, CUT_OFF_BYTES, 20
    try:
        socket.bind(endpoint) if bind else socket.connect(endpoint)
    except zmq.ZMQError as error:
        socket.close()
        raise InputError(f"cannot use {endpoint}: {error.strerror}") from error
    return socket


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


def receive(socket: Socket) -> wire.Message:
    """The next message, which must be there. The array stays in libzmq's buffer."""
    parts: list[Any] = [socket.recv()]
    while socket.get(_HAS_MORE):
        parts.append(socket.recv(copy=False).buffer if len(parts) == 3 else socket.recv())
    return wire.decode(parts)
