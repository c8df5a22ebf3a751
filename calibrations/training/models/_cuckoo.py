"""Cuckoo search (Yang and Deb, 2009) for a point of low cost, with every coordinate from -1 to 1."""

from collections.abc import Callable
from math import gamma, pi, sin

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
LEVY_EXPONENT = 1.5
FLIGHT_SCALE = 0.01


def levy_steps(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Mantegna's heavy-tailed steps."""
    beta = LEVY_EXPONENT
    spread = gamma(1 + beta) * sin(pi * beta / 2) / (gamma((1 + beta) / 2) * beta * 2 ** ((beta - 1) / 2))
    return np.asarray(rng.normal(0, spread ** (1 / beta), shape) / np.abs(rng.normal(size=shape)) ** (1 / beta))


def cuckoo_search(
    cost: Callable[[Array], float], size: int, nests: int, abandon: Array, redraw: bool, rng: np.random.Generator
) -> Array:
    """Runs a round for each probability in `abandon`. A coordinate out of bounds is clipped, or drawn again."""
    points = rng.uniform(-1, 1, (nests, size))
    costs = np.array([cost(point) for point in points])

    def offer(places: NDArray[np.intp], moves: Array) -> None:
        trials = points[places] + moves
        if redraw:
            outside = np.abs(trials) > 1
            trials[outside] = rng.uniform(-1, 1, outside.sum())
        for place, trial in zip(places, trials.clip(-1, 1), strict=True):
            if (trial_cost := cost(trial)) < costs[place]:
                points[place], costs[place] = trial, trial_cost

    for probability in abandon:
        offer(np.arange(nests), FLIGHT_SCALE * levy_steps(rng, points.shape) * (points - points[costs.argmin()]))
        found = np.flatnonzero(rng.random(nests) < probability)
        one, other = rng.integers(nests, size=(2, found.size))
        offer(found, rng.random((found.size, 1)) * (points[one] - points[other]))
    return np.array(points[costs.argmin()])
