"""Reads a lot's items, a chunk at a time. No transaction stays open, so a slow reader holds up nothing."""

import json
import sqlite3
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from sortline.calibrations.errors import InputError

from .columns import Columns, unpack
from .store import Database
from .words import lot_title

JOINED_ITEMS = 10_000  # a slow line's chunks are too small to work on one by one


class Chunk(NamedTuple):
    sensor: str
    legend: dict[str, Any]
    columns: Columns


def as_stored(lot: str) -> str:
    """A command line may hold spaces around a name, and bytes that are no text."""
    return lot.encode(errors="replace").decode().strip()


def spans_of(database: Database, lot: str) -> list[sqlite3.Row]:
    """Raises if there is no such lot."""
    wanted = as_stored(lot)
    if spans := database.execute("SELECT * FROM spans WHERE lot = ? ORDER BY id", (wanted,)).fetchall():
        return spans
    newest = database.execute("SELECT lot FROM spans GROUP BY lot ORDER BY max(id) DESC LIMIT 5").fetchall()
    known = f"The newest are {', '.join(repr(name) for (name,) in newest)}" if newest else "It has no items yet"
    raise InputError(f"the ledger has no lot {wanted[:100]!r}. {known}")


def chunks_of(database: Database, lot: str) -> Iterator[Chunk]:
    """In the order of writing, up to the moment of the call. Raises at once if it has none."""
    listed = database.execute(
        "SELECT chunks.id, span FROM spans JOIN chunks ON span = spans.id WHERE lot = ? ORDER BY 1",
        (as_stored(lot),),
    ).fetchall()
    spans = {span["id"]: (span["sensor"], json.loads(span["legend"])) for span in spans_of(database, lot)}
    if not listed:
        raise InputError(f"the items of lot {lot_title(lot)} are past retention. Only its pack-out is left")

    def read() -> Iterator[Chunk]:
        for span, rows in groupby(listed, lambda row: row["span"]):
            parts, items = [], 0
            for row in rows:
                if found := database.execute("SELECT columns, items FROM chunks WHERE id = ?", row[:1]).fetchall():
                    parts.append(unpack(*found[0]))
                    if (items := items + found[0]["items"]) >= JOINED_ITEMS:
                        yield Chunk(*spans[span], _joined(parts))
                        parts, items = [], 0
            if parts:
                yield Chunk(*spans[span], _joined(parts))

    return read()


def _joined(parts: list[Columns]) -> Columns:
    return parts[0] if len(parts) == 1 else {name: np.concatenate([p[name] for p in parts]) for name in parts[0]}
