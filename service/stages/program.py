"""What a worker sorts by, and what can change while it runs: calibrations, grade rules and the lot."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from sortline.calibrations.archive import fingerprint, load
from sortline.calibrations.calibration import Calibration

from ..linefile.line import GradeKeys, Line


class Loaded(NamedTuple):
    name: str  # of the file that it came from
    fingerprint: str
    calibration: Calibration

    @classmethod
    def read(cls, path: Path, name: str | None = None) -> Self:
        calibration = load(path)
        return cls(name or path.name, fingerprint(calibration), calibration)


@dataclass(frozen=True)
class Program:
    calibrations: tuple[Loaded, ...]
    grades: tuple[GradeKeys, ...]
    lot: str = ""
    shadow: tuple[Loaded, ...] | None = None  # would be `calibrations` after a promotion
    previous: tuple[Loaded, ...] | None = None  # and after a rollback

    @classmethod
    def filed(cls, line: Line, sensor: str) -> Self:
        """As the line file has it."""
        return cls(tuple(Loaded.read(path) for path in line.calibrations_of(sensor)), tuple(line.grades))

    def calibrations_with(self, new: Sequence[Loaded]) -> tuple[Loaded, ...]:
        """New ones take the place of those that give any of their traits."""
        traits = {trait.name for each in new for trait in each.calibration.traits}
        kept = [each for each in self.calibrations if not any(t.name in traits for t in each.calibration.traits)]
        return *kept, *new


def fingerprints(calibrations: Sequence[Loaded] | None) -> list[str]:
    return [each.fingerprint for each in calibrations or ()]
