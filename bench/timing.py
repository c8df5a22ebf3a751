"""Side-by-side timing on a noisy machine."""

import time
from collections.abc import Callable

import numpy as np


def seconds_per_call(
    contenders: dict[str, Callable[[], object]], rounds: int = 15, turn_s: float = 0.05
) -> dict[str, float]:
    """Contenders take turns, so that a slow spell hits them all. Gives each one's median over the rounds."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for call in contenders.values():
        call()
    for _ in range(rounds):
        for name, call in contenders.items():
            calls, start_s = 0, time.perf_counter()
            while (elapsed_s := time.perf_counter() - start_s) < turn_s or not calls:
                call()
                calls += 1
            samples[name].append(elapsed_s / calls)
    return {name: float(np.median(times)) for name, times in samples.items()}
