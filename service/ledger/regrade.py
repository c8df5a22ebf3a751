"""What a past lot would have given under other rules, or under another calibration where spectra were kept."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortline.calibrations.errors import InputError
from sortline.calibrations.manifest import Trait
from sortline.calibrations.predictor import Predictor
from sortline.calibrations.status import Status
from sortline.drivers.actuator import Outcome
from sortline.drivers.sensor import Descriptor

from ..linefile.line import GradeKeys, Line
from ..linefile.rules import Rules
from ..programs import stored_calibration
from ..stages.grading import Grading, apply_cuts
from ..stages.program import Loaded, Program
from ..wire import ITEM, NO_GRADE
from .columns import ESTIMATE, unpack
from .log import grades_of
from .reading import as_stored, chunks_of, spans_of
from .store import Database, opened
from .words import lot_title

Grades = tuple[NDArray[Any], Sequence[str]]  # numbers, and their names
_CALIBRATIONS_OWN = [Status.OUTLIER.value, Status.UNSUITABLE.value]  # another may find nothing wrong


@dataclass
class Regraded:
    """The grade "" is no grade."""

    lot_items: int
    was: Counter[str] = field(default_factory=Counter)
    would_be: Counter[str] = field(default_factory=Counter)
    moves: Counter[tuple[str, str]] = field(default_factory=Counter)  # of the items whose grade would differ

    def add(self, was: Grades, would_be: Grades) -> None:
        old, new = (dict(enumerate(names)) | {NO_GRADE: ""} for _, names in (was, would_be))
        self.was.update(dict.fromkeys(was[1], 0))
        self.would_be.update(dict.fromkeys(would_be[1], 0))
        pairs = np.bincount(256 * was[0] + would_be[0])
        for pair in np.flatnonzero(pairs).tolist():
            before, after, items = old[pair // 256], new[pair % 256], int(pairs[pair])
            self.was[before] += items
            self.would_be[after] += items
            if before != after:
                self.moves[before, after] += items


def regrade(line: Line, lot: str, grades: Sequence[GradeKeys] | None, calibrations: Sequence[Loaded] = ()) -> Regraded:
    """Without `grades`, each item has the rules that it had. `calibrations` replace those of the same traits."""
    with opened(line) as database:
        found = Regraded(sum(span["items"] for span in spans_of(database, lot)))
        if calibrations:
            pairs = _from_spectra(line, database, lot, grades, calibrations)
        else:
            pairs = _from_estimates(database, lot, grades)
        for was, would_be in pairs:
            found.add(was, would_be)
    return found


def _from_estimates(
    database: Database, lot: str, grades: Sequence[GradeKeys] | None
) -> Iterator[tuple[Grades, Grades]]:
    known: dict[int, Rules] = {}
    for _, legend, columns in chunks_of(database, lot):
        if not (rules := known.get(id(legend))):
            # Rules need no more of a trait than these two.
            traits = [Trait.model_construct(name=n, classes=legend["classes"].get(n, ())) for n in legend["traits"]]
            rules = known[id(legend)] = Rules(grades or _own_grades(database, legend), traits)
        rows = np.zeros(len(columns["item"]), ITEM)
        results = np.empty((len(rows), len(legend["traits"]), 2), np.float32)
        for at, trait in enumerate(legend["traits"]):
            results[:, at, 0] = columns[ESTIMATE + trait]
        status = columns["status"].astype(np.uint8)
        status[(status == Status.OK.value) & np.isnan(results[:, rules.steps > 1, 0]).any(axis=1)] = Status.UNSUITABLE
        apply_cuts(rows, results, status, rules.cuts, rules.steps, rules.cells, np.zeros(256, np.uint8))
        counted = columns["outcome"] != Outcome.REPEAT.value
        yield (columns["grade"][counted], legend["grades"]), (rows["grade"][counted], rules.names)


def _from_spectra(
    line: Line, database: Database, lot: str, grades: Sequence[GradeKeys] | None, new: Sequence[Loaded]
) -> Iterator[tuple[Grades, Grades]]:
    listed = database.execute("SELECT id FROM spectra WHERE lot = ? ORDER BY id", (as_stored(lot),)).fetchall()
    if not listed:
        raise InputError(
            f"the ledger has no spectra of lot {lot_title(lot)}, so only --rules can regrade it. "
            f"For later lots, run `sortline ctl {line.path} spectra on`"
        )
    known: dict[object, tuple[Grading, list[Predictor]]] = {}
    for (number,) in listed:
        for row in database.execute("SELECT * FROM spectra WHERE id = ?", (number,)).fetchall():
            legend, key = json.loads(row["legend"]), (row["legend"], row["axis"], row["axis_unit"], row["signal"])
            if key not in known:
                program = _program(line, legend, grades or _own_grades(database, legend), new)
                grading = Grading(line.model_copy(update={"allow_unfit": True}), program)
                axis = tuple(np.frombuffer(row["axis"], "<f8").tolist())
                descriptor = Descriptor(axis=axis, axis_unit=row["axis_unit"], signal=row["signal"], live=False)
                known[key] = grading, grading.predictors(descriptor)
            (grading, predictors), columns = known[key], unpack(row["columns"], row["items"])
            rows = np.zeros(row["items"], ITEM)
            rows["status"] = np.where(np.isin(columns["status"], _CALIBRATIONS_OWN), 0, columns["status"])
            grading.grade(rows, np.frombuffer(bytearray(row["spectra"]), "<f4").reshape(len(rows), -1), predictors)
            yield (columns["grade"], legend["grades"]), (rows["grade"], grading.rules.names)


def _program(line: Line, legend: dict[str, Any], grades: Sequence[GradeKeys], new: Sequence[Loaded]) -> Program:
    """The workers' host has the calibrations that ran. Elsewhere, the rules tell if one is lacking."""
    paths = [stored_calibration(line, fingerprint) for fingerprint in legend["calibrations"]]
    anywhere = tuple(grade.model_copy(update={"outlet": line.default_outlet}) for grade in grades)  # nothing fires
    program = Program(tuple(Loaded.read(path) for path in paths if path.exists()), anywhere)
    return replace(program, calibrations=program.calibrations_with(new))


def _own_grades(database: Database, legend: dict[str, Any]) -> list[GradeKeys]:
    if grades := grades_of(database, legend["rules"]):
        return grades
    raise InputError(f"the ledger lacks the rules {legend['rules']} that this lot had. Give them with --rules")
