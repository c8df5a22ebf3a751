"""A process's log: one logfmt line an event on standard error, with its priority where that is the journal."""

import os
import sys
import syslog
import time
from collections.abc import MutableMapping
from typing import Any

import structlog

Event = MutableMapping[str, Any]
LOG_REPEAT_S = 5
_PRIORITIES = {"info": syslog.LOG_INFO, "warning": syslog.LOG_WARNING, "debug": syslog.LOG_DEBUG}


def open_log(process: str) -> Any:
    render = structlog.processors.LogfmtRenderer(
        key_order=["timestamp", "level", "process", "event"], drop_missing=True
    )
    steps: list[Any] = [_RateLimit(), structlog.processors.add_log_level]
    steps += [render, _with_priority] if _is_journal() else [structlog.processors.TimeStamper("iso"), render]
    return structlog.wrap_logger(structlog.WriteLogger(sys.stderr), steps).bind(process=process)


def _is_journal() -> bool:
    """A child whose output is redirected still inherits the variable."""
    stream = os.fstat(2)
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"


def _with_priority(logger: object, level: str, text: str) -> str:
    return f"<{_PRIORITIES.get(level, syslog.LOG_ERR)}>{text}"


class _RateLimit:
    """Warnings may come by the thousand. A change of state is logged at another level, and always."""

    def __init__(self) -> None:
        self._last_logged: dict[object, tuple[float, int]] = {}

    def __call__(self, logger: object, level: str, event: Event) -> Event:
        if level != "warning":
            return event
        key, now_s = (event["event"], event.get("reason")), time.monotonic()
        logged_s, skipped = self._last_logged.get(key, (-LOG_REPEAT_S, 0))
        if now_s - logged_s < LOG_REPEAT_S:
            self._last_logged[key] = logged_s, skipped + 1
            raise structlog.DropEvent
        self._last_logged[key] = now_s, 0
        return {**event, "repeats_not_logged": skipped} if skipped else event
