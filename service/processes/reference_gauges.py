"""A driver's metrics of its lamp and its references. Each is NaN while there is nothing to tell."""

import math
import time

from prometheus_client import CollectorRegistry, Gauge

from sortline.drivers.references import Referenced
from sortline.drivers.sensor import Descriptor


class ReferenceGauges:
    def __init__(self, registry: CollectorRegistry, max_age_s: float, live: Referenced | None) -> None:
        self._live = live
        self._level = self._taken_s = self._first_span = math.nan
        for name, about, read in (
            ("lamp_level_ratio", "The latest white over the first.", lambda: self._level),
            ("references_timestamp_seconds", "When the references in use were taken.", self._taken_wall_s),
            ("references_max_age_seconds", "The age at which items stop being graded.", lambda: max_age_s),
            ("driver_preparing", "1 while it warms up or lacks references.", lambda: bool(live and live.problem)),
        ):
            Gauge(f"sortline_{name}", about, registry=registry).set_function(read)

    def describe(self, descriptor: Descriptor) -> None:
        self._taken_s = descriptor.references_ns / 1e9 if descriptor.references_ns else math.nan
        if self._live and self._live.lamp_level is not None:  # it remembers its first white across restarts
            self._level = self._live.lamp_level
        elif descriptor.references is not None:
            dark, white = descriptor.references
            span = float((white - dark).sum())
            self._first_span = self._first_span if self._first_span > 0 else span
            self._level = span / self._first_span if self._first_span > 0 else math.nan

    def _taken_wall_s(self) -> float:
        """Worked out at each scrape, so that a jump of the wall clock does not change their age."""
        return time.time() - time.monotonic() + self._taken_s
