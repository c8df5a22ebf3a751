"""A lot's pack-out as one HTML page."""

import math
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from sortline import calibrations

from ..linefile.line import Line
from . import log, words
from .histogram import Histogram
from .packout import LISTED, NO_GRADE, pack_out, statistics
from .store import opened

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c6d31", "#6b5b95")
NO_GRADE_COLOUR = "#9aa3ad"
LEFT, WIDTH, TOP, HEIGHT = 46, 456, 22, 170  # of a histogram's plot


def report_html(line: Line, name: str) -> str:
    lot = pack_out(line, name)
    with opened(line) as database:
        changes = log.changes(database, LISTED, lot.first_unix_ns, lot.last_unix_ns)
        rules = {rules: log.grades_of(database, rules) for _, _, rules in lot.programs}
        names = log.calibration_names(database)
    return _template().render(
        title=words.lot_title(name),
        line=line.name,
        lot=lot,
        colours=dict(zip(lot.by_grade, cycle(COLOURS))) | {"": NO_GRADE_COLOUR},
        no_grade=NO_GRADE,
        charts={trait: _chart(each, lot.cuts.get(trait, set())) for trait, each in lot.quantities.items()},
        changes=changes,
        listed=LISTED,
        rules=rules,
        names=names,
        words=words,
    )


@cache
def _template() -> jinja2.Template:
    """It shares its frame and style with the calibrations' reports."""
    folders = [Path(__file__).with_name("templates"), Path(calibrations.__file__).parent / "report" / "templates"]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folders), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters["count"] = "{:,}".format
    return environment.get_template("lot.html")


def _chart(histogram: Histogram, cuts: set[float]) -> dict[str, Any]:
    lowest, highest = histogram.lowest, histogram.highest
    span = highest - lowest or abs(highest) or 1
    step = _round_step(span / np.clip(2 * histogram.items ** (1 / 3), 8, 60))
    edges = step * np.arange(math.floor(lowest / step) - 1, math.floor(highest / step) + 3)
    shares = 100 * np.diff(histogram.below(edges)) / histogram.items
    rise = _round_step(shares.max() / 4)
    tallest = rise * math.ceil(shares.max() / rise)
    tick = _round_step((edges[-1] - edges[0]) / 8)

    def x(value: float) -> float:
        return round(float(LEFT + WIDTH * (value - edges[0]) / (edges[-1] - edges[0])), 1)

    def y(share: float) -> float:
        return round(float(TOP + HEIGHT * (1 - share / tallest)), 1)

    ticks = tick * np.arange(math.ceil(edges[0] / tick), math.floor(edges[-1] / tick) + 1)
    digits = int(np.clip(2 - math.floor(math.log10(span)), 0, 9))
    return {
        "bars": [(x(edge), y(share), round(y(0) - y(share), 1)) for edge, share in zip(edges, shares, strict=False)],
        "bar_width": round(WIDTH / len(shares) - 1, 1),
        "ticks": [(x(value), f"{value + 0:g}") for value in ticks],
        "levels": [(y(share), f"{share:g} %") for share in np.arange(0, tallest + rise / 2, rise)],
        "cuts": [(x(cut), f"{cut:g}") for cut in sorted(cuts) if edges[0] <= cut <= edges[-1]],
        "box": (LEFT, LEFT + WIDTH, TOP, TOP + HEIGHT),
        "figures": [f"{value:.{digits}f}" for value in statistics(histogram).values()],
    }


def _round_step(least: float) -> float:
    """1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
