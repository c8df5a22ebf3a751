"""Prometheus metrics that take a block of values at once, and where each process serves them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from prometheus_client import CollectorRegistry, Counter
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector

from sortline.calibrations.status import STATUS_NAMES

from ..linefile.line import MAX_GRADES, Line

LATENCY_BUCKETS_S = (5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0)


def metrics_port(line: Line, process: str) -> int:
    """0 if the system chooses."""
    first, (role, _, sensor) = line.network.metrics_port, process.partition(".")
    step = ("sink", "console", "belt", "driver", "worker").index(role)
    return first and first + step + (2 * list(line.sensors).index(sensor) if sensor else 0)


def counter_at_zero(
    registry: CollectorRegistry, name: str, about: str, *labels: str, **known: Iterable[str]
) -> Counter:
    """Prometheus's `increase` cannot see the event that creates a series."""
    counter = Counter(f"sortline_{name}", about, [*labels, *known], registry=registry)
    for values in product(*known.values()) if known else ():
        counter.labels(*values)
    return counter


class BlockHistogram(Collector):
    def __init__(
        self, name: str, about: str, buckets: Sequence[float], registry: CollectorRegistry, label: str | None = None
    ) -> None:
        self._name, self._about, self._labels = name, about, [label] if label else []
        self._edges = np.array([*buckets, np.inf])
        self._series: dict[tuple[str, ...], tuple[NDArray[np.intp], float]] = {}
        if not label:
            self.observe([])
        registry.register(self)

    def observe(self, values: ArrayLike, *label: str) -> None:
        """NaN stands for no value."""
        known = np.asarray(values, np.float64)
        known = known[np.isfinite(known)]
        counts, total = self._series.get(label, (0, 0.0))
        more = np.bincount(self._edges.searchsorted(known), minlength=self._edges.size)
        self._series[label] = counts + more, total + known.clip(0).sum()  # one assignment, as a scrape may be reading

    def collect(self) -> Iterator[HistogramMetricFamily]:
        family = HistogramMetricFamily(self._name, self._about, labels=self._labels)
        edges = [*map(repr, self._edges[:-1].tolist()), "+Inf"]
        for label, (counts, total) in list(self._series.items()):
            family.add_metric(label, list(zip(edges, np.cumsum(counts).tolist(), strict=True)), total)
        yield family


class ItemCounts:
    """Items by grade, and by reason for no grade. The two add up to all items."""

    def __init__(self, process: str, sensors: Iterable[str], registry: CollectorRegistry) -> None:
        self._graded = counter_at_zero(registry, f"{process}_graded", "Items by grade.", "sensor", "grade")
        self._ungraded = counter_at_zero(
            registry, f"{process}_ungraded", "Items by reason for no grade.", sensor=sensors, reason=STATUS_NAMES[1:]
        )
        self._grades: dict[str, list[str]] = {}  # those that each sensor has a series for, the current ones first

    def add(self, sensor: str, rows: NDArray[np.void], grades: Sequence[str]) -> None:
        if (shown := self._grades.get(sensor, []))[: len(grades)] != list(grades):
            names = list(dict.fromkeys([*grades, *shown]))
            for name in grades:
                self._graded.labels(sensor, name)
            for name in names[MAX_GRADES:]:  # rules may change any number of times
                self._graded.remove(sensor, name)
            self._grades[sensor] = names[:MAX_GRADES]
        count_by_name(self._graded, sensor, rows["grade"], grades)
        count_by_name(self._ungraded, sensor, rows["status"], ["", *STATUS_NAMES[1:]])


def count_by_name(counter: Counter, sensor: str, numbers: NDArray[Any], names: Sequence[str]) -> None:
    for name, count in zip(names, np.bincount(numbers).tolist(), strict=False):
        if name and count:
            counter.labels(sensor, name).inc(count)
