"""Whether the line can be trusted to sort, from heartbeats and counts."""

import math
from collections.abc import Iterable
from typing import NamedTuple

HEARTBEAT_NS = 20_000_000
HOLD_NS = 500_000_000  # a passing fault stays visible long enough for any PLC's scan
WINDOW_NS, WINDOW_ITEMS = 1_000_000_000, 60  # a share is taken over at least both
FEW_ITEMS = 3
MOST_MISSED_SHARE, MOST_REPEATED_SHARE = 0.05, 0.2
RULES_MAY_DIFFER_NS = 5_000_000_000  # while a change goes round the workers


def silence_ns(health_ms: float) -> int:
    """How long a process may be silent. The rest of the promised time is for the news to reach the output."""
    return int(0.6e6 * health_ms)


class Beat(NamedTuple):
    heard_ns: int
    problem: str = ""
    ended: bool = False
    rules: str = ""


class _Share:
    def __init__(self, most: float) -> None:
        self._most, self._start_ns, self._items, self._bad = most, 0, 0, 0

    def is_exceeded(self, items: int, bad: int, now_ns: int) -> bool:
        if now_ns - self._start_ns > WINDOW_NS and self._items >= WINDOW_ITEMS:
            self._start_ns, self._items, self._bad = now_ns, 0, 0
        self._items, self._bad = self._items + items, self._bad + bad
        return bad > 0 and self._bad > max(FEW_ITEMS, self._most * self._items)


class Health:
    def __init__(self, sensors: Iterable[str], health_ms: float) -> None:
        self._silence_ns = silence_ns(health_ms)
        self._heard = dict.fromkeys(sensors, Beat(-self._silence_ns - 1))
        self._faults_until_ns: dict[str, int] = {}
        self._missed, self._repeated = _Share(MOST_MISSED_SHARE), _Share(MOST_REPEATED_SHARE)
        self._rules_differ_ns = math.inf

    @property
    def ended(self) -> bool:
        """Every sensor has played to its end."""
        return all(beat.ended for beat in self._heard.values())

    def heartbeat(self, sensor: str, problem: str, ended: bool, now_ns: int, rules: str = "") -> None:
        self._heard[sensor] = Beat(now_ns, problem, ended, rules)

    def fault(self, problem: str, now_ns: int) -> None:
        """`problem` is one of a few fixed texts."""
        self._faults_until_ns[problem] = now_ns + HOLD_NS

    def count(self, items: int, missed: int, now_ns: int) -> None:
        """Missed items were due a pulse and got none. A few are reported; many mean that nothing is sorted."""
        if self._missed.is_exceeded(items, missed, now_ns):
            self.fault("many items are missing their gates", now_ns)

    def count_repeats(self, items: int, repeats: int, now_ns: int) -> None:
        """A few are doubled triggers. Many are an encoder that stalls, slips or counts backwards."""
        if self._repeated.is_exceeded(items, repeats, now_ns):
            self.fault("fruit passes the sensor, but the belt's position does not advance", now_ns)

    def problems(self, now_ns: int) -> list[str]:
        problems = [problem for problem, until_ns in self._faults_until_ns.items() if now_ns < until_ns]
        for sensor, beat in self._heard.items():
            if problem := "its worker is silent" if now_ns - beat.heard_ns > self._silence_ns else beat.problem:
                problems.append(f"sensor {sensor}: {problem}")
        differ = len({beat.rules for beat in self._heard.values()} - {""}) > 1
        self._rules_differ_ns = min(self._rules_differ_ns, now_ns) if differ else math.inf
        if now_ns - self._rules_differ_ns > RULES_MAY_DIFFER_NS:
            problems.append("the sensors sort by different grade rules")
        return problems
