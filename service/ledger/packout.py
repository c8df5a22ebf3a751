"""A lot's counts and distributions, from the sums that were kept as it ran. No item is read."""

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..linefile.line import Line
from ..stages.shadow import SUFFIX
from .batch import Gap
from .histogram import Histogram
from .log import grades_of
from .reading import as_stored, spans_of
from .store import Database, opened

NO_GRADE = "no grade"
AS_MEANT = ("passed", "fired")
LISTED = 50  # gaps, and changes


@dataclass
class PackOut:
    """A second sight of one fruit counts only under `repeats`."""

    lot: str
    first_unix_ns: int
    last_unix_ns: int
    items: int = 0
    repeats: int = 0
    expired: int = 0  # counted here, but past retention
    by_grade: Counter[str] = field(default_factory=Counter)  # "" for no grade
    by_lane: dict[int, Counter[str]] = field(default_factory=dict)
    by_outlet: Counter[str] = field(default_factory=Counter)  # those that it reached, by the sink's word
    ungraded: Counter[str] = field(default_factory=Counter)  # by status
    missed: Counter[str] = field(default_factory=Counter)  # by outcome
    quantities: dict[str, Histogram] = field(default_factory=dict)  # these two are of the items that have a grade
    classes: dict[str, Counter[str]] = field(default_factory=dict)
    cuts: dict[str, set[float]] = field(default_factory=dict)
    programs: Counter[tuple[str, tuple[str, ...], str]] = field(default_factory=Counter)  # sensor, calibrations, rules
    gaps: list[Gap] = field(default_factory=list)  # the first few
    gap_count: int = 0
    gap_items: int = 0  # as far as is known, and of any lot

    def summary(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("cuts", "programs")} | {
            "quantities": {name: statistics(histogram) for name, histogram in self.quantities.items()},
            "gaps": [gap._asdict() for gap in self.gaps],
        }


def statistics(histogram: Histogram) -> dict[str, float]:
    return {
        "mean": histogram.mean,
        "deviation": histogram.deviation,
        "lowest": histogram.lowest,
        **{f"p{percent}": histogram.quantile(percent / 100) for percent in (5, 50, 95)},
        "highest": histogram.highest,
    }


def pack_out(line: Line, name: str) -> PackOut:
    with opened(line) as database:
        database.execute("BEGIN")  # so that the figures agree with each other while the lot grows
        spans = spans_of(database, name)
        found = PackOut(as_stored(name), min(s["first_unix_ns"] for s in spans), max(s["last_unix_ns"] for s in spans))
        for span in spans:
            _add_span(found, span)
        _add_counts(found, database)
        _add_gaps(found, database)
        for rules in {rules for _, _, rules in found.programs}:
            for grade in grades_of(database, rules) or ():
                for trait, condition in grade.when.items():
                    if not isinstance(condition, list):
                        found.cuts.setdefault(trait, set()).update(condition.model_dump(exclude_none=True).values())
    return found


def _add_span(found: PackOut, span: Any) -> None:
    legend = json.loads(span["legend"])
    found.items += span["items"]
    found.expired += span["expired"]
    found.by_grade.update(dict.fromkeys(legend["grades"], 0))  # in the rules' order
    found.programs[span["sensor"], tuple(legend["calibrations"]), legend["rules"]] += span["items"]
    for trait, stored in json.loads(span["histograms"]).items():
        histogram = Histogram(**stored)
        if trait.endswith(SUFFIX):
            continue
        if labels := legend["classes"].get(trait):
            counts = np.bincount(np.rint(histogram.edges[:-1]).astype(int), histogram.counts, len(labels))
            found.classes.setdefault(trait, Counter()).update(dict(zip(labels, map(int, counts), strict=True)))
        else:
            found.quantities[trait] = (
                histogram.merged(found.quantities[trait]) if trait in found.quantities else histogram
            )


def _add_counts(found: PackOut, database: Database) -> None:
    for lane, status, grade, outlet, outcome, items in database.execute(
        "SELECT lane, status, grade, outlet, outcome, sum(counts.items) FROM spans JOIN counts ON span = id"
        " WHERE lot = ? GROUP BY 1, 2, 3, 4, 5 ORDER BY 1, 4",
        (found.lot,),
    ):
        if outcome == "repeat":
            found.repeats += items
            continue
        found.by_grade[grade] += items
        found.by_lane.setdefault(lane, Counter())[grade] += items
        if status != "ok":
            found.ungraded[status] += items
        if outcome in AS_MEANT:
            found.by_outlet[outlet] += items
        else:
            found.missed[outcome] += items


def _add_gaps(found: PackOut, database: Database) -> None:
    for row in database.execute(
        # A lot begins with its change, which may lie in a gap before its first stored item.
        "SELECT from_unix_ns, to_unix_ns, items, cause FROM gaps WHERE EXISTS (SELECT 1 FROM spans WHERE lot = ?"
        " AND last_unix_ns >= from_unix_ns AND (first_unix_ns <= to_unix_ns OR EXISTS"
        " (SELECT 1 FROM changes WHERE changes.change = spans.change AND unix_ns <= to_unix_ns)))",
        (found.lot,),
    ):
        found.gap_count += 1
        found.gap_items += row["items"] or 0
        if len(found.gaps) < LISTED:
            found.gaps.append(Gap(*row))
