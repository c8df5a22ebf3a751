"""Wraps a sensor that gives counts, and adds references to its descriptor."""

import hashlib
import math
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from ..errors import SetupError
from ..sensor import Descriptor, Scans, Sensor
from .average import Average
from .checks import accept
from .presenting import HasFeatures, free_run, move
from .settings import Kind, Presenter, ReferenceSettings
from .store import Held, Reference, load, save
from .warm_up import WarmUp

KINDS: tuple[Kind, ...] = ("dark", "white")
RETRY_NS = 60_000_000_000  # after a refusal, or a shutter or tile that did not go back
LONG_AGO_NS = -(10**18)


class State(NamedTuple):
    phase: Literal["idle", "taking", "accepted", "refused"]
    kind: Kind | None = None
    reason: str = ""


class Referenced:
    """Call it from one thread. What blocks (moving, waiting, saving) runs on a helper thread, one job at a time."""

    def __init__(
        self,
        sensor: Sensor,
        settings: ReferenceSettings,
        store: Path,
        clock_ns: Callable[[], int] = time.monotonic_ns,
        wall_ns: Callable[[], int] = time.time_ns,
    ) -> None:
        self._sensor, self._settings, self._store = sensor, settings, store
        self._clock_ns, self._wall_ns = clock_ns, wall_ns
        self._presenters: dict[Kind, Presenter] = {k: p for k in KINDS if (p := getattr(settings, k))}
        if any(p.features or p.features_after for p in self._presenters.values()) and not isinstance(
            sensor, HasFeatures
        ):
            raise SetupError("only a GigE Vision camera has features: present the reference with a command")
        self.state = State("idle")
        self._bare: Descriptor | None = None  # the sensor's own, if it gives counts
        self._held = Held("")
        self._warm_up = WarmUp(settings.warm_up_s, store.with_name(f"{store.name}.warm"))
        self._helper = ThreadPoolExecutor(1)
        self._job: Future[Held | None] | None = None
        self._average: Average | None = None
        self._stuck = ""  # why a shutter or tile may still be in the way
        self._clear_ns = self._restore_ns = 0
        self._retry_ns = dict.fromkeys(KINDS, 0)
        self._closing = False

    @property
    def problem(self) -> str:
        if self._bare is None:
            return ""
        if self._job or self._clock_ns() < self._clear_ns:
            return "taking references"
        if self._stuck:
            return f"the shutter or tile may be in the way: {self._stuck}"
        if self._warm_up.left_s(self._clock_ns()):
            return "warming up"
        missing = [kind for kind in KINDS if not self._valid(kind)]
        if not missing or self._bare.references is not None:
            return ""
        refusal = f" (the last {self.state.kind} was refused: {self.state.reason})" if self.state.reason else ""
        return f"no valid {' or '.join(missing)} reference for these settings{refusal}"

    @property
    def lamp_level(self) -> float | None:
        _, dark, white, first_span = self._held
        if not (dark and white) or first_span is None:
            return None
        return float((white.counts - dark.counts).sum() / first_span.sum())

    def take(self, kind: Kind, reset: bool = False) -> State:
        """Starts, and returns at once. `reset` accepts a new lamp or tile: a white becomes the first one."""
        if self._job:
            return self.state if self.state[:2] == ("taking", kind) else State("refused", kind, "the sensor is busy")
        if self._bare is None:
            self.state = State("refused", kind, "the sensor is not connected, or does not give counts")
        elif left_s := self._warm_up.left_s(self._clock_ns()):
            self.state = State("refused", kind, f"warming up for another {math.ceil(left_s)} s")
        elif kind == "white" and not self._valid("dark"):
            self.state = State("refused", kind, "take the dark reference first")
        else:
            self.state = State("taking", kind)
            self._job = self._helper.submit(self._take, kind, reset, self._bare, self._held)
        return self.state

    def read(self, timeout_s: float) -> Descriptor | Scans | None:
        if self._job and self._job.done() and self._finish(self._job):
            return self._described()
        found = self._sensor.read(timeout_s)
        if isinstance(found, Descriptor):
            return self._adopt(found)
        if self._bare is None:
            return found
        now_ns = self._clock_ns()
        self._warm_up.seen(now_ns, self._wall_ns())
        if found and (average := self._average):
            average.add(found)
        if self._job or self._stuck or self._warm_up.left_s(now_ns):
            found = None
        elif found and found.rows["stamp_ns"].min(initial=self._clear_ns) < self._clear_ns:
            clear = found.rows["stamp_ns"] >= self._clear_ns
            found = Scans(found.rows[clear], found.values[clear]) if clear.any() else None
        self._start_what_is_due(now_ns)
        return found

    def close(self) -> None:
        self._closing = True
        self._helper.shutdown()  # which waits for the shutter to open again
        self._sensor.close()

    def _adopt(self, bare: Descriptor) -> Descriptor:
        if bare.signal != "counts":
            self._bare = None
            return bare
        facts = bare.axis, bare.axis_unit, bare.exposure_ms, bare.lanes, bare.pixels
        setup = hashlib.sha256(repr((facts, getattr(self._sensor, "fingerprint", ""))).encode()).hexdigest()
        if setup != self._held.setup:
            if not self._held.setup and self._presenters:  # a driver that was killed may have left the shutter closed
                self._job = self._helper.submit(self._restore, *self._presenters.values())
            self._average, now_ns = None, self._clock_ns()
            held = load(self._store, setup, (len(bare.axis), bare.pixels or bare.lanes), self._wall_ns() - now_ns)
            # One from the future has no known age: the wall clock was set back.
            dark, white = (
                r._replace(taken_ns=LONG_AGO_NS) if r and r.taken_ns > now_ns else r for r in (held.dark, held.white)
            )
            self._held = held._replace(dark=dark, white=white)
        self._bare = bare
        self._warm_up.seen(self._clock_ns(), self._wall_ns())
        return self._described()

    def _valid(self, kind: Kind) -> Reference | None:
        reference = self._held.dark if kind == "dark" else self._held.white
        return reference if reference and reference.taken_ns >= 0 else None

    def _described(self) -> Descriptor:
        assert self._bare is not None
        dark, white = self._valid("dark"), self._valid("white")
        if not (dark and white):
            return self._bare
        references = np.array([r.counts if self._bare.pixels else r.counts.T for r in (dark, white)], order="C")
        taken_ns = min(dark.taken_ns, white.taken_ns)
        return self._bare.model_copy(update={"references": references, "references_ns": taken_ns})

    def _start_what_is_due(self, now_ns: int) -> None:
        if self._job or now_ns < self._clear_ns:
            return
        if self._stuck:
            if now_ns >= self._restore_ns:
                self._job = self._helper.submit(self._restore, *self._presenters.values())
            return
        for kind, presenter in self._presenters.items():
            reference = self._valid(kind)
            due = not reference or (presenter.every_s and now_ns - reference.taken_ns >= 1e9 * presenter.every_s)
            able = (kind == "dark" or self._valid("dark")) and not self._warm_up.left_s(now_ns)
            if due and able and now_ns >= self._retry_ns[kind]:
                self.take(kind)
                return

    def _finish(self, job: Future[Held | None]) -> bool:
        """True if the references changed."""
        self._job, now_ns, kind = None, self._clock_ns(), self.state.kind
        self._restore_ns = now_ns + RETRY_NS
        try:
            held = job.result()
            if held and (held.setup != self._held.setup or self._bare is None):
                raise SetupError("the sensor's settings changed meanwhile")
        except (OSError, SetupError) as error:
            assert kind is not None, "only taking raises"
            self.state, self._retry_ns[kind] = State("refused", kind, str(error)), now_ns + RETRY_NS
            return False
        if held:
            self._held, self.state = held, State("accepted", kind)
        return held is not None

    def _take(self, kind: Kind, reset: bool, bare: Descriptor, held: Held) -> Held:
        settings, presenter = self._settings, self._presenters.get(kind)
        try:
            free_run(self._sensor, True)
            if presenter:
                move(self._sensor, presenter.features, presenter.command, settings.reference_timeout_s)
            taken_ns = self._clock_ns() + int(1e6 * settings.settle_ms)
            give_up_ns = taken_ns + 1e9 * settings.reference_timeout_s
            average = self._average = Average(bare, settings.reference_scans, taken_ns)
            while not average.done.wait(0.02):
                if self._held.setup != held.setup:
                    raise SetupError("the sensor's settings changed meanwhile")
                if self._closing or self._clock_ns() > give_up_ns:
                    raise SetupError(f"{settings.reference_scans} scans did not come within reference_timeout_s")
        finally:
            self._average = None
            self._restore(*([presenter] if presenter else []))
        held = accept(kind, average, taken_ns, held, bare, settings, reset)
        save(self._store, held, self._wall_ns() - self._clock_ns())
        return held

    def _restore(self, *presenters: Presenter) -> None:
        stuck, timeout_s = "", self._settings.reference_timeout_s
        for presenter in presenters:
            try:
                move(self._sensor, presenter.features_after, presenter.command_after, timeout_s)
            except (OSError, SetupError) as error:
                stuck = str(error)
        try:
            free_run(self._sensor, False)
        except OSError as error:
            stuck = str(error)
        self._clear_ns = self._clock_ns() + int(1e6 * self._settings.settle_ms * bool(presenters))
        self._stuck = stuck or (self._stuck if len(presenters) < len(self._presenters) else "")
