"""Whether the line can be trusted to sort, from heartbeats and counts."""

from collections.abc import Iterable

HEARTBEAT_NS = 20_000_000
HOLD_NS = 500_000_000  # a passing fault stays visible long enough for any PLC's scan
MISSED_WINDOW_NS = 1_000_000_000
MOST_MISSED_SHARE = 0.05
MOST_MISSED_ITEMS = 3


def silence_ns(health_ms: float) -> int:
    """How long a process may be silent. The rest of the promised time is for the news to reach the output."""
    return int(0.6e6 * health_ms)


class Health:
    def __init__(self, sensors: Iterable[str], health_ms: float) -> None:
        self._silence_ns = silence_ns(health_ms)
        self._heard: dict[str, tuple[int, str, bool]] = dict.fromkeys(sensors, (-self._silence_ns - 1, "", False))
        self._faults_until_ns: dict[str, int] = {}
        self._window_ns = self._items = self._missed = 0

    @property
    def ended(self) -> bool:
        """Every sensor has played to its end."""
        return all(ended for _, _, ended in self._heard.values())

    def heartbeat(self, sensor: str, problem: str, ended: bool, now_ns: int) -> None:
        self._heard[sensor] = now_ns, problem, ended

    def fault(self, problem: str, now_ns: int) -> None:
        """`problem` is one of a few fixed texts."""
        self._faults_until_ns[problem] = now_ns + HOLD_NS

    def count(self, items: int, missed: int, now_ns: int) -> None:
        """Missed items were due a pulse and got none. A few are reported; many mean that nothing is sorted."""
        if now_ns - self._window_ns > MISSED_WINDOW_NS:
            self._window_ns, self._items, self._missed = now_ns, 0, 0
        self._items, self._missed = self._items + items, self._missed + missed
        if missed and self._missed > max(MOST_MISSED_ITEMS, MOST_MISSED_SHARE * self._items):
            self.fault("many items are missing their gates", now_ns)

    def problems(self, now_ns: int) -> list[str]:
        problems = [problem for problem, until_ns in self._faults_until_ns.items() if now_ns < until_ns]
        for sensor, (heard_ns, problem, _) in self._heard.items():
            if now_ns - heard_ns > self._silence_ns:
                problem = "its worker is silent"
            if problem:
                problems.append(f"sensor {sensor}: {problem}")
        return problems
