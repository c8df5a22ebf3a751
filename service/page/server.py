"""Serves the page on threads of its own, beside the console's loop."""

import errno
import logging
import socket
import threading
from collections.abc import Callable
from typing import Any, Self

from waitress import wasyncore
from waitress.server import create_server

from ..folders import state_dir
from ..linefile.line import Line
from .actions import Actions
from .address import address_path
from .app import make_app
from .glance import Glance
from .guard import Guard
from .recent import Recent

THREADS, MOST_CONNECTIONS = 8, 100
MOST_HEADER_BYTES, MOST_BODY_BYTES = 16 << 10, 16 << 10
HELD_REPLY_BYTES = 1 << 20  # of a download, for a slow reader
IDLE_S, STOP_S = 30, 2


class Page:
    """A context manager. Give `add` each block of outcomes, and `hear` each message of health."""

    def __init__(self, line: Line, ledger_problem: Callable[[], str], log: Any) -> None:
        self._line, self._log = line, log
        recent = Recent(line)
        glance, guard = Glance(line, recent), Guard(state_dir(line), line.console.names)
        self.add, self.hear = recent.add, glance.hear
        self.app = make_app(line, guard, Actions(line, recent), lambda: glance.look(ledger_problem()))
        self._stop: Callable[[], None] = lambda: None

    def __enter__(self) -> Self:
        """The ledger goes on without a page, if that cannot listen."""
        keys = self._line.console
        address_path(self._line).unlink(missing_ok=True)
        try:
            listener = self._listen()
        except OSError as error:
            problem = f"cannot listen on {keys.address}:{keys.port}: {error.strerror}. Change [console] address or port"
            self._log.error("no page", problem=problem)
            return self
        host, port = listener.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
        self._serve(listener)
        address_path(self._line).write_text(address := f"http://{host}:{port}/")
        self._log.info("page", address=address)
        return self

    def __exit__(self, *error: object) -> None:
        address_path(self._line).unlink(missing_ok=True)
        self._stop()

    def _listen(self) -> socket.socket:
        keys = self._line.console
        family = socket.AF_INET6 if ":" in keys.address else socket.AF_INET
        try:
            return socket.create_server((keys.address, keys.port), family=family)
        except OSError as error:
            if error.errno != errno.EADDRINUSE or "port" in keys.model_fields_set:
                raise
        return socket.create_server((keys.address, 0), family=family)  # a second line on this computer

    def _serve(self, listener: socket.socket) -> None:
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it would tell of each request that waits
        channels: dict[Any, Any] = {}
        server: Any = create_server(
            self.app, channels, sockets=[listener], threads=THREADS, connection_limit=MOST_CONNECTIONS,
            max_request_header_size=MOST_HEADER_BYTES, max_request_body_size=MOST_BODY_BYTES,
            outbuf_high_watermark=HELD_REPLY_BYTES, outbuf_overflow=8 * HELD_REPLY_BYTES,
            channel_timeout=IDLE_S, cleanup_interval=IDLE_S // 3, ident="sortline", log_socket_errors=False,
        )  # fmt: skip
        thread = threading.Thread(target=server.run, name="page", daemon=True)
        thread.start()

        def stop() -> None:
            server.task_dispatcher.shutdown(timeout=STOP_S)
            server.trigger.pull_trigger(lambda: wasyncore.close_all(channels))
            thread.join(STOP_S)

        self._stop = stop
