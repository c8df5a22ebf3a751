"""SPAsa: the successive projections algorithm, with the chain's length searched too."""

from collections.abc import Iterable

from .spa import Spa


class SpaSa(Spa):
    """Tries every length from 1 to `length`, and cross-validates a `shortlist` of chains at each."""

    def __init__(
        self, length: int = 80, shortlist: int = 10, components: int = 10, folds: int = 5, random_state: int | None = 0
    ) -> None:
        super().__init__(length, shortlist, components, folds, random_state)

    def _lengths(self, longest: int) -> Iterable[int]:
        return range(1, longest + 1)


ESTIMATOR = SpaSa
