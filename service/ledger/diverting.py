"""Diverts items for the lab, one at a time: the next is asked for only when the last is in the ledger."""

import json
import secrets
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any

from sortline.calibrations.errors import InputError

from ..control import Reply, ask
from ..folders import run_dir, try_lock
from ..linefile.line import Line
from ..stages.sampling import lab_outlet_problem
from .batch import Entry, log_changes
from .store import Database, opened
from .words import OUTCOMES

POLL_S = 0.05
PATIENCE_S = 15  # before saying what it waits for
MOST_MISSES = 10  # in a row
_UNSURE = ("failed", "stopped")  # its gate may have opened or not


class Diverting:
    """`say` is told what is going on."""

    def __init__(self, line: Line, sensor: str, source: str, say: Callable[[str], None]) -> None:
        if problem := lab_outlet_problem(line, []):
            raise InputError(f"{line.path}: {problem}")
        self._line, self._sensor, self._source, self._say = line, sensor, source, say
        self._order: Reply = {"id": secrets.token_hex(8), "ticket": 0, "last_missed": False}
        self._gaps = 0

    def samples(self, count: int, watch: int, apart_s: float) -> Generator[dict[str, Any], None, None]:
        """Each one, as its gate has fired."""
        line = self._line
        if not (lock := try_lock(run_dir(line) / "lab.lock")):
            raise InputError(f"{line.path}: another `sortline lab divert` is running. Wait for it, or stop it")
        with lock:
            self._check_console()
            with opened(line, write=True) as database:
                what = f"diverting {count} items of sensor {self._sensor} to {line.sample_outlet}"
                self._order |= {"count": count, "watch": watch}
                (self._gaps,) = database.execute("SELECT count(*) FROM gaps").fetchone()
                try:
                    self._ask(ticket=1)  # if it is refused, nothing is logged
                    with database:
                        log_changes(database, [Entry.now(self._source, what)])
                    yield from self._one_by_one(database, apart_s)
                finally:
                    with suppress(InputError):
                        self._ask(count=0, ticket=1, timeout_s=1)

    def _one_by_one(self, database: Database, apart_s: float) -> Generator[dict[str, Any], None, None]:
        order, misses = self._order, 0
        while order["count"]:
            order["ticket"] += 1
            sample = self._next_sample(database)
            order["last_missed"] = sample["number"] is None
            if sample["outcome"] in _UNSURE:
                raise self._doubt(database, f"for the last item, {OUTCOMES[sample['outcome']]}")
            if order["last_missed"]:
                self._say(f"An item gets no number: {OUTCOMES[sample['outcome']]}.")
                if (misses := misses + 1) == MOST_MISSES:
                    raise InputError(f"{MOST_MISSES} items in a row missed outlet {self._line.sample_outlet}. Check it")
                continue
            order["count"], misses = order["count"] - 1, 0
            yield sample
            time.sleep(apart_s if order["count"] else 0)

    def _next_sample(self, database: Database) -> dict[str, Any]:
        order, reply, say_s = self._order, {"diverted": False}, time.monotonic() + PATIENCE_S
        while True:
            if database.execute("SELECT count(*) FROM gaps").fetchone()[0] > self._gaps:
                raise self._doubt(database, "the ledger has a new gap")
            for row in database.execute(
                "SELECT number, unix_ns, lot, lane, item, outcome, estimates FROM samples"
                " WHERE request = :id AND ticket = :ticket",
                order,
            ).fetchall():
                return dict(row) | {"estimates": json.loads(row["estimates"])}
            if not reply["diverted"]:
                reply = self._ask()
            if time.monotonic() > say_s:
                say_s = time.monotonic() + PATIENCE_S
                self._check_console()
                if reply["diverted"]:
                    self._say("Waiting for an item to reach the outlet. Does the belt move?")
                elif reply["watched"] < order["watch"]:
                    self._say(f"Watched {reply['watched']:,} of {order['watch']:,} items.")
                else:
                    self._say("Waiting for an item unlike those so far.")
            time.sleep(POLL_S)

    def _ask(self, **changed: Any) -> Reply:
        return ask(self._line, f"worker.{self._sensor}", "divert", **self._order | changed)

    def _check_console(self) -> None:
        if problem := ask(self._line, "console", "status")["problem"]:
            raise InputError(problem)

    def _doubt(self, database: Database, cause: str) -> InputError:
        (last,) = database.execute("SELECT max(number) FROM samples WHERE request = :id", self._order).fetchone()
        return InputError(
            f"{cause}, so an item without a number may have arrived. Throw away whatever came "
            f"{f'after sample {last}' if last else 'in this run'}, and divert again"
        )
