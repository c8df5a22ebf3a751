"""Finds one item, and says why it went where it did."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from sortline.calibrations.archive import load
from sortline.calibrations.errors import InputError
from sortline.calibrations.manifest import Trait

from ..client import Block
from ..linefile.line import GradeKeys, Line, RangeKeys
from ..programs import stored_calibration
from ..stages.shadow import SUFFIX
from ..wire import ITEM
from . import words
from .columns import ESTIMATE, PROBABILITY, unpack
from .log import calibration_names, grades_of
from .reading import as_stored
from .store import Database, opened


def find_items(line: Line, lane: int, item: int, lot: str | None, most: int) -> list[dict[str, Any]]:
    """Newest first. A driver numbers its items afresh at each start, so there may be several."""
    with opened(line) as database:
        found = list(islice(_matches(database, lane, item, lot), most))
        names = calibration_names(database)
        for each in found:
            each["calibration_names"] = [names.get(fingerprint) for fingerprint in each["calibrations"]]
            each["explanation"] = list(_sentences(line, each, grades_of(database, each["rules"]) or []))
    return found


def _matches(database: Database, lane: int, item: int, lot: str | None) -> Iterator[dict[str, Any]]:
    for chunk, sensor, packed_legend, change in database.execute(
        "SELECT chunks.id, sensor, legend, change FROM spans CROSS JOIN chunks ON span = spans.id"
        " WHERE :item BETWEEN spans.lowest_item AND spans.highest_item AND coalesce(lot = :lot, 1)"
        " AND EXISTS (SELECT 1 FROM counts WHERE counts.span = spans.id AND lane = :lane)"
        " AND :item BETWEEN chunks.lowest_item AND chunks.highest_item ORDER BY 1 DESC",
        {"item": item, "lane": lane, "lot": lot and as_stored(lot)},
    ).fetchall():
        legend = json.loads(packed_legend)
        for stored in database.execute("SELECT columns, items FROM chunks WHERE id = ?", (chunk,)).fetchall():
            columns = unpack(*stored)
            for at in np.flatnonzero((columns["item"] == item) & (columns["lane"] == lane))[::-1]:
                rows, results = np.zeros(1, ITEM), np.zeros((1, len(legend["traits"]), 2), np.float32)
                for name in columns.keys() & set(ITEM.names or ()):
                    rows[name] = columns[name][at]
                results[0, :, 0] = [columns[ESTIMATE + trait][at] for trait in legend["traits"]]
                (plain,) = Block("outcomes", sensor, legend, rows, results).items()
                chances = {trait: float(columns[PROBABILITY + trait][at]) for trait in legend["classes"]}
                chances.pop(f"grade{SUFFIX}", None)  # a grade has none
                unix_ns = int(columns["unix_ms"][at]) * 10**6
                sample = database.execute(
                    "SELECT number FROM samples WHERE (lane, item, unix_ns / 1000000) = (?, ?, ?)",
                    (lane, item, unix_ns // 10**6),
                ).fetchone()
                yield plain | {
                    "unix_ns": unix_ns,
                    "sensor": sensor,
                    "change": change,
                    "probabilities": {trait: chance for trait, chance in chances.items() if chance >= 0},
                    "for_lab": sample is not None,
                    "sample": sample and sample[0],
                }


def _sentences(line: Line, item: dict[str, Any], grades: list[GradeKeys]) -> Iterator[str]:
    lot = words.lot_title(item["lot"])
    yield f"Item {item['item']} on lane {item['lane']}, lot {lot}, decided at {words.when(item['unix_ns'])}."
    for name, fingerprint in zip(item["calibration_names"], item["calibrations"], strict=True):
        yield f"Calibration: {name or 'its name was not logged'} ({fingerprint})."
    rule = next((grade for grade in grades if grade.name == item["grade"] and _takes(grade, item["estimates"])), None)
    yield from _estimates(line, item, rule)
    if item["grade"] is None:
        reason = f"{words.STATUSES[item['status']]} ({item['status']})"
        yield f"It has no grade, because {reason}. So it belongs at the default outlet, {item['outlet']}."
    else:
        by = f"the rule for {words.rule_words(rule)}" if rule else "rules that were not logged"
        yield f"Its grade is {item['grade']}, by {by} (rules {item['rules']})."
        if item["for_lab"]:
            yield "It was chosen for the lab" + (f", and is sample {item['sample']}." if item["sample"] else ".")
    yield f"Outlet {item['outlet']}: {words.OUTCOMES[item['outcome']]} ({item['outcome']})."


def _estimates(line: Line, item: dict[str, Any], rule: GradeKeys | None) -> Iterator[str]:
    traits: dict[str, Trait] = {}
    for fingerprint in item["calibrations"]:
        with suppress(InputError):  # only the workers' hosts have it
            traits |= {trait.name: trait for trait in load(stored_calibration(line, fingerprint)).traits}
    for name, value in item["estimates"].items():
        if isinstance(value, str):
            chance = item["probabilities"].get(name)
            yield f"{name}: {value}" + (f", with a probability of {chance:.2f}." if chance and name in traits else ".")
        elif value is not None:
            trait, condition = traits.get(name), rule and rule.when.get(name)
            text = f"{name}: {value:.6g} {trait.unit if trait else ''}".rstrip()
            if trait and trait.half_interval and item["grade"] is not None:
                text += f", ±{trait.half_interval:.2g} for 90 % of items"
                cuts = condition.model_dump(exclude_none=True).values() if isinstance(condition, RangeKeys) else ()
                if near := [cut for cut in cuts if abs(value - cut) < trait.half_interval]:
                    text += f". The cut point {near[0]:g} is nearer than that, so the true value may lie across it"
            yield text + "."


def _takes(grade: GradeKeys, estimates: dict[str, Any]) -> bool:
    """In float32, as the worker compares."""
    for trait, condition in grade.when.items():
        if isinstance(condition, list):
            if estimates[trait] not in condition:
                return False
        else:
            value = np.float32(estimates[trait])
            if (condition.min is not None and value < condition.min) or (
                condition.below is not None and value >= condition.below
            ):
                return False
    return True
