"""A GigE Vision camera as a sensor: each frame is one line, with a row a band."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import closing
from queue import SimpleQueue

import numpy as np

from ..errors import SetupError
from ..reconnecting import COMMAND_TIMEOUT_S, ReconnectingSensor
from ..sensor import SCAN, Scans
from .control import Control
from .settings import GigeSettings
from .setup import Setup, set_up
from .stream import Stream
from .timeline import UNCOUNTED_LINES, DeviceClock, FrameNumbers

POLL_US = 40_000
FIRST_FRAME_NS = 1_000_000_000
MOST_SPOILED = 10


class GigeCamera(ReconnectingSensor):
    def __init__(self, settings: GigeSettings) -> None:
        super().__init__(f"camera {settings.address}", has_trigger=settings.encoder_trigger is not None)
        self._settings, self._numbers = settings, FrameNumbers()
        self._requests: SimpleQueue[tuple[Sequence[str], Future[None]]] = SimpleQueue()
        self._last_frame_ns, self._spoiled = 0, False

    def set_features(self, features: Sequence[str]) -> None:
        """Blocks until the reading thread has set them."""
        done: Future[None] = Future()
        self._requests.put((features, done))
        try:
            done.result(COMMAND_TIMEOUT_S)
        except TimeoutError:
            done.cancel()
            raise OSError(f"{self._name} does not answer") from None

    def _silence(self) -> str:
        if self._spoiled:
            return "its frames arrive damaged: check packet_bytes against the network's MTU, and net.core.rmem_max"
        return "it sends no frames: check its power, its cable and the host's firewall"

    def _connection(self, triggered: bool) -> None:
        from .wavelengths import read_wavelengths_nm  # reading a line file should not import Spectral Python

        settings = self._settings
        wavelengths_nm = read_wavelengths_nm(settings.wavelengths) if settings.wavelengths else None
        with closing(Control(str(settings.address))) as control:
            setup = set_up(control, settings, wavelengths_nm, triggered)
            with closing(Stream(control, setup)) as stream:
                stream.start()
                self.fingerprint = setup.fingerprint
                self._describe(setup.descriptor, triggered)
                self._read_frames(control, stream, setup, triggered)
                stream.stop()

    def _read_frames(self, control: Control, stream: Stream, setup: Setup, triggered: bool) -> None:
        settings, clock, rate = self._settings, DeviceClock(), setup.lines_per_s or 0
        patience_ns = int(1e6 * settings.silence_ms + (1e9 / rate if rate else 1e3 * POLL_US))
        lag_ns = int(1e6 * (settings.latency_ms + (setup.descriptor.exposure_ms or 0) / 2))
        missed = max(int((time.monotonic_ns() - self._last_frame_ns) * rate / 1e9), 1)
        self._numbers.reconnect(UNCOUNTED_LINES if self._has_trigger else missed)
        self._expect(patience_ns + FIRST_FRAME_NS)
        while self._wanted(triggered):
            self._serve_requests(control)
            frame = stream.pop(POLL_US)
            self._spoiled = stream.spoiled_in_a_row >= MOST_SPOILED
            if frame is None:
                if triggered and not self._spoiled:
                    control.check()
                    self._deliver(None, patience_ns)
            elif (number := self._numbers.number(frame.frame_id)) is not None:
                self._last_frame_ns = clock.host_ns(frame.device_ns, frame.arrived_ns)
                row = number, self._last_frame_ns - lag_ns, number if triggered else math.nan, 0, 0, 0
                self._deliver(Scans(np.array([row], SCAN), frame.values), patience_ns)

    def _serve_requests(self, control: Control) -> None:
        while not self._requests.empty():
            features, done = self._requests.get()
            if done.set_running_or_notify_cancel():
                try:
                    for feature in features:
                        control.apply(feature)
                except (OSError, SetupError) as error:
                    done.set_exception(error)
                else:
                    done.set_result(None)
