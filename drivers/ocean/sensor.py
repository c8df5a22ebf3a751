"""An Ocean spectrometer as a sensor of one lane."""

import math
import time
from contextlib import suppress

import numpy as np

from ..errors import SetupError
from ..reconnecting import ReconnectingSensor
from ..sensor import SCAN, ScanFlag, Scans
from .sequences import Sequences
from .settings import OceanSettings

SET_UP_NS = 5_000_000_000


class _Unwanted(Exception):
    """Ends a read that is under way."""


class OceanSpectrometer(ReconnectingSensor):
    def __init__(self, settings: OceanSettings) -> None:
        name = f"spectrometer {settings.address or settings.serial or 'on USB'}"
        super().__init__(name, has_trigger=settings.trigger_mode != 0)
        self._settings, self._sequences = settings, Sequences(settings.scans_per_item)

    def _connection(self, triggered: bool) -> None:
        try:
            from .link import connect
        except ModuleNotFoundError as error:
            raise SetupError(f"{error.name} is missing: pip install 'sortline[ocean]'") from None
        settings, armed = self._settings, False
        patience_ns = int(1e6 * (settings.silence_ms + 2 * settings.exposure_ms))
        lag_ns = int(1e6 * (settings.latency_ms + settings.exposure_ms / 2))

        def waiting() -> None:
            if armed:
                self._deliver(None, patience_ns)
            if not self._wanted(triggered):
                raise _Unwanted

        self._expect(SET_UP_NS + settings.stale_scans * patience_ns)
        with suppress(_Unwanted), connect(settings, waiting) as link:
            descriptor = link.set_up(triggered)
            self.fingerprint, armed = link.fingerprint, triggered
            self._describe(descriptor, triggered)
            self._sequences.restart(int(1e6 * settings.item_gap_ms) if triggered and settings.item_gap_ms else None)
            while self._wanted(triggered):
                values = link.scan()
                stamp_ns, scans = time.monotonic_ns() - lag_ns, None
                if place := self._sequences.place(stamp_ns):
                    row = place.item, stamp_ns, math.nan, 0, place.scan, ScanFlag.SPOILED * place.spoiled
                    scans = Scans(np.array([row], SCAN), values)
                self._deliver(scans, patience_ns)
