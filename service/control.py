"""Requests to a running process: one msgpack map each way, with verbs that are safe to repeat."""

from collections.abc import Callable, Mapping
from typing import Any

import msgpack
import zmq

from sortline.calibrations.errors import InputError

from .linefile.line import Line
from .sockets import endpoint, open_socket, readable

Reply = dict[str, Any]
MAX_REQUEST_BYTES = 32 << 20


class Control:
    """A verb refuses a request by raising InputError."""

    def __init__(self, line: Line, process: str, verbs: Mapping[str, Callable[[Reply], Reply]]) -> None:
        self._socket = open_socket(zmq.REP, endpoint(line, process, "control"), bind=True, queue=4)
        self._verbs = verbs

    def answer(self) -> None:
        """Answers one request, if one is waiting."""
        if readable(self._socket):
            try:
                packed = self._socket.recv_multipart(zmq.NOBLOCK)[0]
            except zmq.Again:  # it had no envelope, so there is no one to answer
                return
            self._socket.send(msgpack.packb(self._reply(packed)))

    def _reply(self, packed: bytes) -> Reply:
        try:
            request = msgpack.unpackb(packed, max_array_len=4096, max_map_len=4096)
            verb = self._verbs[request["verb"]]
        except (ValueError, TypeError, KeyError):
            return {"error": f"send a map whose verb is one of {', '.join(self._verbs)}"}
        try:
            return verb(request)
        except (InputError, OSError) as error:
            return {"error": str(error)}


def ask(line: Line, process: str, verb: str, *, timeout_s: float = 5, **arguments: object) -> Reply:
    """Raises InputError if the process refuses, or does not answer."""
    with open_socket(zmq.REQ, endpoint(line, process, "control"), bind=False, queue=1) as socket:
        socket.linger = 0
        socket.send(msgpack.packb({"verb": verb, **arguments}))
        if not socket.poll(int(1000 * timeout_s)):
            hint = "Check that it runs, and that it has this key" if line.network.host else "Start it first"
            raise InputError(f"{line.path}: its {process} does not answer. {hint}")
        reply: Reply = msgpack.unpackb(socket.recv())
    if "error" in reply:
        raise InputError(reply["error"])
    return reply
