"""A sink's stream of outcomes without a sink, for the ledger's tests."""

import time
from contextlib import closing

import numpy as np

from sortline.drivers.actuator import Outcome
from sortline.service import wire
from sortline.service.ledger.batch import Batch
from sortline.service.ledger.follower import STOPPED
from sortline.service.ledger.reading import chunks_of
from sortline.service.ledger.store import open_to_write, opened
from sortline.service.sequence import Numbering
from sortline.service.stages.backlog import Backlog

LEGEND = {
    "traits": ["ssc"],
    "classes": {},
    "grades": ["all"],
    "outlets": ["recheck", "A", "B"],
    "calibrations": [],
    "lot": "",
    "rules": "0",
}


class Stream:
    """One run of a sink. Items are numbered from `first_item`."""

    def __init__(self, held_bytes=1 << 30, previous=None, first_item=0):
        self.numbering, self._backlog, self._previous = Numbering(), Backlog(held_bytes), previous
        self.next_item = first_item

    def block(self, items, **header):
        rows, results = np.zeros(items, wire.ITEM), np.ones((items, 1, 2), np.float32)
        rows["item"], rows["lane"], rows["outcome"] = self.next_item + np.arange(items), 1, Outcome.PASSED
        self.next_item += items
        return self.publish(rows, results, **header)

    def publish(self, rows, results, **header):
        own = {"sensor": "nir", "clock": "", "sent_ns": 0, "legend": LEGEND, "unix_ns": time.time_ns()}
        parts = wire.encode(wire.OUTCOMES, own | header | self.numbering.block(len(rows)), rows.tobytes(), results)
        self._backlog.add(parts[1], parts[2], results.tobytes())
        return wire.decode([*parts[:3], results.tobytes()])

    def health(self, stopped=False):
        header = self.numbering.so_far() | {"problems": STOPPED if stopped else []}
        return wire.Message(wire.HEALTH, header, np.zeros(0), np.zeros(0))

    def replay(self, run, seq):
        previous_run = self._previous and self._previous.numbering.run
        return {"run": run, "previous_run": previous_run} | self._backlog.since(seq)


def commit(line, blocks=(), **parts):
    batch = Batch(**parts)
    for block in blocks:
        batch.add(block)
    with closing(open_to_write(line)) as database:
        batch.commit(database)


def column(line, name, lot=""):
    with opened(line) as database:
        return np.concatenate([chunk.columns[name] for chunk in chunks_of(database, lot)])


def query(line, sql):
    with opened(line) as database:
        return [tuple(row) for row in database.execute(sql)]
