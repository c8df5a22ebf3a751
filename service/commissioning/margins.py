"""How much room a line's geometry leaves: the slack at each outlet, and the fastest belt."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..client import Block
from ..linefile.layout import timing_problems
from ..linefile.line import Line

TOP_SPEED_M_S = 100


class Slack:
    """From the sink's decision until the pulse is due, were the belt at the line file's speed."""

    def __init__(self, line: Line) -> None:
        self._line = line
        self._slacks_us: defaultdict[int, list[NDArray[np.float32]]] = defaultdict(list)

    def add(self, block: Block) -> None:
        rows = block.rows[np.isfinite(block.rows["slack_us"])]
        for outlet in set(rows["outlet"].tolist()):
            self._slacks_us[outlet].append(rows["slack_us"][rows["outlet"] == outlet])

    def summary(self) -> dict[str, dict[str, float | None]]:
        """None for an outlet that got no item."""
        summary: dict[str, dict[str, float | None]] = {}
        for number, name in enumerate(self._line.outlets, 1):
            summary[name] = {"min": None, "p50": None}
            if slacks_us := self._slacks_us[number]:
                least_us, median_us = np.percentile(np.concatenate(slacks_us), [0, 50]).tolist()
                summary[name] = {"min": round(least_us / 1e3, 1), "p50": round(median_us / 1e3, 1)}
        return summary


def fastest_belt(line: Line) -> dict[str, Any]:
    """The highest `speed_m_s` that `sortline check` would pass, and what it says just above that."""

    def problem_at(speed_m_s: float) -> str | None:
        belt = line.belt.model_copy(update={"speed_m_s": speed_m_s})
        return next(timing_problems(line.model_copy(update={"belt": belt})), None)

    passes, fails = line.belt.speed_m_s, float(TOP_SPEED_M_S)
    for _ in range(40):
        middle = (passes + fails) / 2
        passes, fails = (passes, middle) if problem_at(middle) else (middle, fails)
    limit = problem_at(fails + 1e-9) or "the most that a line file takes"
    return {"fastest_belt_m_s": math.floor(1000 * passes + 1e-6) / 1000, "fastest_belt_limit": limit.split(". ")[0]}
