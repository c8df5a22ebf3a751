"""The preprocessings and kinds of model that are tried, and how each is fitted."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...chain import Chain
from ...errors import InputError
from ..folds import inner_folds
from ..method import Samples
from ..pls_kernel import held_out_outputs, pls_path
from ..preprocessing import Preprocess
from .budget import most_centres
from .effort import Effort
from .evidence import Evidence
from .members import Member
from .process import fit_process
from .spaces import bands, components, sharpened

Array = NDArray[np.float64]
SHARPENING_POWER = 0.6
LEAST_TUNING_ROWS = 40
LOT_ROWS = 10  # repeated scans would pass for a noise-free trait, so few rows of a group serve to tune
PLS_COMPONENTS = 20
PLS_DRAWS = 3


class Kind(StrEnum):
    PLS = "PLS"
    COMPONENTS = "a process on components"
    BANDS = "a process on weighted bands"
    BANDS_THEN_COMPONENTS = "a process on components of weighted bands"


class Trial(NamedTuple):
    steps: str
    kind: Kind
    member: Member
    held_out: Array  # (rows, outputs)


def try_kinds(
    steps: str, kinds: Sequence[Kind], samples: Samples, effort: Effort, budget_us: float, seed: int
) -> Iterator[Trial]:
    """Gives nothing if these steps do not suit these spectra."""
    if not (found := _features(steps, samples)):
        return
    chain, features = found
    mean, targets = features.mean(axis=0), samples.targets
    order, group_count = _one_of_each_group_first(samples.groups, seed)
    tuning = order[: min(effort.tuning_rows, max(group_count, LEAST_TUNING_ROWS, len(samples) // LOT_ROWS))]
    standard = bands(features - mean)
    for kind in kinds:
        if kind == Kind.PLS:
            yield Trial(steps, kind, *_fit_pls(chain, features, samples, seed))
            continue
        if kind == Kind.BANDS:
            space = sharpened(standard, SHARPENING_POWER)
        elif kind == Kind.COMPONENTS:
            space = components(standard)
        else:
            relevance = Evidence(standard, targets, tuning, tied=True).likeliest(effort.evaluations)
            space = components(standard, relevance.linear_scales)
        covariance = Evidence(space, targets, tuning, kind == Kind.BANDS_THEN_COMPONENTS).likeliest(effort.evaluations)
        centre_rows = order[: min(effort.centres, most_centres(budget_us, space.columns.shape[1]))]
        yield Trial(steps, kind, *fit_process(chain, mean, space, covariance, targets, samples.groups, centre_rows))


def _features(steps: str, samples: Samples) -> tuple[Chain, Array] | None:
    try:
        chain = Preprocess(steps, samples.axis).fit(samples.spectra).chain_
    except InputError:  # too few bands for these steps
        return None
    features = chain.apply(samples.spectra)
    if not np.isfinite(features).all() or np.ptp(features, axis=0).max() <= 1e-9 * np.abs(features).max():
        return None
    return chain, features


def _one_of_each_group_first(groups: NDArray[np.intp], seed: int) -> tuple[NDArray[np.intp], int]:
    """The rows in a random order, and how many groups there are."""
    order = np.random.default_rng(seed).permutation(groups.size)
    firsts = np.sort(np.unique(groups[order], return_index=True)[1])
    return np.append(order[firsts], np.delete(order, firsts)), firsts.size


def _fit_pls(chain: Chain, features: Array, samples: Samples, seed: int) -> tuple[Member, Array]:
    targets, classes = samples.targets, samples.values if samples.class_count else None
    draws = inner_folds(len(samples), samples.groups, seed, classes)[:PLS_DRAWS]
    fewest_rows = len(samples) - max(int(np.bincount(folds).max()) for folds in draws)
    most = max(1, min(PLS_COMPONENTS, chain.width, fewest_rows - 1))
    held_out = np.mean([held_out_outputs(features, targets, folds, most) for folds in draws], axis=0)
    best = int(((held_out - targets) ** 2).sum(axis=(1, 2)).argmin())
    weights, biases = pls_path(features, targets, best + 1)
    return Member(chain, weights[-1], biases[-1]), held_out[best]
