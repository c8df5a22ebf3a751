"""MIV with the threshold at which a network does best on held-out samples: in tenths, then in hundredths."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..models._dense import Array
from ..models._network import held_out_rows
from .miv import Miv, fitted_network, relative_impacts


class MivOpt(Miv):
    def __init__(self, change: float = 0.1, random_state: int = 0) -> None:
        self.change, self.random_state = change, random_state

    def _threshold(self, features: Array, targets: Array, groups: Any) -> float:
        seed, targets = self.random_state, targets.reshape(len(targets), -1)
        classes = targets.argmax(axis=1) if targets.shape[1] > 1 else None
        held = held_out_rows(groups, len(targets), 4, seed, classes)
        x, goal, own_groups = features[~held], targets[~held], None if groups is None else np.asarray(groups)[~held]
        # Ranked again without the held-out rows: a ranking that has seen them favours high thresholds.
        impacts = relative_impacts(x, goal, own_groups, self.change, seed)
        met = goal.any(axis=0)
        errors: dict[int, tuple[float, float]] = {}  # by the number of bands kept

        def error(hundredths: int) -> tuple[float, float]:
            """The share of wrong classes, and to settle ties or for a quantity, the squared error."""
            kept = impacts >= hundredths / 100
            if (count := int(kept.sum())) not in errors:
                outputs = np.zeros((held.sum(), targets.shape[1]))
                outputs[:, met] = fitted_network(x[:, kept], goal, own_groups, seed)(features[held][:, kept])
                wrong = np.mean(outputs.argmax(axis=1) != targets[held].argmax(axis=1))
                errors[count] = float(wrong), float(np.mean((outputs - targets[held]) ** 2))
            return errors[count]

        def best(candidates: Iterable[int]) -> int:
            return min(candidates, key=error)

        coarse = best(range(0, 100, 10))
        return best(range(max(0, coarse - 9), coarse + 10)) / 100


ESTIMATOR = MivOpt
