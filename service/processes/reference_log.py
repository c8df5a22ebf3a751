"""The references that a driver took, for the console to copy into the ledger."""

import secrets
import time
from collections import deque

from sortline.drivers.references import Referenced

from ..control import Reply

REMEMBERED = 100
UNASKED = "the driver's own schedule"


class ReferenceLog:
    def __init__(self, sensor: Referenced | None) -> None:
        self._sensor, self._state = sensor, sensor.state if sensor else None
        self._entries = deque[Reply](maxlen=REMEMBERED)
        self._source = UNASKED

    def asked(self, request: Reply) -> None:
        self.review()
        if not (self._state and self._state.phase == "taking"):
            self._source = str(request.get("source") or "a request to the driver")[:200]

    def review(self) -> None:
        if self._sensor and (state := self._sensor.state) is not self._state:
            self._state = state
            if state.phase in ("accepted", "refused"):
                what = f"{state.kind} reference " + (f"refused: {state.reason}" if state.reason else "taken")
                self._entries.append(
                    {"id": secrets.token_hex(8), "unix_ns": time.time_ns(), "source": self._source, "what": what}
                )
                self._source = UNASKED

    def history(self, request: Reply) -> Reply:
        first = next((at + 1 for at, each in enumerate(self._entries) if each["id"] == request.get("after")), 0)
        return {"changes": list(self._entries)[first:]}
