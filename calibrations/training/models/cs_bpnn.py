"""A BPNN whose starting weights are found by cuckoo search, with the training error as the cost."""

import numpy as np

from ._cuckoo import cuckoo_search
from ._dense import Array, Dense
from ._network import require
from .bpnn import Bpnn


class CsBpnn(Bpnn):
    label = "CS-BPNN"
    abandon = (0.25, 0.25)  # the probability in the first round and in the last
    redraw = False

    def __init__(
        self,
        hidden: int = 8,
        components: int = 20,
        steps: int = 100,
        nests: int = 25,
        rounds: int = 100,
        random_state: int = 0,
    ) -> None:
        super().__init__(hidden, components, steps, random_state)
        self.nests, self.rounds = nests, rounds

    def _start(self, dense: Dense, x: Array, targets: Array, rng: np.random.Generator) -> Array:
        require(self, int, 2, 10_000, "nests", "rounds")
        bounds, abandon = dense.start_bounds, np.linspace(*self.abandon, self.rounds)
        return bounds * cuckoo_search(
            lambda point: dense.loss(bounds * point, x, targets), dense.size, self.nests, abandon, self.redraw, rng
        )


REGRESSOR = CsBpnn
