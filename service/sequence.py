"""Numbering on one hop. ZeroMQ drops silently, so the receiver counts what is missing."""

import secrets
from typing import Any

MOST_OVERTAKEN = 1000  # blocks. A heartbeat further back shows that the count itself went wrong


class Numbering:
    """The sender's side. `seq` counts blocks and `first` counts rows, both from 0 in each run."""

    def __init__(self) -> None:
        self.run, self._blocks, self._rows = secrets.randbits(48), 0, 0

    def block(self, rows: int) -> dict[str, Any]:
        keys = self.so_far()
        self._blocks, self._rows = self._blocks + 1, self._rows + rows
        return keys

    def so_far(self) -> dict[str, Any]:
        """For a heartbeat: the numbers that the next block will have."""
        return {"run": self.run, "seq": self._blocks, "first": self._rows}


class Gaps:
    """The receiver's side. It counts from the first message it gets of each run."""

    def __init__(self) -> None:
        self.run, self._seq, self._first = -1, 0, 0

    def is_repeat(self, header: dict[str, Any]) -> bool:
        return bool(header["run"] == self.run and header["seq"] < self._seq)

    def rows_lost_before(self, header: dict[str, Any], rows: int | None) -> int:
        """`rows` is None for a heartbeat. That sets the count right, unless newer messages have overtaken it."""
        if rows is None and self.is_repeat(header) and self._seq - header["seq"] < MOST_OVERTAKEN:
            return 0
        lost = max(0, header["first"] - self._first) if header["run"] == self.run else 0
        self.run, self._seq, self._first = (
            header["run"],
            header["seq"] + (rows is not None),
            header["first"] + (rows or 0),
        )
        return int(lost)
