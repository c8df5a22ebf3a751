"""Keeps each worker's program and its changes on disk, so that a restarted worker sorts as it did before."""

import os
import secrets
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from sortline.calibrations.archive import save
from sortline.calibrations.errors import InputError

from .folders import state_dir
from .linefile.keys import Keys
from .linefile.line import GradeKeys, Line
from .linefile.rules import rules_fingerprint
from .stages.grading import Grading
from .stages.program import Loaded, Program, fingerprints

KEPT_CHANGES = 100
FILE = "line file"  # as the source of a change


class Named(Keys):
    name: str
    fingerprint: Annotated[str, Field(pattern=r"^[0-9a-f]{12}$")]


class Change(Keys):
    """When, by whom and what, and the whole program that followed."""

    id: str
    unix_ns: int
    source: str
    what: str
    lot: str
    rules: str
    grades: list[GradeKeys]
    calibrations: list[Named]
    shadow: list[Named] | None
    previous: list[Named] | None


class Stored(Keys):
    format_version: Literal[1] = 1
    filed_calibrations: list[str]  # what the line file said, to tell when it has been edited
    filed_rules: str
    changes: Annotated[list[Change], Field(min_length=1)]


def stored_calibration(line: Line, fingerprint: str) -> Path:
    """Every calibration that has decided an item on this host is kept here."""
    return state_dir(line) / "calibrations" / f"{fingerprint}.cal"


class Programs:
    def __init__(self, line: Line, sensor: str) -> None:
        self._line, self._sensor, self._path = line, sensor, state_dir(line) / f"program.{sensor}.json"
        self._draft = self._path.with_suffix(".draft")
        self.stored: Stored

    def at_start(self) -> tuple[Program, Stored | None]:
        """The program as last changed, but for parts of the line file edited since. And a record to keep, if so."""
        filed = Program.filed(self._line, self._sensor)
        Grading(self._line, filed, self._line.path)
        if not self._path.exists():
            self.stored = Stored(changes=[_change(filed, secrets.token_hex(8), FILE, "first start")], **as_filed(filed))
            return filed, self.stored
        try:
            self.stored = Stored.model_validate_json(self._path.read_bytes())
            program, edited = self._merged(filed)
            Grading(self._line, program)
        except (ValidationError, OSError, InputError) as error:
            cause = error if isinstance(error, InputError) else "it is damaged, or of a later sortline"
            raise InputError(
                f"{self._path}: these changes, made while the line ran, cannot hold: {cause}. "
                "Delete it to sort by the line file alone"
            ) from error
        if not edited:
            return program, None
        what = f"new {' and '.join(edited)}"
        self.stored = self.record(program, secrets.token_hex(8), FILE, what, **as_filed(filed))
        return program, self.stored

    def _merged(self, filed: Program) -> tuple[Program, list[str]]:
        stored = self.stored
        last, edited = stored.changes[-1], []
        program = replace(filed, lot=last.lot)
        if stored.filed_calibrations != fingerprints(filed.calibrations):
            edited.append("calibrations")
            program = replace(program, previous=self._spare(last.calibrations, filed))
        else:
            shadow, previous = self._spare(last.shadow, filed), self._spare(last.previous, filed)
            live = self._load(last.calibrations, filed)
            program = replace(program, calibrations=live, shadow=shadow, previous=previous)
        if stored.filed_rules != rules_fingerprint(filed.grades):
            edited.append("grades")
        else:
            program = replace(program, grades=tuple(last.grades))
        return program, edited

    def record(self, program: Program, change: str, source: str, what: str, **filed: object) -> Stored:
        """`filed` has the fields of Stored for each part of the line file that this change overrules as it is now."""
        changes = [*self.stored.changes[1 - KEPT_CHANGES :], _change(program, change, source, what)]
        return self.stored.model_copy(update={"changes": changes, **filed})

    def write_draft(self, program: Program, stored: Stored) -> None:
        """The slow part of keeping it."""
        for each in *program.calibrations, *(program.shadow or ()):
            if not (path := stored_calibration(self._line, each.fingerprint)).exists():
                path.parent.mkdir(exist_ok=True)
                save(each.calibration, own := path.with_suffix(f".{self._sensor}.cal"))  # workers share the folder
                _sync(own)
                own.replace(path)
        self._draft.write_text(stored.model_dump_json(), "utf-8")
        _sync(self._draft)

    def keep_draft(self, stored: Stored) -> None:
        self._draft.replace(self._path)
        self.stored = stored

    def sync(self) -> None:
        _sync(self._path.parent)

    def _spare(self, entries: list[Named] | None, filed: Program) -> tuple[Loaded, ...] | None:
        """They decide nothing, so their loss must not stop the sorting."""
        try:
            return None if entries is None else self._load(entries, filed)
        except InputError:
            return None

    def _load(self, entries: list[Named], filed: Program) -> tuple[Loaded, ...]:
        ready = {each.fingerprint: each for each in filed.calibrations}
        return tuple(
            ready.get(entry.fingerprint) or Loaded.read(stored_calibration(self._line, entry.fingerprint), entry.name)
            for entry in entries
        )


def as_filed(filed: Program) -> dict[str, Any]:
    return {"filed_calibrations": fingerprints(filed.calibrations), "filed_rules": rules_fingerprint(filed.grades)}


def _change(program: Program, change: str, source: str, what: str) -> Change:
    live, shadow, previous = (
        None if group is None else [Named(name=each.name, fingerprint=each.fingerprint) for each in group]
        for group in (program.calibrations, program.shadow, program.previous)
    )
    return Change(
        id=change, unix_ns=time.time_ns(), source=source, what=what, lot=program.lot,
        rules=rules_fingerprint(program.grades), grades=list(program.grades),
        calibrations=live or [], shadow=shadow, previous=previous,
    )  # fmt: skip


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
