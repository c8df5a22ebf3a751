"""Ways to make a new instrument's spectra look like the old one's. Each gives steps that go before the model's."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..chain import Chain, Step
from ..kernels import Op

Array = NDArray[np.float64]
MAX_COMPONENTS = 64
MAX_DIFFERENCE_COMPONENTS = 30
LEAST_SIGNAL_TO_NOISE = 0.1  # a component below it would be all but filtered out, and still cost time on the line
NOISE_FOLDS = 10


@dataclass(frozen=True)
class Pairs:
    old: Array  # (rows, bands)
    new: Array  # (rows, bands): the same samples, on the new instrument or at another temperature
    samples: NDArray[np.intp]  # (rows,)
    typical: Array  # (others, bands): more spectra of the old instrument

    @cached_property
    def population(self) -> tuple[Array, Array]:
        """The mean of the old instrument's spectra, and their principal components."""
        spectra = np.vstack([self.typical, self.old[np.unique(self.samples, return_index=True)[1]]])
        return spectra.mean(axis=0), _components(spectra, MAX_COMPONENTS)


def offset(pairs: Pairs) -> list[Step]:
    return [Step(Op.CENTER, (pairs.new - pairs.old).mean(axis=0))]


def pds(pairs: Pairs, window: int, ridge: float) -> list[Step]:
    """Piecewise direct standardisation: a regression for each band on its neighbours, shrunk towards no change."""
    new_mean, old_mean = pairs.new.mean(axis=0), pairs.old.mean(axis=0)
    new, half = pairs.new - new_mean, min(window - 1, new_mean.size - 1) // 2
    near = sliding_window_view(np.pad(new, ((0, 0), (half, half))), 2 * half + 1, axis=1).transpose(1, 2, 0)
    products = near @ near.mT
    products += (ridge * np.trace(products, axis1=1, axis2=2) + 1e-300)[:, None, None] * np.eye(2 * half + 1)
    weights = np.linalg.solve(products, near @ (pairs.old - old_mean - new).T[:, :, None])[:, :, 0].T.copy()
    weights[half] += 1
    return [Step(Op.CENTER, new_mean), Step(Op.BANDED, weights), Step(Op.CENTER, -old_mean)]


def difference_filter(pairs: Pairs) -> list[Step]:
    """The likeliest old spectrum, given how spectra vary and how the pairs differ: a Wiener filter.

    For a linear model it does what training again with the difference spectra would, and needs no lab value.
    """
    differences = pairs.new - pairs.old
    mean, components = pairs.population
    variances = np.vecdot(components, components)
    noise = max(_unexplained_variance(differences, pairs.samples), 1e-12 * variances[0])
    signal = components[: max(1, int(np.sum(variances > LEAST_SIGNAL_TO_NOISE * noise)))]
    both = np.vstack([signal, _components(differences, MAX_DIFFERENCE_COMPONENTS)])
    readers = np.linalg.solve(both @ both.T + noise * np.eye(len(both)), both)[: len(signal)]
    return [
        Step(Op.CENTER, mean + differences.mean(axis=0)),
        Step(Op.LOW_RANK, np.stack([readers, signal], axis=1)),
        Step(Op.CENTER, -mean),
    ]


def pds_then_difference_filter(pairs: Pairs) -> list[Step]:
    first = pds(pairs, 5, 1e-3)
    mapped = Chain(pairs.new.shape[1], first).apply(pairs.new)
    return [*first, *difference_filter(Pairs(pairs.old, mapped, pairs.samples, pairs.typical))]


MAPS: dict[str, Callable[[Pairs], list[Step]]] = {
    "difference": difference_filter,  # first, so that it wins a close call
    "offset": offset,
    "pds-1": partial(pds, window=1, ridge=1e-4),
    "pds-5": partial(pds, window=5, ridge=1e-5),
    "pds-11": partial(pds, window=11, ridge=1e-2),
    "pds-difference": pds_then_difference_filter,
}


def _components(rows: Array, most: int) -> Array:
    """Principal components, each as long as its standard deviation."""
    centred = (rows - rows.mean(axis=0)) / np.sqrt(max(1, len(rows) - 1))
    vectors = np.linalg.eigh(centred @ centred.T)[1]
    return np.asarray(vectors[:, ::-1][:, : min(most, max(1, len(rows) - 1))].T @ centred)


def _unexplained_variance(differences: Array, samples: NDArray[np.intp]) -> float:
    """For each band, how much of a sample's difference lies outside what the other samples show."""
    folds, squares = np.unique(samples, return_inverse=True)[1] % NOISE_FOLDS, 0.0
    for fold in np.unique(folds):
        seen = differences[folds != fold]
        known, rest = _components(seen, MAX_DIFFERENCE_COMPONENTS).T, (differences[folds == fold] - seen.mean(axis=0)).T
        squares += np.sum((rest - known @ np.linalg.lstsq(known, rest, rcond=1e-7)[0]) ** 2)
    return float(squares / differences.size)
