"""A line's status in words."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any


def describe_status(status: dict[str, Any]) -> Iterator[str]:
    sink = status["sink"]
    if "error" in sink:
        yield "Not sorting: the sink does not answer"
    else:
        state = "Sorting" if sink["healthy"] else f"Not sorting: {'; '.join(sink['problems'])}"
        yield f"{state}. {sink['first']:,} items since the sink started"
    for name, sensor in status["sensors"].items():
        yield f"sensor {name}" + (": its worker does not answer" if "error" in sensor else "")
        if "error" not in sensor:
            yield from (f"  {label:13} {text}" for label, text in _sensor(sensor))


def _sensor(sensor: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "lot", sensor["lot"] or "none"
    yield "calibrations", _named(sensor["calibrations"])
    yield "rules", f"{', '.join(dict.fromkeys(grade['name'] for grade in sensor['grades']))} ({sensor['rules']})"
    if sensor["previous"] is not None:
        yield "rollback to", _named(sensor["previous"])
    if compared := sensor["comparison"]:
        yield "shadow", _named(sensor["shadow"])
        shares = (
            "{same_grade_share:.1%} get the same grade; {outlier_share:.1%} outliers, {live_outlier_share:.1%} live"
        )
        yield "", compared["problem"] or f"of {compared['items']:,} items, {shares.format(**compared)}"
        for trait, difference in compared["differences"].items() if compared["items"] else ():
            yield "", f"{trait} reads {difference['mean']:+.3g} on average, RMS difference {difference['rms']:.3g}"
    when = datetime.fromtimestamp(sensor["unix_ns"] / 1e9)
    yield "last change", f"{sensor['what']}, at {when:%Y-%m-%d %H:%M:%S} from {sensor['source']}"


def _named(calibrations: list[dict[str, str]]) -> str:
    return ", ".join("{name} ({fingerprint})".format(**each) for each in calibrations) or "none"
