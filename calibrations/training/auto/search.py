"""Fits the members and blends them."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field
from sklearn.base import BaseEstimator

from ..fitted import Constant
from ..method import Fitted, Samples
from ..preprocessing import Preprocess
from .blend import Blend
from .evidence import tune
from .process import fit_process
from .spaces import space_of

D1, D2 = "savgol:auto:2:1", "savgol:auto:2:2"
STEPS = ("snv", "none", D1, D2, f"snv,{D1}", f"{D1},snv", f"{D2},snv")


class Auto(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        effort: Annotated[int, Field(ge=1, le=3)] = 2,
        budget_us: Annotated[float, Field(ge=1, le=10_000)] = 50,
    ) -> None:
        self.effort, self.budget_us = effort, budget_us


def fit_auto(settings: Auto, candidates: Sequence[str], samples: Samples, seed: int) -> Fitted:
    guard = Preprocess(candidates[0], samples.axis).fit(samples.spectra).chain_
    if np.ptp(samples.values) == 0:
        return Constant(guard, samples.targets[0])
    order = np.random.default_rng(seed).permutation(len(samples))
    tuning = order[np.sort(np.unique(samples.groups[order], return_index=True)[1])][:300]
    members, errors = [], []
    for steps in candidates:
        if space := space_of(Preprocess(steps, samples.axis).fit(samples.spectra), samples.spectra):
            covariance, _ = tune(space.scores[tuning], space.log_spreads, samples.targets[tuning], 20)
            member, held_out = fit_process(space, covariance, samples.targets, samples.groups, order[:500])
            members.append(member)
            errors.append(np.mean((held_out - samples.targets) ** 2))
    weights = (min(errors) / np.array(errors)) ** 4
    weights *= (8 if samples.class_count else 1) / weights.sum()
    return Blend(guard, tuple(members), weights, bool(samples.class_count), f"a blend of {len(members)} models")
