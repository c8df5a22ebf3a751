"""What goes into the ledger in one transaction, together with the place in the sink's stream that it reaches."""

import json
import secrets
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from sortline.calibrations.status import STATUS_NAMES, Status
from sortline.drivers.actuator import OUTCOME_NAMES, Outcome
from sortline.drivers.rows import joined

from ..client import Block
from ..wire import NO_GRADE, Message
from .columns import ESTIMATE, PROBABILITY, Columns, pack
from .histogram import Histogram
from .store import Database

HOUR_NS = 3600 * 10**9
COUNTED = ("lane", "status", "grade", "outlet", "outcome")
_KEPT = ("item", *COUNTED, "latency_us", "length_mm", "left_mm", "right_mm")
_HEADER_BYTES = 4000  # as Python holds one


class Position(NamedTuple):
    """The next block that the ledger needs."""

    run: int
    seq: int
    first: int
    unix_ns: int  # of the last one that it has
    closed: bool = False  # the sink said that it had stopped here


class Gap(NamedTuple):
    from_unix_ns: int
    to_unix_ns: int
    items: int | None  # None where no one knows how many
    cause: str


class Entry(NamedTuple):
    """A change to the line."""

    process: str
    change: str
    unix_ns: int
    source: str
    what: str
    rules: str | None = None
    program: str | None = None

    @classmethod
    def now(cls, source: str, what: str) -> "Entry":
        return cls("console", secrets.token_hex(8), time.time_ns(), source, what)


