"""The belt's own score: where each item physically landed, set against what the line said."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..actuator import NEVER_NS
from .module import OutputModule

SETTLE_NS = 2_000_000_000  # after an item's last gate, for the line's word on it to arrive
LISTED_ITEMS = 10  # of those at a wrong outlet or unaccounted, to help find the cause
OVERLAP_NS = 500_000_000
_LATENCY_EDGES_MS = np.geomspace(1e-3, 1e5, 2000)


class Item(NamedTuple):
    """As it really is."""

    stamp_ns: int  # its centre at its sensor
    lane: int
    gates: Sequence[tuple[str, OutputModule, int, int]]  # in belt order: outlet, module, output, when it must be on
    across_mm: float = 0.0

    def lands_at(self, unactuated_outlet: str) -> str:
        opened = (outlet for outlet, module, output, stamp_ns in self.gates if module.was_on(output, stamp_ns))
        return next(opened, unactuated_outlet)


class Word(NamedTuple):
    """What the line said of something it saw."""

    stamp_ns: int
    reach_ns: int  # it covers items this near in time
    outlet: str
    doubt: str | None
    outcome: str
    left_mm: float = 0.0
    right_mm: float = 0.0


@dataclass(frozen=True)
class Promises:
    default_outlet: str
    unactuated_outlet: str
    health_ns: int


class Score:
    def __init__(self, promises: Promises, modules: Sequence[OutputModule]) -> None:
        self._promises, self._modules = promises, modules
        self._items: defaultdict[int, deque[tuple[Item, str | None]]] = defaultdict(deque)
        self._words: defaultdict[int, dict[tuple[int, int], Word]] = defaultdict(dict)
        self._counts: Counter[tuple[str, str]] = Counter()
        self._by_outlet: Counter[str] = Counter()
        self._known = self._true_grade = 0
        self._missorted: list[dict[str, Any]] = []
        self._latencies = np.zeros(_LATENCY_EDGES_MS.size, np.int64)
        self._longest_latency_ms = 0.0

    @property
    def in_flight(self) -> int:
        return sum(map(len, self._items.values()))

    @property
    def oldest_ns(self) -> int:
        """When the first item that is not yet scored was at its sensor."""
        return min((items[0][0].stamp_ns for items in self._items.values() if items), default=NEVER_NS)

    def feed(self, item: Item, true_outlet: str | None) -> None:
        """`true_outlet` is where its true values belong, if they are known."""
        self._items[item.lane].append((item, true_outlet))

    def hear(self, lane: int, item: int, word: Word) -> None:
        """An outcome replaces the grade that came before it."""
        self._words[lane][item, word.stamp_ns] = word
        if word.outcome == "repeat":
            del self._words[lane][item, word.stamp_ns]

    def time_decisions(self, latencies_ms: NDArray[np.float32]) -> None:
        known = latencies_ms[np.isfinite(latencies_ms)]
        np.add.at(self._latencies, _LATENCY_EDGES_MS[:-1].searchsorted(known), 1)
        self._longest_latency_ms = float(known.max(initial=self._longest_latency_ms))

    def settle(self, now_ns: int) -> None:
        """Scores the items that have left the belt, and forgets what no other item needs."""
        oldest_ns = now_ns - SETTLE_NS
        for lane, items in self._items.items():
            words = list(self._words[lane].values())
            boxes = (
                np.array([(word.stamp_ns, word.reach_ns, word.left_mm, word.right_mm) for word in words])
                .reshape(-1, 4)
                .T
            )
            while items and (waited_ns := now_ns - self._decided_ns(items[0][0])) > 0:
                word = _nearest(items[0][0], words, boxes)
                if waited_ns < SETTLE_NS and (word is None or word.outcome == "pending"):
                    break
                self._count(*items.popleft(), word)
            # Items are fed a strip at a time, so a later one may lie a little before the first.
            first_ns = min(items[0][0].stamp_ns, now_ns) - OVERLAP_NS if items else now_ns - SETTLE_NS
            self._words[lane] = {
                key: word for key, word in self._words[lane].items() if word.stamp_ns + word.reach_ns >= first_ns
            }
            oldest_ns = min(oldest_ns, first_ns)
        for module in self._modules:
            module.forget_before(oldest_ns)

    def summary(self) -> dict[str, Any]:
        def by_reason(count: str) -> dict[str, int]:
            return {reason: items for (name, reason), items in sorted(self._counts.items()) if name == count}

        def latency_ms(share: float) -> float:
            edge = _LATENCY_EDGES_MS[np.cumsum(self._latencies).searchsorted(share * self._latencies.sum())]
            return round(min(float(edge), self._longest_latency_ms), 3)

        return {
            "fed": self._counts.total(),
            "as_graded": self._counts["as_graded", ""],
            "defaulted": by_reason("defaulted"),
            "escaped": by_reason("escaped"),
            "wrong_outlet": self._counts["wrong_outlet", ""],
            "unaccounted": self._counts["unaccounted", ""],
            "missorted": self._missorted,
            "by_outlet": dict(self._by_outlet),
            "true_grade_share": self._true_grade / self._known if self._known else None,
            "latency_ms": {"p50": latency_ms(0.5), "p99": latency_ms(0.99), "max": round(self._longest_latency_ms, 3)},
        }

    def _decided_ns(self, item: Item) -> int:
        return item.gates[-1][3] + self._promises.health_ns

    def _count(self, item: Item, true_outlet: str | None, word: Word | None) -> None:
        landed = item.lands_at(self._promises.unactuated_outlet)
        healthy = all(module.health.on_throughout(item.stamp_ns, self._decided_ns(item)) for module in self._modules)
        self._counts[count := verdict(self._promises, landed, word, healthy)] += 1
        if count[0] in ("wrong_outlet", "unaccounted") and len(self._missorted) < LISTED_ITEMS:
            place = {"stamp_ns": item.stamp_ns, "lane": item.lane, "across_mm": item.across_mm}
            self._missorted.append(place | {"landed": landed, "line_said": word and word._asdict()})
        self._by_outlet[landed] += 1
        self._known += true_outlet is not None
        self._true_grade += landed == true_outlet


def _nearest(item: Item, words: Sequence[Word], boxes: NDArray[np.float64]) -> Word | None:
    """Matched by place, never by the line's own numbering, which is part of what is tested."""
    stamps_ns, reaches_ns, lefts_mm, rights_mm = boxes
    along = np.abs(stamps_ns - item.stamp_ns) / reaches_ns
    across = np.abs(lefts_mm + rights_mm - 2 * item.across_mm) / np.maximum(rights_mm - lefts_mm, 1e-9)
    inside = np.flatnonzero((along <= 1) & (across <= 1))
    return words[inside[np.hypot(along[inside], across[inside]).argmin()]] if inside.size else None


def verdict(promises: Promises, landed: str, word: Word | None, healthy: bool) -> tuple[str, str]:
    """One of the five counts, and the reason if that count has any."""
    if word and landed == word.outlet:
        return ("defaulted", word.doubt) if word.doubt else ("as_graded", "")
    if landed not in (promises.default_outlet, promises.unactuated_outlet):
        return "wrong_outlet", ""
    if landed != promises.unactuated_outlet:
        return "defaulted", "neighbour" if word else "ungraded"
    if word and word.outcome in ("late", "valve_limit"):
        reason = word.outcome
    elif not healthy:
        reason = "line_down"
    else:
        return "unaccounted", ""
    return "defaulted" if landed == promises.default_outlet else "escaped", reason
