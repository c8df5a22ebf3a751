"""A running pack-out from a line's outcomes, and its look in a terminal."""

import time
from collections import Counter, deque
from typing import Any

import numpy as np
from rich.bar import Bar
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from sortline.calibrations.status import STATUS_NAMES
from sortline.drivers.actuator import OUTCOME_NAMES, Outcome

from .client import Block
from .wire import NO_GRADE

RECENT_ITEMS = 6
RATE_WINDOW_S = 2


class Tally:
    def __init__(self, title: str) -> None:
        self._title = title
        self.by_grade: Counter[tuple[str, str]] = Counter()  # (grade or reason for none, outlet)
        self.by_outcome: Counter[str] = Counter()
        self._latencies_ms: deque[float] = deque(maxlen=100_000)
        self._recent: deque[Block] = deque(maxlen=RECENT_ITEMS)
        self._totals: deque[tuple[float, int]] = deque()

    def add(self, block: Block) -> None:
        rows, legend = block.rows, block.legend
        for (status, grade, outlet, outcome), count in Counter(
            rows[["status", "grade", "outlet", "outcome"]].tolist()
        ).items():
            name = f"no grade: {STATUS_NAMES[status]}" if grade == NO_GRADE else legend["grades"][grade]
            if outcome not in (Outcome.PASSED, Outcome.FIRED):
                name, outlet = f"not fired: {OUTCOME_NAMES[outcome]}", 0
            self.by_grade[name, legend["outlets"][outlet]] += count
            self.by_outcome[OUTCOME_NAMES[outcome]] += count
        self._latencies_ms.extend((rows["latency_us"][np.isfinite(rows["latency_us"])] / 1e3).tolist())
        self._recent.append(block)

    def summary(self) -> dict[str, Any]:
        by_grade: Counter[str] = Counter()
        for (name, _), count in self.by_grade.items():
            by_grade[name] += count
        latency_ms = np.percentile(self._latencies_ms or [0], [50, 99, 100]).round(3).tolist()
        return {
            "items": self.by_grade.total(),
            "by_grade": dict(by_grade),
            "by_outcome": dict(self.by_outcome),
            "latency_ms": dict(zip(("p50", "p99", "max"), latency_ms, strict=True)),
        }

    def pack_out(self) -> RenderableType:
        table, total = Table("grade", "outlet", box=None, header_style="dim"), self.by_grade.total()
        table.add_column("items", justify="right")
        table.add_column("share", justify="right")
        table.add_column(width=24)
        for (name, outlet), count in sorted(self.by_grade.items(), key=lambda entry: (":" in entry[0][0], entry[0])):
            bar = Bar(total, 0, count, color="yellow" if ":" in name else "green")
            table.add_row(Text(name), Text(outlet), f"{count:,}", f"{count / total:.1%}", bar)
        latency = "Last scan to decision: median {p50:.2f} ms, p99 {p99:.2f} ms, longest {max:.2f} ms"
        return Group(table, Text(latency.format(**self.summary()["latency_ms"])))

    def live(self, health: dict[str, Any] | None) -> RenderableType:
        now_s, total = time.monotonic(), self.by_grade.total()
        self._totals.append((now_s, total))
        while now_s - self._totals[0][0] > RATE_WINDOW_S:
            self._totals.popleft()
        rate = (total - self._totals[0][1]) / max(now_s - self._totals[0][0], 1e-9)
        state = (
            ("sorting", "bold green")
            if health and health["healthy"]
            else ("; ".join(health["problems"]) if health else "starting", "bold red")
        )
        latest = [
            item
            for block in self._recent
            for item in Block(
                block.topic, block.sensor, block.legend, block.rows[-RECENT_ITEMS:], block.results[-RECENT_ITEMS:]
            ).items()
        ]
        return Group(
            Text.assemble((self._title, "bold"), f"  {total:,} items, {rate:,.0f} a second  ", state),
            "",
            self.pack_out(),
            "",
            *(Text(describe(item), style="dim", no_wrap=True) for item in latest[-RECENT_ITEMS:]),
        )


def describe(item: dict[str, Any]) -> str:
    estimates = "  ".join(
        f"{name} {value:6.2f}" if isinstance(value, float) else f"{name} {value or '-':>6}"
        for name, value in item["estimates"].items()
    )
    decision = f"{item['grade'] or item['status']} -> {item['outlet']} ({item['outcome']})"
    return f"lane {item['lane']:<3} item {item['item']:<7} {estimates}  {decision}"
