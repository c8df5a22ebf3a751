"""The latest outcomes, kept so that a console that was away can catch up."""

from collections import deque
from itertools import islice
from typing import Any

HELD_BYTES = 32 << 20
REPLY_BYTES = 1 << 18  # copying more at once would delay a pulse
_OVERHEAD_BYTES = 250


class Backlog:
    def __init__(self, held_bytes: int = HELD_BYTES) -> None:
        self._messages: deque[tuple[bytes, bytes, bytes]] = deque()
        self._free_bytes, self._first_seq = held_bytes, 0

    def add(self, header: bytes, rows: bytes, results: bytes) -> None:
        self._messages.append((header, rows, results))
        self._free_bytes -= _size(self._messages[-1])
        while self._free_bytes < 0:
            self._free_bytes += _size(self._messages.popleft())
            self._first_seq += 1

    def since(self, seq: int) -> dict[str, Any]:
        """Messages from this `seq` on, or from the oldest that is held."""
        taken, room_bytes = [], REPLY_BYTES
        for message in islice(self._messages, max(0, seq - self._first_seq), None):
            taken.append(message)
            if (room_bytes := room_bytes - _size(message)) < 0:
                break
        return {"messages": taken, "next_seq": self._first_seq + len(self._messages)}


def _size(message: tuple[bytes, ...]) -> int:
    return _OVERHEAD_BYTES + sum(map(len, message))
