"""The line at a glance. It asks no other process, so it is there whichever of them has died."""

import time
from typing import Any

import numpy as np

from ..control import Reply
from ..linefile.line import Line
from .alarms import alarms_of, lane_alarm
from .recent import HISTORY_S, REASON_NAMES, Recent

SILENT_S = 1.5
IDLE_BELOW, LEAST_UNSORTED, MOST_UNSORTED_SHARE = 0.2, 4, 0.25  # of a lane's fading counts
KINDS = ("grade", "ungraded", "missed")


class Glance:
    def __init__(self, line: Line, recent: Recent) -> None:
        self._line, self._recent = line, recent
        self._health: tuple[float, list[str]] = time.monotonic(), ["starting"]
        deadlines_ms = (line.time_to_decide_ms(sensor, outlet) for sensor in line.sensors for outlet in line.outlets)
        self._deadline_ms = min(deadlines_ms)

    def hear(self, health: dict[str, Any]) -> None:
        self._health = time.monotonic(), health["problems"]

    def look(self, ledger_problem: str) -> Reply:
        heard_s, problems = self._health
        if time.monotonic() - heard_s > SILENT_S and problems != ["the sink has stopped"]:
            problems = ["the sink is silent"]
        recent = self._recent
        with recent.lock:
            recent.catch_up()
            lanes, lane_alarms = self._lanes(problems)
            return {
                "line": self._line.name,
                "simulated": self._line.simulated,
                "sorting": not problems,
                "alarms": alarms_of(problems + [f"ledger: {ledger_problem}"] * bool(ledger_problem)) + lane_alarms,
                "rate": recent.rate,
                "lot": recent.lot,
                "since_unix_s": recent.since_unix_s,
                "pack_out": self._pack_out(),
                "lanes": lanes,
                "latency": self._latency(),
            }

    def _pack_out(self) -> list[Reply]:
        counts = self._recent.pack_out
        grades = [name for legend in self._recent.legends.values() for name in legend["grades"]]
        order = {name: at for at, name in enumerate(dict.fromkeys(grades))}
        return [
            {"kind": kind, "name": name, "outlet": outlet, "items": counts[kind, name, outlet]}
            for kind, name, outlet in sorted(
                counts, key=lambda key: (KINDS.index(key[0]), order.get(key[1], len(order)), key)
            )
        ]

    def _lanes(self, problems: list[str]) -> tuple[list[str], list[Reply]]:
        counts = self._recent.lanes
        items, unsorted = counts.sum(axis=1), counts[:, 1:].sum(axis=1)
        poor = (unsorted >= LEAST_UNSORTED) & (unsorted > MOST_UNSORTED_SHARE * items)
        states = np.where(poor, "poor", np.where(items < IDLE_BELOW, "idle", "good"))
        whole_line = any(not problem.startswith("sensor ") for problem in problems)
        for sensor, lanes in self._line.lanes.items():
            if whole_line or any(problem.startswith(f"sensor {sensor}: ") for problem in problems):
                states[lanes.start - 1 : lanes.stop - 1] = "down"
        poor_lanes = np.flatnonzero(states == "poor")
        reasons = counts[poor_lanes, 1:].argmax(axis=1) + 1
        return states.tolist(), [
            lane_alarm(REASON_NAMES[reason], (poor_lanes[reasons == reason] + 1).tolist())
            for reason in np.unique(reasons)
        ]

    def _latency(self) -> Reply:
        now_s = int(time.monotonic())
        seconds = [second for second in self._recent.seconds if now_s - second.at_s < HISTORY_S]
        found = {
            "deadline_ms": self._deadline_ms,
            "history_s": HISTORY_S,
            "slowest": [[now_s - second.at_s, second.slowest_ms] for second in seconds],
        }
        if not seconds:
            return found
        median_ms, p99_ms = np.percentile(np.concatenate([second.latencies_ms for second in seconds]), [50, 99])
        return found | {"median_ms": float(median_ms), "p99_ms": float(p99_ms)}
