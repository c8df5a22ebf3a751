"""Grade rules as a table. Cut points divide each trait into steps, and each cell of steps has exactly one grade."""

import hashlib
from collections.abc import Sequence
from math import prod

import numpy as np

from sortline.calibrations.errors import InputError
from sortline.calibrations.manifest import Trait

from .line import GradeKeys, RangeKeys

MAX_CELLS = 1 << 20


class Rules:
    """`cells` holds each cell's grade, and `cuts[trait]` that trait's cut points, padded with infinity."""

    def __init__(self, grades: Sequence[GradeKeys], traits: Sequence[Trait]) -> None:
        self._traits = traits
        self.names = list(dict.fromkeys(grade.name for grade in grades))
        self.fingerprint = rules_fingerprint(grades)
        outlets: dict[str, str] = {}
        for at, grade in enumerate(grades, 1):
            if problem := self._problem(grade):
                raise InputError(f"grades[{at}] ({grade.name}): {problem}")
            if outlets.setdefault(grade.name, grade.outlet) != grade.outlet:
                raise InputError(
                    f"grades[{at}] ({grade.name}): an earlier rule sends this grade to {outlets[grade.name]}"
                )
        self.outlets = list(outlets.values())  # of each grade
        self._cuts = [_cut_points(trait, grades) for trait in traits]
        shape = [len(cuts) + 1 for cuts in self._cuts] or [1]  # a line with no calibration yet has one grade
        if prod(shape) > MAX_CELLS:
            raise InputError(f"grades: their cut points make over {MAX_CELLS:,} combinations. Use fewer")
        rules = np.full(shape, -1)
        for number, grade in enumerate(grades):
            inside = np.zeros(shape, bool)
            inside[np.ix_(*(self._steps(at, grade) for at in range(len(traits))))] = True
            if (clash := np.argwhere(inside & (rules >= 0))).size:
                other = grades[rules[tuple(clash[0])]].name
                raise InputError(f"grades: {other} and {grade.name} both take {self._describe(clash[0])}. Narrow one")
            rules[inside] = number
        if (uncovered := np.argwhere(rules < 0)).size:
            raise InputError(f"grades: none takes {self._describe(uncovered[0])}. Add a grade, or widen one")
        self.cells = np.array([self.names.index(grade.name) for grade in grades], np.uint8)[rules].ravel()
        self.cuts = np.array([[*cuts, *[np.inf] * (max(shape) - len(cuts))] for cuts in self._cuts], np.float32)
        self.cuts, self.steps = self.cuts.reshape(-1, max(shape)), np.array(shape[: len(traits)], np.int64)

    def _problem(self, grade: GradeKeys) -> str | None:
        classes = {trait.name: trait.classes for trait in self._traits}
        for name, condition in grade.when.items():
            if name not in classes:
                return f"no calibration gives {name!r}. They give {', '.join(classes) or 'nothing'}"
            if isinstance(condition, RangeKeys):
                if classes[name]:
                    return f"{name} is a class, so list some of {list(classes[name])}"
                if condition.min is not None and condition.below is not None and condition.min >= condition.below:
                    return f"for {name}, min must be less than below"
            elif not classes[name]:
                return f"{name} is a quantity, so give a range such as {{ min = 1, below = 2 }}"
            elif not condition or not set(condition) <= set(classes[name]):
                return f"for {name}, list some of {list(classes[name])}"
        return None

    def _steps(self, trait: int, grade: GradeKeys) -> list[int]:
        cuts, condition = self._cuts[trait], grade.when.get(self._traits[trait].name, RangeKeys())
        if isinstance(condition, list):
            return [self._traits[trait].classes.index(label) for label in condition]
        first = 0 if condition.min is None else cuts.index(condition.min) + 1
        return list(range(first, (len(cuts) if condition.below is None else cuts.index(condition.below)) + 1))

    def _describe(self, cell: Sequence[int]) -> str:
        parts = []
        for trait, cuts, step in zip(self._traits, self._cuts, cell, strict=False):
            if cuts and trait.classes:
                parts.append(f"{trait.name} {trait.classes[step]}")
            elif cuts:
                bounds = [f"from {cut:g}" for cut in cuts[:step][-1:]] + [f"below {cut:g}" for cut in cuts[step:][:1]]
                parts.append(f"{trait.name} {' and '.join(bounds)}")
        return " with ".join(parts) or "everything"


def rules_fingerprint(grades: Sequence[GradeKeys]) -> str:
    return hashlib.sha256("".join(grade.model_dump_json() for grade in grades).encode()).hexdigest()[:12]


def _cut_points(trait: Trait, grades: Sequence[GradeKeys]) -> list[float]:
    conditions = [grade.when[trait.name] for grade in grades if trait.name in grade.when]
    if conditions and trait.classes:
        return [float(number) for number in range(1, len(trait.classes))]
    ranges = [condition for condition in conditions if isinstance(condition, RangeKeys)]
    return sorted({cut for span in ranges for cut in (span.min, span.below) if cut is not None})
