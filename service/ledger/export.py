"""A lot's items as CSV."""

import io
import json
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortline.calibrations.status import STATUS_NAMES
from sortline.calibrations.tables.write import write_csv
from sortline.drivers.actuator import OUTCOME_NAMES

from ..linefile.line import Line
from ..stages.shadow import SUFFIX
from .columns import ESTIMATE, PROBABILITY
from .reading import Chunk, chunks_of, spans_of
from .store import opened

ROWS_AT_ONCE = 5000  # other threads wait while they are joined
_BEFORE = ("time", "lot", "sensor", "lane", "item")
_AFTER = ("status", "grade", "outlet", "outcome", "calibrations", "rules", "latency_us")
_SIZES = ("length_mm", "left_mm", "right_mm")


def csv_text(line: Line, lot: str) -> Iterator[str]:
    """The header, and then some rows at a time."""
    with opened(line) as database:
        chunks, titles = chunks_of(database, lot), {}
        for span in spans_of(database, lot):
            legend = json.loads(span["legend"])
            for trait in legend["traits"]:
                titles[ESTIMATE + trait] = f"{trait}_estimate" if trait in (*_BEFORE, *_AFTER, *_SIZES) else trait
                if trait in legend["classes"] and trait != f"grade{SUFFIX}":
                    titles[PROBABILITY + trait] = f"{trait}_probability"
        names = [*_BEFORE, *titles, *_AFTER, *(_SIZES if line.cameras else ())]
        yield ",".join(_cell(titles.get(name, name)) for name in names) + "\n"
        for chunk in chunks:
            for start in range(0, len(chunk.columns["item"]), ROWS_AT_ONCE):
                part = {name: column[start : start + ROWS_AT_ONCE] for name, column in chunk.columns.items()}
                cells = [_cells(chunk._replace(columns=part), name) for name in names]
                yield "\n".join(map(",".join, zip(*cells, strict=False))) + "\n"


def _cells(chunk: Chunk, name: str) -> Iterable[str]:
    sensor, legend, columns = chunk
    fixed = {
        "sensor": sensor,
        "lot": legend["lot"],
        "calibrations": " ".join(legend["calibrations"]),
        "rules": legend["rules"],
    }
    if name == "time":
        return _each_once(columns["unix_ms"], lambda unix_ms: f"{np.datetime64(unix_ms, 'ms')}Z")
    if name not in columns:
        return repeat(_cell(fixed.get(name, "")))
    column = columns[name]
    labels = {"status": STATUS_NAMES, "outcome": OUTCOME_NAMES, "grade": legend["grades"], "outlet": legend["outlets"]}
    labels |= {ESTIMATE + trait: classes for trait, classes in legend["classes"].items()}
    if names := labels.get(name):
        return _each_once(column, lambda number: _cell(names[int(number)]) if number < len(names) else "")
    if name == "latency_us":
        return _each_once(np.rint(column), lambda value: f"{value:.0f}" if value == value else "")
    if column.dtype.kind != "f":
        return _each_once(column, str)
    texts: list[str] = np.where(np.isnan(column), "", column.astype(str)).tolist()  # float32's own digits
    return texts


def _each_once(column: NDArray[Any], text_of: Callable[[Any], str]) -> list[str]:
    values, places = np.unique(column, return_inverse=True)
    texts: list[str] = np.array([text_of(value) for value in values.tolist()], object)[places].tolist()
    return texts


@lru_cache(1024)
def _cell(text: str) -> str:
    """Quoted, and safe in a spreadsheet."""
    write_csv({text: []}, file := io.StringIO())
    return file.getvalue()[:-1] if text else ""