@dataclass
class Batch:
    position: Position | None = None  # if it moved
    blocks: list[Message] = field(default_factory=list)
    spectra: list[Message] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    size_bytes: int = 0
    has_sample: bool = False

    def __bool__(self) -> bool:
        return bool(self.position or self.blocks or self.spectra or self.gaps or self.entries)

    def add(self, block: Message) -> None:
        if len(block.rows):
            self.blocks.append(block)
            self.size_bytes += size_of(block)
            self.has_sample |= "lab" in block.header

    def commit(self, database: Database) -> None:
        """All or nothing, so it may be tried again."""
        with database:
            log_changes(database, self.entries)
            for blocks in _alike(self.blocks, lambda header: (header.get("change"), header["unix_ns"] // HOUR_NS)):
                _write_items(database, blocks)
            for block in self.blocks if self.has_sample else ():
                _write_sample(database, block)
            for blocks in _alike(self.spectra, lambda header: (header["axis"], header["axis_unit"], header["signal"])):
                _write_spectra(database, blocks)
            database.executemany("INSERT INTO gaps VALUES (NULL, ?, ?, ?, ?)", self.gaps)
            if self.position:
                database.execute("REPLACE INTO position VALUES (1, ?, ?, ?, ?, ?)", self.position)


def size_of(message: Message) -> int:
    return _HEADER_BYTES + message.rows.nbytes + message.array.nbytes


def stored_position(database: Database) -> Position | None:
    row = database.execute("SELECT run, seq, first, unix_ns, closed FROM position").fetchone()
    return Position(*row) if row else None


def log_changes(database: Database, entries: Iterable[Entry]) -> None:
    database.executemany("INSERT OR IGNORE INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", entries)


def _alike(blocks: list[Message], key: Callable[[dict[str, Any]], object]) -> list[list[Message]]:
    """Each sensor's stretches of blocks with one legend and one key."""
    groups: list[list[Message]] = []
    latest: dict[str, tuple[object, list[Message]]] = {}
    for block in blocks:
        sensor, own = block.header["sensor"], (key(block.header), block.header["legend"])
        if sensor not in latest or latest[sensor][0] != own:
            groups.append([])
            latest[sensor] = own, groups[-1]
        latest[sensor][1].append(block)
    return groups


def _columns(blocks: list[Message], names: Iterable[str]) -> Columns:
    rows = joined([block.rows for block in blocks])
    times_ms = np.repeat([block.header["unix_ns"] // 10**6 for block in blocks], [len(block.rows) for block in blocks])
    return {"unix_ms": times_ms} | {name: np.ascontiguousarray(rows[name]) for name in names}


def _write_items(database: Database, blocks: list[Message]) -> None:
    header, columns = blocks[0].header, _columns(blocks, _KEPT)
    legend, results = header["legend"], np.concatenate([block.array for block in blocks])
    times_ns = [block.header["unix_ns"] for block in blocks]
    bounds = min(times_ns), max(times_ns), int(columns["item"].min()), int(columns["item"].max())
    key = legend["lot"], header["unix_ns"] // HOUR_NS, header["sensor"], header.get("change", ""), json.dumps(legend)
    span, stored = (
        database.execute(
            "SELECT id, histograms FROM spans WHERE (lot, hour, sensor, change, legend) = (?, ?, ?, ?, ?)", key
        ).fetchone()
        or database.execute(
            "INSERT INTO spans (lot, hour, sensor, change, legend, first_unix_ns, last_unix_ns, lowest_item,"
            " highest_item) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id, histograms",
            key + bounds,
        ).fetchone()
    )
    counted, histograms = columns["outcome"] != Outcome.REPEAT.value, json.loads(stored)
    trusted = counted & (columns["status"] == Status.OK.value)
    for at, trait in enumerate(legend["traits"]):
        columns[ESTIMATE + trait] = results[:, at, 0]
        if trait in legend["classes"]:
            columns[PROBABILITY + trait] = results[:, at, 1]
        if more := Histogram.of(results[:, at, 0][trusted]):
            histograms[trait] = (more.merged(Histogram(**histograms[trait])) if trait in histograms else more)._asdict()
    database.execute(
        "UPDATE spans SET first_unix_ns = min(first_unix_ns, ?), last_unix_ns = max(last_unix_ns, ?),"
        " lowest_item = min(lowest_item, ?), highest_item = max(highest_item, ?), items = items + ?, histograms = ?"
        " WHERE id = ?",
        (*bounds, int(np.count_nonzero(counted)), json.dumps(histograms), span),
    )
    database.execute(
        "INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?)", (span, *bounds[1:], len(results), pack(columns))
    )
    database.executemany(
        "INSERT INTO counts VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET items = items + excluded.items",
        [(span, *count) for count in _counts(columns, legend)],
    )


def _counts(columns: Columns, legend: dict[str, Any]) -> list[tuple[object, ...]]:
    shape = [int(columns[name].max()) + 1 for name in COUNTED]
    cells, items = np.unique(np.ravel_multi_index([columns[name] for name in COUNTED], shape), return_counts=True)
    grades = dict(enumerate(legend["grades"])) | {NO_GRADE: ""}
    return [
        (lane, STATUS_NAMES[status], grades[grade], legend["outlets"][outlet], OUTCOME_NAMES[outcome], count)
        for lane, status, grade, outlet, outcome, count in np.transpose(
            [*np.unravel_index(cells, shape), items]
        ).tolist()
    ]


def _write_sample(database: Database, block: Message) -> None:
    """Only an item whose gate fired gets a number."""
    _, header, rows, results = block
    if (lab := header.get("lab")) and (at := np.flatnonzero(rows["sample"])[:1]).size:
        (item,) = Block("outcomes", header["sensor"], header["legend"], rows[at], results[at]).items()
        (last,) = database.execute("SELECT coalesce(max(number), 0) FROM samples").fetchone()
        database.execute(
            "INSERT INTO samples VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                last + 1 if item["outcome"] == "fired" else None, lab["request"], int(rows["sample"][at[0]]),
                header["unix_ns"], item["lot"], header["sensor"], item["lane"], item["item"], item["outcome"],
                json.dumps(item["estimates"]), lab["signal"], lab["axis_unit"], lab["axis"], lab["spectrum"],
            ),
        )  # fmt: skip


def _write_spectra(database: Database, blocks: list[Message]) -> None:
    header, spectra = blocks[-1].header, np.concatenate([block.array for block in blocks])
    database.execute(
        "INSERT INTO spectra VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            header["legend"]["lot"], header["sensor"], header["unix_ns"], len(spectra), json.dumps(header["legend"]),
            header["signal"], header["axis_unit"], header["axis"],
            pack(_columns(blocks, ("item", "lane", "status", "grade"))), spectra.data.cast("B"),
        ),
    )  # fmt: skip
