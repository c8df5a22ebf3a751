"""A small shared file through which the injector tells the line's processes what is wrong now."""

import time
from pathlib import Path

import numpy as np

_FIELDS = np.dtype([("kind", "S24"), ("process", "S48"), ("from_ns", "i8"), ("until_ns", "i8"), ("wall_ns", "i8")])


class Board:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._fields = np.asarray(np.memmap(path, _FIELDS, "r+" if path.exists() else "w+", shape=1))

    def post(self, kind: str, process: str, lasts_s: float) -> None:
        fields, now_ns = self._fields, time.monotonic_ns()
        fields["until_ns"] = 0
        fields["kind"], fields["process"], fields["from_ns"] = kind, process, now_ns
        fields["until_ns"] = now_ns + int(1e9 * lasts_s)

    def fault_of(self, process: str) -> tuple[str, float]:
        """Its kind, or "", and the share of its time that has gone."""
        kind, target, from_ns, until_ns, _ = self._fields.item()
        if (now_ns := time.monotonic_ns()) >= until_ns or target.decode() != process:
            return "", 0
        return kind.decode(), (now_ns - from_ns) / (until_ns - from_ns)

    @property
    def wall_ns(self) -> int:
        """How far the wall clock has been set off."""
        return int(self._fields.item()[-1])

    def set_wall_clock(self, off_ns: int) -> None:
        self._fields["wall_ns"] = off_ns
