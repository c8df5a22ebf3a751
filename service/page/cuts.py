"""Recent items against grade rules: their histograms, and the yield with a cut point moved."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortline.calibrations.errors import InputError
from sortline.calibrations.manifest import Trait

from ..control import Reply
from ..linefile.line import GradeKeys, RangeKeys
from ..linefile.rules import Rules
from .recent import Sample

MOST_BINS, MOST_COLOURS = 48, 8
LARGEST_CUT = 1e30  # the line compares in float32


def cut_points(grades: Sequence[GradeKeys], trait: str) -> list[float]:
    spans = [span for grade in grades if isinstance(span := grade.when.get(trait), RangeKeys)]
    return sorted({cut for span in spans for cut in (span.min, span.below) if cut is not None})


def moved(grades: Sequence[GradeKeys], trait: str, old: float, new: float) -> list[GradeKeys]:
    """Every rule that has this cut point follows it."""
    cuts = cut_points(grades, trait)
    if old not in cuts:
        raise InputError(f"{trait} has no cut point at {old:g}")
    if not abs(new) < LARGEST_CUT:
        raise InputError("give the cut point as a number")
    if passed := [cut for cut in cuts if cut != old and min(old, new) <= cut <= max(old, new)]:
        raise InputError(f"it must stay on its side of the cut point at {passed[0]:g}. Move that one first")
    changed = [grade.model_dump() for grade in grades]
    for span in (grade["when"].get(trait, {}) for grade in changed):
        span.update({end: new for end, cut in span.items() if cut == old})
    return [GradeKeys.model_validate(grade) for grade in changed]


def yield_of(grades: Sequence[GradeKeys], samples: dict[str, Sample], sensors: dict[str, Reply]) -> Counter[str]:
    """Recent items by the grade that these rules would give them. Those with no grade are left out."""
    counts = Counter({grade.name: 0 for grade in grades})
    for _, _, numbers in _graded(grades, samples, sensors):
        counts.update(dict(zip(list(counts), np.bincount(numbers).tolist(), strict=False)))
    return counts


def histograms(grades: Sequence[GradeKeys], samples: dict[str, Sample], sensors: dict[str, Reply]) -> list[Reply]:
    """Of each trait, split by grade. Grades beyond the page's colours share the last row."""
    graded, found = list(_graded(grades, samples, sensors)), []
    colours = min(len({grade.name for grade in grades}), MOST_COLOURS + 1)
    for name, trait in {trait["name"]: trait for sensor in sensors.values() for trait in sensor["traits"]}.items():
        parts = [(values[:, names.index(name)], numbers) for names, values, numbers in graded if name in names]
        values = np.concatenate([np.empty(0), *(values for values, _ in parts)])
        numbers = np.concatenate([np.empty(0, np.intp), *(numbers for _, numbers in parts)]).clip(max=colours - 1)
        cuts = cut_points(grades, name)
        low, width, bins = (0.0, 1.0, len(trait["classes"])) if trait["classes"] else _bins(values, cuts)
        places = np.floor((values - low) / width)
        inside = (places >= 0) & (places < bins)
        counts = np.bincount(numbers[inside] * bins + places[inside].astype(np.intp), minlength=colours * bins)
        shape = {"cuts": cuts, "low": low, "width": width, "counts": counts.reshape(colours, bins).tolist()}
        found.append(trait | shape | {"items": len(values), "mean": float(values.mean()) if len(values) else None})
    return found


def _bins(values: NDArray[np.float64], cuts: list[float]) -> tuple[float, float, int]:
    """Round edges, so that the picture holds still. A stray value does not stretch it."""
    ends = [*cuts, *(np.percentile(values, [0.2, 99.8]).tolist() if len(values) else ())] or [0.0]
    span = (max(ends) - min(ends)) or abs(ends[0]) or 1.0
    least = 1.15 * span / MOST_BINS
    width = min(width for step in (1, 2, 2.5, 5, 10) if (width := step * 10 ** np.floor(np.log10(least))) >= least)
    first, last = np.floor((min(ends) - 0.07 * span) / width), np.ceil((max(ends) + 0.07 * span) / width)
    return float(first * width), float(width), int(last - first)


def _graded(
    grades: Sequence[GradeKeys], samples: dict[str, Sample], sensors: dict[str, Reply]
) -> Iterator[tuple[list[str], NDArray[np.float32], NDArray[np.intp]]]:
    built: dict[Any, Rules] = {}
    for name, sensor in sensors.items():
        traits = tuple((trait["name"], tuple(trait["classes"])) for trait in sensor["traits"])
        if traits not in built:
            built[traits] = Rules(grades, [Trait.model_construct(name=name, classes=of) for name, of in traits])
        if (sample := samples.get(name)) and sample.traits == [name for name, _ in traits]:
            values = sample.values[sample.graded]
            yield sample.traits, values, _grades_of(built[traits], values)


def _grades_of(rules: Rules, values: NDArray[np.float32]) -> NDArray[np.intp]:
    """As the worker's kernel does, which the console does not load: compiling it would hold up the ledger."""
    cells = np.zeros(len(values), np.intp)
    for column, cuts, steps in zip(values.T, rules.cuts, rules.steps, strict=True):
        if steps > 1:
            cells = cells * steps + cuts[: steps - 1].searchsorted(column, "right")
    return np.asarray(rules.cells[cells], np.intp)
