"""Requests to a running process: one msgpack map each way, with verbs that are safe to repeat."""

from collections.abc import Callable, Mapping
from typing import Any

import msgpack
import zmq

from sortline.calibrations.errors import InputError

from .linefile.line import Line
from .sockets import open_socket, readable, socket_path

Reply = dict[str, Any]
TIMEOUT_MS = 5000


def _endpoint(line: Line, process: str) -> str:
    return f"ipc://{socket_path(line, f'control.{process}')}"


class Control:
    def __init__(self, line: Line, process: str, verbs: Mapping[str, Callable[[Reply], Reply]]) -> None:
        self._socket, self._verbs = open_socket(zmq.REP, _endpoint(line, process), bind=True, queue=16), verbs
        self._socket.maxmsgsize = 1 << 16

    def answer(self) -> None:
        """Answers one request, if one is waiting."""
        if readable(self._socket):
            try:
                request = msgpack.unpackb(self._socket.recv_multipart()[0])
                verb = self._verbs[request["verb"]]
            except (ValueError, TypeError, KeyError):
                reply = {"error": f"send a map whose verb is one of {', '.join(self._verbs)}"}
            else:
                reply = verb(request)
            self._socket.send(msgpack.packb(reply))


def ask(line: Line, process: str, verb: str, **arguments: object) -> Reply:
    with open_socket(zmq.REQ, _endpoint(line, process), bind=False, queue=1) as socket:
        socket.send(msgpack.packb({"verb": verb, **arguments}))
        if not socket.poll(TIMEOUT_MS):
            raise InputError(f"{line.path}: its {process} does not answer. Start it first")
        reply: Reply = msgpack.unpackb(socket.recv())
        return reply
