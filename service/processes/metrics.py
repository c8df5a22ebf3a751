"""Prometheus histograms that take a block of values at once, and the counts of items."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from prometheus_client import CollectorRegistry, Counter
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector

from sortline.calibrations.status import STATUS_NAMES

LATENCY_BUCKETS_S = (5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0)


class BlockHistogram(Collector):
    def __init__(
        self, name: str, about: str, buckets: Sequence[float], registry: CollectorRegistry, label: str | None = None
    ) -> None:
        self._name, self._about, self._labels = name, about, [label] if label else []
        self._edges = np.array([*buckets, np.inf])
        self._series: dict[tuple[str, ...], tuple[NDArray[np.intp], float]] = {}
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

    def __init__(self, process: str, registry: CollectorRegistry) -> None:
        self._graded = Counter(f"sortline_{process}_graded", "Items by grade.", ["sensor", "grade"], registry=registry)
        self._ungraded = Counter(
            f"sortline_{process}_ungraded", "Items by reason for no grade.", ["sensor", "reason"], registry=registry
        )

    def add(self, sensor: str, rows: NDArray[np.void], grades: Sequence[str]) -> None:
        count_by_name(self._graded, sensor, rows["grade"], grades)
        count_by_name(self._ungraded, sensor, rows["status"], ["", *STATUS_NAMES[1:]])


def count_by_name(counter: Counter, sensor: str, numbers: NDArray[Any], names: Sequence[str]) -> None:
    for name, count in zip(names, np.bincount(numbers).tolist(), strict=False):
        if name and count:
            counter.labels(sensor, name).inc(count)


def joined(blocks: Sequence[NDArray[np.void]]) -> NDArray[np.void]:
    """Many times faster than np.concatenate, which copies rows field by field."""
    return np.frombuffer(bytearray().join([block.tobytes() for block in blocks]), blocks[0].dtype)
