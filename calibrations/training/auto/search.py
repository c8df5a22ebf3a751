"""Tries every candidate, and blends them. Every choice is made from the samples given."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from sklearn.base import BaseEstimator

from ..fitted import Constant, finite_features
from ..method import Fitted, Samples
from ..preprocessing import Preprocess
from .blend import Blend, best_shares, error_products, pruned_shares, softmax_link
from .budget import OPERATIONS_PER_US, operations
from .candidates import Kind, Trial, try_kinds
from .effort import EFFORTS, Effort

Plan = Mapping[str, Sequence[Kind]]  # what to fit after each preprocessing
DARKEST_SHARE = 0.02  # of a band's mean. Nearer to zero than that, a new spectrum may well have no logarithm
LEAST_FINALISTS = 2


class Auto(BaseEstimator):  # type: ignore[misc]
    """The search's settings, which stand in a recipe in the place of a model."""

    def __init__(
        self,
        effort: Annotated[int, Field(ge=min(EFFORTS), le=max(EFFORTS))] = 2,
        budget_us: Annotated[float, Field(ge=1, le=10_000)] = 50,
    ) -> None:
        self.effort, self.budget_us = effort, budget_us


def fit_auto(settings: Auto, first_steps: str, samples: Samples, seed: int) -> Fitted:
    """`first_steps` run before each preprocessing that is tried."""
    first_chain = Preprocess(first_steps, samples.axis).fit(samples.spectra).chain_
    start = finite_features(first_chain, samples.spectra)
    effort, budget_us = EFFORTS[settings.effort], settings.budget_us
    has_logarithm = (start > DARKEST_SHARE * np.abs(start.mean(axis=0))).all()
    tried = [steps for steps in effort.preprocessings if has_logarithm or "absorbance" not in steps]
    plan: Plan = {f"{first_steps},{steps}": list(Kind) for steps in tried}
    if len(samples) > effort.direct_rows:
        plan = _screened(plan, samples, effort, budget_us, seed)
    trials = _run(plan, samples, effort, budget_us, seed)
    if not trials:
        return Constant(first_chain, samples.targets.mean(axis=0))
    products = _products(trials, samples)
    # Members without SNV feel a change of level that SNV hides, and derivatives feel noise that a raw check misses.
    leading = trials[best_shares(products, np.ones(len(trials), bool)).argmax()].member.chain
    guarded = (first_chain,) if leading == first_chain else (first_chain, leading)
    members = [trial.member for trial in trials]

    def cost_us(kept: NDArray[np.bool_]) -> float:
        return operations(list(compress(members, kept)), guarded) / OPERATIONS_PER_US

    shares = pruned_shares(products, cost_us, budget_us)
    kept, link = shares > 0, None
    if samples.class_count:
        link = softmax_link(np.tensordot(shares, [trial.held_out for trial in trials], 1), samples.values)
    summary = f"a blend of {kept.sum()} of {len(trials)} models, about {cost_us(kept):.0f} µs an item"
    return Blend(guarded, tuple(compress(members, kept)), shares[kept], link, summary)


def _run(plan: Plan, samples: Samples, effort: Effort, budget_us: float, seed: int) -> list[Trial]:
    if np.ptp(samples.values) == 0:
        return []
    return [
        trial for steps, kinds in plan.items() for trial in try_kinds(steps, kinds, samples, effort, budget_us, seed)
    ]


def _products(trials: Sequence[Trial], samples: Samples) -> NDArray[np.float64]:
    return error_products(np.array([trial.held_out for trial in trials]) - samples.targets, samples.groups)


def _screened(plan: Plan, samples: Samples, effort: Effort, budget_us: float, seed: int) -> Plan:
    """The processes with the largest shares on a few rows, and PLS after their preprocessings."""
    few = samples.thinned(effort.screening_rows, seed)
    processes = {steps: [kind for kind in kinds if kind != Kind.PLS] for steps, kinds in plan.items()}
    trials = _run(processes, few, replace(effort, evaluations=effort.evaluations // 3), budget_us, seed)
    if not trials:  # the few rows were all alike
        return {next(iter(plan)): list(Kind)}
    shares = best_shares(_products(trials, few), np.ones(len(trials), bool))
    finalists: dict[str, list[Kind]] = {}
    count = max(LEAST_FINALISTS, round(effort.finalists * (effort.direct_rows / len(samples)) ** 0.5))
    for at in np.argsort(-shares, kind="stable")[:count]:
        finalists.setdefault(trials[at].steps, [Kind.PLS]).append(trials[at].kind)
    return finalists
