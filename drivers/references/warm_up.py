"""Keeps a cold lamp and detector from grading, without making a restarted driver wait again."""

import os
from contextlib import suppress
from pathlib import Path

COOLED_NS = 60_000_000_000  # out of sight for longer, the sensor may have been switched off
MARK_EVERY_NS = 10_000_000_000


class WarmUp:
    """The modification time of `mark` tells the next driver when the sensor was last seen warm."""

    def __init__(self, duration_s: float, mark: Path) -> None:
        self._duration_ns, self._mark = int(1e9 * duration_s), mark
        self._warm_ns = self._mark_due_ns = 0
        self._seen_ns: int | None = None

    def seen(self, now_ns: int, wall_ns: int) -> None:
        if self._seen_ns is None:
            lately = self._mark.exists() and 0 <= wall_ns - self._mark.stat().st_mtime_ns < COOLED_NS
            self._warm_ns = now_ns + (0 if lately else self._duration_ns)
        elif now_ns - self._seen_ns > COOLED_NS:
            self._warm_ns = now_ns + self._duration_ns
        self._seen_ns = now_ns
        if self._duration_ns and now_ns >= max(self._warm_ns, self._mark_due_ns):
            self._mark_due_ns = now_ns + MARK_EVERY_NS
            with suppress(OSError):  # without the mark, a restart only warms up again
                self._mark.parent.mkdir(parents=True, exist_ok=True)
                self._mark.touch()
                os.utime(self._mark, ns=(wall_ns, wall_ns))

    def left_s(self, now_ns: int) -> float:
        return max(self._warm_ns - now_ns, 0) / 1e9
