"""A small client for what a running line publishes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import zmq
from numpy.typing import NDArray

from sortline.calibrations.status import STATUS_NAMES
from sortline.drivers.actuator import OUTCOME_NAMES

from . import wire
from .linefile.reading import read_line
from .sequence import Gaps
from .sockets import Encrypted, open_socket, publish_endpoint, receive

QUEUED_BLOCKS = 10_000


@dataclass(frozen=True)
class Block:
    """Items of one sensor, as arrays. `items()` gives them as plain values."""

    topic: str  # "grades" or "outcomes"
    sensor: str
    legend: dict[str, Any]
    rows: NDArray[np.void]  # of wire.ITEM
    results: NDArray[np.float32]  # (items, traits, 2)

    def items(self) -> Iterator[dict[str, Any]]:
        legend = self.legend
        columns = self.rows[["lane", "item", "status", "grade", "outlet", "outcome", "latency_us"]].tolist()
        for (lane, item, status, grade, outlet, outcome, latency_us), results in zip(
            columns, self.results, strict=True
        ):
            estimates: dict[str, float | str | None] = {}
            for trait, value in zip(legend["traits"], results[:, 0], strict=True):
                if value != value:
                    estimates[trait] = None
                elif classes := legend["classes"].get(trait):
                    estimates[trait] = classes[int(value)]
                else:
                    estimates[trait] = float(str(value))  # float32's own digits, as `sortline predict` prints them
            yield {
                "lane": lane,
                "item": item,
                "estimates": estimates,
                "status": STATUS_NAMES[status],
                "grade": None if grade == wire.NO_GRADE else legend["grades"][grade],
                "outlet": legend["outlets"][outlet],
                "outcome": OUTCOME_NAMES[outcome],
                "lot": legend["lot"],
                "calibrations": legend["calibrations"],
                "rules": legend["rules"],
                "latency_ms": round(latency_us / 1e3, 3) if latency_us == latency_us else None,
            }


class Client:
    """Iterate over it for each item's outcome. `where` is a line file, or the endpoint that its sink publishes on.

    With `topics=["grades"]` items come as soon as they are decided, before their gate has fired. `keys` is a
    folder from `sortline keys`, for a line on the network.
    """

    def __init__(
        self, where: str | Path, topics: Sequence[str] = ("outcomes",), keys: str | Path | None = None
    ) -> None:
        endpoint = where if isinstance(where, str) and "://" in where else publish_endpoint(read_line(where))
        if keys:
            endpoint = Encrypted(endpoint, Path(keys))
        self._socket = open_socket(zmq.SUB, endpoint, bind=False, queue=QUEUED_BLOCKS)
        self._socket.linger = 0
        self._gaps = {topic.encode(): Gaps() for topic in topics}
        for topic in *self._gaps, wire.HEALTH:
            self._socket.subscribe(topic)
        self.health: dict[str, Any] | None = None  # the latest: healthy, problems, ended
        self.lost = 0  # items that this client was too slow for, or that came damaged

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._socket.close()

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Goes on until a finite line has ended, and waits through restarts."""
        while not self.ended:
            if block := self.receive(1):
                yield from block.items()

    @property
    def ended(self) -> bool:
        return bool(self.health and self.health["ended"])

    def wait(self, timeout_s: float) -> bool:
        """Whether a message is there to be received, or comes in time."""
        return bool(self._socket.poll(int(1000 * timeout_s)))

    def receive(self, timeout_s: float) -> Block | None:
        """The next block. None if the time ran out, or if the next message was one of health."""
        if not self.wait(timeout_s):
            return None
        try:
            topic, header, rows, results = receive(self._socket)
        except wire.BadMessageError:
            return None
        if topic == wire.HEALTH:
            self.health = {key: header[key] for key in ("healthy", "problems", "ended")}
            if gaps := self._gaps.get(wire.OUTCOMES):
                self.lost += gaps.rows_lost_before(header, None)
            return None
        self.lost += self._gaps[topic].rows_lost_before(header, len(rows))
        return Block(topic.decode(), header["sensor"], header["legend"], rows, results)
