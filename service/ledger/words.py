"""The ledger's contents as people read them."""

from datetime import datetime

from ..linefile.line import GradeKeys
from .batch import Gap

STATUSES = {
    "outlier": "its spectrum is unlike those that the calibration was made from",
    "not_finite": "its spectrum held values that are not numbers",
    "flat": "its spectrum was flat",
    "saturated": "the sensor was saturated",
    "dark": "too little light came from it",
    "gap": "some of its scans were lost",
    "stale_reference": "the dark and white references were too old",
    "too_old": "its scans came too late to grade",
    "unsuitable": "the calibration could not read the sensor",
    "double": "it touched another",
    "cut": "it was cut by the edge of the scan",
}
OUTCOMES = {
    "passed": "it rode on, as no gate was needed",
    "fired": "its gate fired",
    "late": "it was decided too late for its gate, and left alone",
    "valve_limit": "its nozzles were at their limit, and it was left alone",
    "failed": "the actuator did not confirm its pulse",
    "untracked": "its place on the belt was unknown, and it was left alone",
    "stopped": "the line stopped before its gate",
    "repeat": "it was a second sight of one fruit, and the first one counts",
}


def when(unix_ns: int) -> str:
    """In this host's time zone."""
    return f"{datetime.fromtimestamp(unix_ns // 10**9).astimezone():%Y-%m-%d %H:%M:%S %Z}"


def lot_title(name: str) -> str:
    return name or "(no lot)"


def share(count: int, total: int) -> str:
    """Never rounds some to none, nor most to all."""
    text = f"{100 * count / max(total, 1):.1f} %"
    return {"0.0 %": "<0.1 %", "100.0 %": ">99.9 %"}.get(text, text) if 0 < count < total else text


def gap_words(gap: Gap) -> str:
    size = "An unknown number of items" if gap.items is None else f"{gap.items:,} item{'s' * (gap.items != 1)}"
    return f"{size} missing until {when(gap.to_unix_ns)}: {gap.cause}"


def rule_words(grade: GradeKeys) -> str:
    parts = []
    for trait, condition in grade.when.items():
        if isinstance(condition, list):
            parts.append(f"{trait} is {' or '.join(condition)}")
        elif bounds := condition.model_dump(exclude_none=True):
            sides = (f"{'from' if side == 'min' else side} {cut:g}" for side, cut in bounds.items())
            parts.append(f"{trait} {' and '.join(sides)}")
    return ", ".join(parts) or "every item"
