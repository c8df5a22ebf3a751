"""What the line did lately, in bounded memory. Blocks wait in a list, and are added up a few times a second."""

import threading
import time
from collections import Counter, deque
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sortline.calibrations.status import STATUS_NAMES
from sortline.drivers.actuator import OUTCOME_NAMES, Outcome
from sortline.drivers.rows import joined

from ..client import Block
from ..linefile.line import Line
from ..stages.shadow import SUFFIX
from .alarms import reason_in_words

GATHER_S, GATHER_ITEMS = 0.25, 50_000  # after a stall, a backlog of millions comes at once
RECENT_ITEMS, LEAST_A_SENSOR = 20_000, 100
RATE_S, HISTORY_S, LANE_MEMORY_S = 4, 60, 5
REASON_NAMES = (*STATUS_NAMES, *OUTCOME_NAMES)  # the columns of `lanes`; the first is for an item that was sorted
_SORTED = np.isin(np.arange(256), [Outcome.PASSED, Outcome.FIRED])
_TIMED_A_SECOND = 2000


class Sample(NamedTuple):
    """A sensor's latest items of one lot and calibration."""

    traits: list[str]
    values: NDArray[np.float32]  # (items, traits)
    graded: NDArray[np.bool_]


class Second(NamedTuple):
    at_s: int
    latencies_ms: NDArray[np.float32]  # thinned out
    slowest_ms: float


class Recent:
    """One thread adds. Others hold `lock`, call `catch_up`, and read."""

    def __init__(self, line: Line) -> None:
        self.lock = threading.Lock()
        self.samples: dict[str, Sample] = {}
        self.lot: str | None = None  # the latest that any sensor began
        self.pack_out: Counter[tuple[str, str, str]] = Counter()  # its items by (kind, name, outlet)
        self.legends: dict[str, dict[str, Any]] = {}
        self.since_unix_s = time.time()  # of the pack-out
        self.lanes = np.zeros((line.lane_count, len(REASON_NAMES)), np.float32)  # counts that fade
        self.seconds: deque[Second] = deque(maxlen=HISTORY_S)
        self._capacities = {  # by lanes, so that a small sensor does not weigh too much in a preview
            name: max(RECENT_ITEMS * len(lanes) // line.lane_count, LEAST_A_SENSOR)
            for name, lanes in line.lanes.items()
        }
        self._waiting: dict[str, list[Block]] = {name: [] for name in line.sensors}
        self._gathered_s, self._waiting_items = time.monotonic(), 0
        self._totals = deque([(self._gathered_s, 0)])

    def add(self, block: Block) -> None:
        with self.lock:
            if block.sensor in self._waiting:
                self._waiting[block.sensor].append(block)
                self._waiting_items += len(block.rows)
            self.catch_up()

    def catch_up(self) -> None:
        if (now_s := time.monotonic()) < self._gathered_s + GATHER_S and self._waiting_items < GATHER_ITEMS:
            return
        self._waiting_items = 0
        self.lanes *= np.float32(np.exp((self._gathered_s - now_s) / LANE_MEMORY_S))
        self._gathered_s, total = now_s, self._totals[-1][1]
        for sensor, waiting in self._waiting.items():
            blocks, self._waiting[sensor] = waiting, []
            for legend, group in groupby(blocks, lambda block: block.legend):
                alike = list(group)
                rows = joined([block.rows for block in alike])
                self._take(sensor, legend, rows, np.concatenate([block.results for block in alike])[:, :, 0])
                self._time(int(now_s), rows["latency_us"])
                total += len(rows)
        self._totals.append((now_s, total))
        while now_s - self._totals[1][0] >= RATE_S:
            self._totals.popleft()

    @property
    def rate(self) -> float:
        (then_s, before), (now_s, total) = self._totals[0], self._totals[-1]
        return (total - before) / max(now_s - then_s, GATHER_S)

    def _take(self, sensor: str, legend: dict[str, Any], rows: NDArray[np.void], values: NDArray[np.float32]) -> None:
        old, self.legends[sensor] = self.legends.get(sensor, {}), legend
        if legend["lot"] not in (old.get("lot"), self.lot):
            self.lot, self.pack_out, self.samples, self.since_unix_s = legend["lot"], Counter(), {}, time.time()
        is_sorted = _SORTED[rows["outcome"]]
        reasons = np.where(is_sorted, rows["status"], len(STATUS_NAMES) + rows["outcome"]).astype(np.intp)
        ours = (rows["lane"] >= 1) & (rows["lane"] <= len(self.lanes))  # the sink may have a later line file
        np.add.at(self.lanes, (rows["lane"][ours] - 1, reasons[ours]), np.float32(1))
        if legend["lot"] != self.lot:
            return

        keys = reasons << 16 | rows["grade"].astype(np.intp) << 8 | rows["outlet"] * is_sorted
        for key, count in zip(*(each.tolist() for each in np.unique(keys, return_counts=True)), strict=True):
            reason, grade, outlet = key >> 16, key >> 8 & 255, legend["outlets"][key & 255]
            kind = "missed" if reason >= len(STATUS_NAMES) else "ungraded" if reason else "grade"
            name = reason_in_words(REASON_NAMES[reason])[0] if reason else legend["grades"][grade]
            self.pack_out[kind, name, outlet] += count

        traits = [name for name in legend["traits"] if not ("shadow" in legend and name.endswith(SUFFIX))]
        values, graded = values[:, : len(traits)], rows["status"] == 0
        if (kept := self.samples.get(sensor)) and old["calibrations"] == legend["calibrations"]:
            values, graded = np.concatenate([kept.values, values]), np.concatenate([kept.graded, graded])
        latest = slice(-self._capacities[sensor], None)
        self.samples[sensor] = Sample(traits, values[latest], graded[latest])

    def _time(self, at_s: int, latencies_us: NDArray[np.float32]) -> None:
        latencies_ms = latencies_us[np.isfinite(latencies_us)] / np.float32(1e3)
        if not latencies_ms.size:
            return
        slowest_ms = float(latencies_ms.max())
        if self.seconds and self.seconds[-1].at_s == at_s:
            _, earlier_ms, earlier_slowest_ms = self.seconds.pop()
            latencies_ms, slowest_ms = np.concatenate([earlier_ms, latencies_ms]), max(slowest_ms, earlier_slowest_ms)
        self.seconds.append(Second(at_s, latencies_ms[:: -(-latencies_ms.size // _TIMED_A_SECOND)].copy(), slowest_ms))
