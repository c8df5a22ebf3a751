"""How much packed fruit truly misses a limit, for each cut, from a lot's estimates and the model's error.

An estimate is a line in the true value plus an error like the held-out ones. The lot's true values are what, so
blurred, gives its estimates. Resampling both sets shows how sure that is.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from ..evidence import HeldOut

Array = NDArray[np.float64]
DRAWS = 200
GRID = 240
ROUNDS = 20  # from a normal start; more would fit the noise of a small lot
ERROR_QUANTILES = 200


def outcomes(
    held_out: HeldOut, estimates: Array, limit: float, added_rmse: float, pairs: int
) -> tuple[Array, Array, Array]:
    """The cuts, rising; (draws, cuts) shares of packed fruit under the limit; (draws,) shares of the lot above it.

    `added_rmse` is an error that `held_out` does not show, known from this many `pairs`.
    """
    random, groups = np.random.default_rng(0), np.unique(held_out.groups, return_inverse=True)[1]
    reach = 4 * np.sqrt(np.mean((held_out.estimated - held_out.measured) ** 2) + added_rmse**2)
    low, high = estimates.min() - reach, estimates.max() + reach
    step = (high - low) / GRID
    edges = low + (limit - low) % step + step * np.arange(-1, GRID + 1)  # the limit is an edge, if it is in range
    decimals = int(np.ceil(-np.log10(step / 2)))  # a cut is typed into a line file, so it is a round number
    first, last = np.floor(np.array([estimates.min(), estimates.max()]) * 10.0**decimals)
    cuts = np.round(np.arange(first, last + 1) / 10.0**decimals, decimals)
    truths, counts = (edges[1:] + edges[:-1]) / 2, np.histogram(estimates, edges)[0]
    bad, in_spec = np.empty((DRAWS, cuts.size)), np.empty(DRAWS)
    for draw in range(DRAWS):
        weights = random.exponential(size=groups.max() + 1)[groups]  # a Bayesian bootstrap of whole samples
        added = added_rmse * np.sqrt(pairs / random.chisquare(pairs))
        shift = added * random.normal() / np.sqrt(pairs)  # the part that all fruit share
        above = _chance_above(held_out, weights, added, truths, edges - shift)
        lot = _lot(above, random.gamma(counts), truths)
        packed, packed_bad = lot @ above, (lot * (truths < limit)) @ above
        bad[draw] = np.interp(cuts, edges, (packed_bad + 1e-12) / (packed + 1e-12))
        in_spec[draw] = lot[truths > limit].sum()
    return cuts, bad, in_spec


def _chance_above(held_out: HeldOut, weights: Array, added: float, truths: Array, edges: Array) -> Array:
    """(truths, edges): that a fruit of each true value is estimated above each edge."""
    slope, intercept = np.polyfit(held_out.measured, held_out.estimated, 1, w=np.sqrt(weights))
    errors = held_out.estimated - intercept - slope * held_out.measured
    levels = (np.arange(ERROR_QUANTILES) + 0.5) / ERROR_QUANTILES
    typical = np.quantile(errors, levels, weights=weights, method="inverted_cdf")
    smoothing = max(np.hypot(0.9 * typical.std() * errors.size**-0.2, added), (edges[1] - edges[0]) / 2)
    gaps = np.linspace(typical[0] - 6 * smoothing, typical[-1] + 6 * smoothing, GRID)
    survival = ndtr((typical - gaps[:, None]) / smoothing).mean(axis=1)
    return np.asarray(np.interp(edges - intercept - slope * truths[:, None], gaps, survival))


def _lot(above: Array, counts: Array, truths: Array) -> Array:
    """The share of the lot at each true value, by expectation-maximisation."""
    seen = counts > 0
    chances, shares = -np.diff(above, axis=1)[:, seen] + 1e-30, counts[seen] / counts.sum()
    mean = shares @ truths[seen]
    lot = np.exp(-((truths - mean) ** 2) / (4 * shares @ (truths[seen] - mean) ** 2 + 1e-300)) + 1e-12
    for _ in range(ROUNDS):
        lot = lot * (chances @ (shares / (lot @ chances)))
    return np.asarray(lot)
