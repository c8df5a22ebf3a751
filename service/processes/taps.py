"""A worker's spectra for the ledger: all of them while someone listens, and those of the items for the lab."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

import numpy as np
import zmq
from numpy.typing import NDArray
from pydantic import Field, ValidationError

from sortline.calibrations.errors import InputError
from sortline.calibrations.status import Status

from .. import wire
from ..control import Reply
from ..linefile.keys import Keys
from ..linefile.line import Line
from ..sockets import endpoint, open_socket, readable, send
from ..stages.sampling import Sampler, lab_outlet_problem
from ..stages.worker import Worker

QUEUED_BLOCKS = 200
LEASE_S = 3  # a command that was killed leaves no order behind
MAX_SAMPLES, MAX_WATCHED = 1000, 20_000


class Order(Keys):
    """Leave to divert one item. The next order comes when that one is in the ledger, so none can overtake another."""

    verb: str
    id: Annotated[str, Field(min_length=1, max_length=64)]
    count: Annotated[int, Field(ge=0, le=MAX_SAMPLES)]  # still wanted. 0 ends it
    watch: Annotated[int, Field(ge=10, le=MAX_WATCHED)]
    ticket: Annotated[int, Field(ge=1, le=65535)]  # each is used once
    last_missed: bool = False


class Taps:
    def __init__(self, line: Line, sensor: str, worker: Worker) -> None:
        self._line, self._worker = line, worker
        self._socket = open_socket(
            zmq.XPUB, endpoint(line, f"worker.{sensor}", "spectra"), bind=True, queue=QUEUED_BLOCKS
        )
        self._socket.linger = 0
        self._subscriptions: set[bytes] = set()
        self._helper = ThreadPoolExecutor(1)
        self._order: Order | None = None  # until it is carried out
        self._sampler: tuple[object, Sampler] | None = None  # and what it was made for
        self._used: tuple[str, int] = "", 0
        self._request, self._lease_s = "", 0.0
        self._axis: tuple[object, bytes] = None, b""

    def beat(self) -> None:
        while readable(self._socket):
            news = self._socket.recv()
            if wire.SPECTRA.startswith(news[1:]):
                (self._subscriptions.add if news[:1] == b"\x01" else self._subscriptions.discard)(news[1:])
        if self._order and time.monotonic() > self._lease_s:
            self._order = None
        self._worker.gives_spectra = bool(self._subscriptions or self._order)

    def divert(self, request: Reply) -> Reply:
        try:
            order = Order.model_validate(request)
        except ValidationError as error:
            raise InputError(f"{error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}") from None
        if not order.count or order.id != self._request:
            self._request, self._sampler = order.id, None
        self._order = None
        if order.count and (order.id, order.ticket) != self._used:
            if problem := lab_outlet_problem(self._line, self._worker.grading.rules.outlets):
                raise InputError(f"{self._line.path}: {problem}")
            self._order, self._lease_s = order, time.monotonic() + LEASE_S
            if self._sampler and order.last_missed and self._used == (order.id, order.ticket - 1):
                self._sampler[1].put_back()
        watched = self._sampler[1].watched if self._sampler else 0
        return {"diverted": (order.id, order.ticket) == self._used, "watched": watched}

    def pick(self, rows: NDArray[np.void], results: NDArray[np.float32], spectra: NDArray[np.float32]) -> Reply:
        """May send one row to the sample outlet. Returns what its block's header must then carry."""
        order, grading = self._order, self._worker.grading
        if not order or lab_outlet_problem(self._line, grading.rules.outlets):
            return {}
        purpose = grading.legend["calibrations"], spectra.shape[1]
        if not self._sampler or self._sampler[0] != purpose:
            self._sampler = purpose, Sampler(order.count, order.watch, not grading.traits, self._helper)
        sampler, items = self._sampler[1], results[:, : len(grading.traits), 0] if grading.traits else spectra
        sound = np.flatnonzero((rows["status"] == Status.OK.value) & np.isfinite(items).all(axis=1))
        if not sound.size:
            return {}
        if (picked := sampler.pick(items[sound])) is None:
            sampler.watch(items[sound])
            return {}
        at, self._order, self._used = sound[picked], None, (order.id, order.ticket)
        rows["outlet"][at] = self._line.outlet_names.index(self._line.sample_outlet or "")
        rows["sample"][at] = order.ticket
        return {"lab": self._about() | {"request": order.id, "spectrum": spectra[at].tobytes()}}

    def publish(self, header: dict[str, Any], rows: NDArray[np.void], spectra: NDArray[np.float32]) -> None:
        if self._subscriptions:
            header = header | self._about() | {"unix_ns": time.time_ns()}
            send(self._socket, wire.encode(wire.SPECTRA, header, rows.tobytes(), spectra.copy()))

    def _about(self) -> Reply:
        descriptor = self._worker.plan.descriptor
        assert descriptor
        if descriptor is not self._axis[0]:
            self._axis = descriptor, np.array(descriptor.axis, "<f8").tobytes()
        signal = self._worker.grading.signal_of(descriptor)
        return {"axis": self._axis[1], "axis_unit": descriptor.axis_unit, "signal": signal}
