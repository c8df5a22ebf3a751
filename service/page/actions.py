"""What the page asks of the other processes, through the same verbs as `sortline ctl`."""

import hashlib
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from sortline.calibrations.errors import InputError
from sortline.calibrations.manifest import VERDICT_WORDS
from sortline.drivers.settings import Settings

from .. import changing
from ..control import Reply, ask
from ..linefile.line import GradeKeys, Line
from .cuts import histograms, moved, yield_of
from .pictures import pictures
from .recent import Recent, Sample

PROGRAM_S, PICTURES_S = 0.8, 0.2
ANSWER_S = 1


class Move(Settings):
    seen: str  # the `version` that the operator was looking at
    trait: str
    old: float
    new: float


class CutChange(Move):
    change: Literal["cut"]


class LotChange(Settings):
    change: Literal["lot"]
    lot: str


class CalibrationChange(Settings):
    change: Literal["promote", "rollback"]
    seen: str
    sensors: Annotated[list[str], Field(min_length=1)]


class ReferenceChange(Settings):
    change: Literal["reference"]
    kind: Literal["dark", "white"]
    sensors: Annotated[list[str], Field(min_length=1)]
    reset: bool = False


Change = Annotated[CutChange | LotChange | CalibrationChange | ReferenceChange, Field(discriminator="change")]


class Actions:
    def __init__(self, line: Line, recent: Recent) -> None:
        self._line, self._recent = line, recent
        self._changing = threading.Lock()
        self._known: dict[str, Reply] = {}  # each worker's last word, to draw with while it is away
        self.program = _Shared(self._program, PROGRAM_S)
        self._pictures = {name: _Shared(partial(self._look, name), PICTURES_S) for name in line.sensors}

    def pictures(self, sensor: str) -> Reply:
        return self._pictures[self._sensors([sensor])[0]].get()

    def preview(self, move: Move) -> Reply:
        sensors, samples = self._known, self._samples()
        now = _grades(sensors, move.seen)
        after = moved(now, move.trait, move.old, move.new)
        counts = [yield_of(grades, samples, sensors) for grades in (now, after)]
        return {
            "items": sum(len(sample.graded) for sample in samples.values()),
            "grades": [{"name": name, "now": counts[0][name], "after": counts[1][name]} for name in counts[0]],
            "histogram": next(each for each in histograms(after, samples, sensors) if each["name"] == move.trait),
        }

    def make(self, change: Change, source: str) -> Reply:
        if not self._changing.acquire(blocking=False):
            raise InputError("another change is under way. Wait for it, then try again")
        try:
            match change:
                case LotChange():
                    changing.change(self._line, source, "lot", lot=change.lot)
                case CutChange():
                    grades = moved(_grades(self._every_worker(), change.seen), change.trait, change.old, change.new)
                    changing.change(self._line, source, "rules", grades=[grade.model_dump() for grade in grades])
                case CalibrationChange():
                    _refuse_if_changed(self._every_worker(), change.seen)
                    changing.change(self._line, source, change.change, change.sensors)
                case ReferenceChange():
                    sensors = self._sensors(change.sensors)
                    refusals = changing.take_references(self._line, source, sensors, change.kind, change.reset)
                    return {"refusals": refusals}
            return {}
        finally:
            self.program.expire()
            self._changing.release()

    def _sensors(self, names: list[str]) -> list[str]:
        if unknown := set(names) - self._line.sensors.keys():
            raise InputError(f"the line has no sensor {unknown.pop()!r:.40}")
        return list(dict.fromkeys(names))

    def _samples(self) -> dict[str, Sample]:
        with self._recent.lock:
            self._recent.catch_up()
            return dict(self._recent.samples)

    def _ask_workers(self) -> list[str]:
        """Returns those that do not answer."""
        sensors = changing.status(self._line, ANSWER_S)["sensors"]
        self._known = self._known | {name: sensor for name, sensor in sensors.items() if "error" not in sensor}
        return [name for name, sensor in sensors.items() if "error" in sensor]

    def _every_worker(self) -> dict[str, Reply]:
        if silent := self._ask_workers():
            raise InputError(f"the worker of sensor {silent[0]} does not answer. Nothing was changed")
        return self._known

    def _program(self) -> Reply:
        silent, sensors, samples = self._ask_workers(), self._known, self._samples()
        first = next(iter(sensors.values()), {"rules": "", "grades": []})
        grades = [GradeKeys.model_validate(grade) for grade in first["grades"]]
        alike = {name: sensor for name, sensor in sensors.items() if sensor["rules"] == first["rules"]}
        shown = ("lot", "calibrations", "shadow", "previous", "comparison", "traits", "what", "source", "unix_ns")
        return {
            "version": _version(sensors),
            "silent": silent,
            "verdicts": VERDICT_WORDS,
            "grades": list(dict.fromkeys(grade.name for grade in grades)),
            "histograms": histograms(grades, samples, alike),
            "sensors": [
                {"name": name, "camera": bool(keys.camera)} | {key: sensors[name][key] for key in shown}
                for name, keys in self._line.sensors.items()
                if name in sensors
            ],
        }

    def _look(self, sensor: str) -> Reply:
        try:
            glimpse = ask(self._line, f"worker.{sensor}", "glimpse", timeout_s=ANSWER_S)
        except InputError:
            return {"error": "This sensor's worker does not answer"}
        return pictures(glimpse, self._line.sensors[sensor].camera)


class _Shared:
    """One answer for all panels, so that more of them cost the line no more. None waits behind a slow one."""

    def __init__(self, make: Callable[[], Reply], keep_s: float) -> None:
        self._make, self._keep_s, self._lock = make, keep_s, threading.Lock()
        self._reply: Reply | None = None
        self._until_s = 0.0

    def get(self) -> Reply:
        if (reply := self._reply) is not None and self._lock.locked():
            return reply
        with self._lock:
            if self._reply is None or time.monotonic() >= self._until_s:
                self._reply = self._make()
                self._until_s = time.monotonic() + self._keep_s
            return self._reply

    def expire(self) -> None:
        with self._lock:
            self._reply = None


def _version(sensors: dict[str, Reply]) -> str:
    parts = [
        [sensors[name][key] for key in ("rules", "calibrations", "shadow", "previous")] for name in sorted(sensors)
    ]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _refuse_if_changed(sensors: dict[str, Reply], seen: str) -> None:
    if not sensors or _version(sensors) != seen:
        raise InputError("someone changed the rules or a calibration meanwhile. Close this, and look again")


def _grades(sensors: dict[str, Reply], seen: str) -> list[GradeKeys]:
    _refuse_if_changed(sensors, seen)
    if len({sensor["rules"] for sensor in sensors.values()}) > 1:
        raise InputError("the sensors sort by different rules. Give them the same with `sortline ctl LINE rules`")
    return [GradeKeys.model_validate(grade) for grade in next(iter(sensors.values()))["grades"]]
