"""A worker's side of a change. Another thread prepares it while sorting goes on, and it is made between blocks."""

import tempfile
import unicodedata
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, ValidationError

from sortline.calibrations.errors import InputError

from ..control import Reply
from ..linefile.keys import Keys
from ..linefile.line import Grades, Line
from ..linefile.reading import read_line
from ..programs import Programs, Stored, as_filed
from ..stages.plan import Plan
from ..stages.program import Loaded, Program, fingerprints
from ..stages.worker import Worker

Text = Annotated[str, Field(max_length=200)]
OVERTAKEN = "another change or a restart came in between. Ask again"


def _one_line(name: str) -> str:
    if any(unicodedata.category(character) == "Cc" for character in name):
        raise ValueError("its name has a tab, a line break or another control character")
    return name


class Request(Keys):
    verb: str
    id: Annotated[str, Field(min_length=1, max_length=64)]
    source: Text
    line_file: str | None = None  # two files may give their lines the same name
    change: Literal["lot", "rules", "calibration", "shadow", "promote", "rollback", "reload"]
    lot: Annotated[str, Field(max_length=100), AfterValidator(_one_line)] = ""
    grades: Grades = Field(default_factory=list)
    files: Annotated[list[tuple[Text, bytes]], Field(max_length=32)] = Field(default_factory=list)


class Changes:
    def __init__(self, line: Line, sensor: str, worker: Worker, programs: Programs) -> None:
        self._line, self._sensor, self._worker, self._programs = line, sensor, worker, programs
        self._thread = ThreadPoolExecutor(1)
        self._pending: tuple[str, Future[tuple[Plan, Stored]]] | None = None
        self.verbs = {
            "prepare": self._prepare,
            "commit": self._commit,
            "status": self._status,
            "history": self._history,
        }

    @property
    def latest(self) -> str:
        return self._programs.stored.changes[-1].id

    def _made(self, change: object) -> bool:
        return any(each.id == change for each in self._programs.stored.changes)

    def _prepare(self, request: Reply) -> Reply:
        """Asked again with the same id, it only says how far it is."""
        if self._made(request.get("id")):
            return {"state": "made"}
        if not self._pending or self._pending[0] != request.get("id"):
            if "change" not in request:
                raise InputError(OVERTAKEN)
            if not self._line.network.host and request.get("line_file") not in (None, str(self._line.path.resolve())):
                raise InputError(f"the running line named {self._line.name} is {self._line.path}. Use that file")
            try:
                wanted = Request.model_validate(request)
            except ValidationError as error:
                first = error.errors()[0]
                raise InputError(
                    f"{'.'.join(map(str, first['loc']))}: {first['msg'].removeprefix('Value error, ')}"
                ) from None
            self._pending = wanted.id, self._thread.submit(self._build, wanted, self._worker.plan.program)
        if not self._pending[1].done():
            return {"state": "working"}
        if failure := self._pending[1].exception():  # whatever it is, the old program keeps running
            raise InputError(str(failure) if isinstance(failure, InputError | OSError) else repr(failure))
        return {"state": "ready"}

    def _commit(self, request: Reply) -> Reply:
        if not self._made(request.get("id")):
            if not self._pending or self._pending[0] != request.get("id") or self._prepare(request)["state"] != "ready":
                raise InputError(OVERTAKEN)
            plan, stored = self._pending[1].result()
            self._programs.keep_draft(stored)
            self._worker.use(plan)
            self._pending = None
            self._thread.submit(self._programs.sync)
        return {"state": "made"}

    def _build(self, request: Request, old: Program) -> tuple[Plan, Stored]:
        filed: dict[str, Any] = {}
        if request.change in ("rules", "calibration", "promote", "rollback"):
            with suppress(InputError, KeyError):  # an edit from before this change must not undo it at the next start
                part = "filed_rules" if request.change == "rules" else "filed_calibrations"
                filed = {part: as_filed(Program.filed(read_line(self._line.path), self._sensor))[part]}
        match request.change:
            case "lot":
                new, what = replace(old, lot=request.lot), f"lot {request.lot}" if request.lot else "end of the lot"
            case "rules":
                new, what = replace(old, grades=tuple(request.grades)), "new grade rules"
            case "calibration":
                new = _with_live(old, old.calibrations_with(loaded := _load(request.files)))
                what = f"calibration {_names(loaded)}"
            case "shadow":
                loaded = _load(request.files)
                new = replace(old, shadow=old.calibrations_with(loaded) if loaded else None)
                what = f"shadow {_names(loaded)}" if loaded else "end of the shadow"
            case "promote" if old.shadow:
                new, what = _with_live(old, old.shadow), f"promotion of {_names(old.shadow)}"
            case "rollback" if old.previous is not None:
                new = replace(old, calibrations=old.previous, previous=None)
                what = f"rollback to {_names(old.previous)}"
            case "reload":
                filed = as_filed(read := Program.filed(self._read_again(), self._sensor))
                new, what = replace(_with_live(old, read.calibrations), grades=read.grades), "reload of the line file"
            case _:
                raise InputError(f"there is no {'shadow' if request.change == 'promote' else 'earlier'} calibration")
        plan, stored = self._worker.prepare(new), self._programs.record(new, request.id, request.source, what, **filed)
        self._programs.write_draft(new, stored)
        return plan, stored

    def _read_again(self) -> Line:
        line = read_line(self._line.path)
        if fixed := [key for key, value in _fixed(line).items() if value != _fixed(self._line)[key]]:
            raise InputError(f"{line.path}: a change to {', '.join(fixed)} needs a restart of the line")
        return line

    def _status(self, request: Reply) -> Reply:
        plan, last = self._worker.plan, self._programs.stored.changes[-1]
        fields = {"name", "unit", "classes", "half_interval"}
        return last.model_dump(exclude_defaults=True) | {
            "traits": [trait.model_dump(include=fields) | {"verdict": trait.verdict} for trait in plan.grading.traits],
            "comparison": plan.shadow and plan.shadow.comparison() | {"problem": plan.shadow_unsuitable},
        }

    def _history(self, request: Reply) -> Reply:
        changes = self._programs.stored.changes
        first = next((at + 1 for at, each in enumerate(changes) if each.id == request.get("after")), 0)
        return {"changes": [each.model_dump(exclude_defaults=True) for each in changes[first:]]}


def _fixed(line: Line) -> dict[str, Any]:
    return line.model_dump(exclude={"calibrations": True, "grades": True, "sensors": {"__all__": {"calibrations"}}})


def _with_live(program: Program, calibrations: tuple[Loaded, ...]) -> Program:
    if fingerprints(calibrations) == fingerprints(program.calibrations):
        return program
    return replace(program, calibrations=calibrations, shadow=None, previous=program.calibrations)


def _names(calibrations: tuple[Loaded, ...]) -> str:
    return ", ".join(each.name for each in calibrations) or "none"


def _load(files: list[tuple[str, bytes]]) -> tuple[Loaded, ...]:
    loaded = []
    for name, content in files:
        with tempfile.NamedTemporaryFile() as file:
            file.write(content)
            file.flush()
            try:
                loaded.append(Loaded.read(Path(file.name), name))
            except InputError as error:
                raise InputError(str(error).replace(file.name, name)) from None
    return tuple(loaded)
