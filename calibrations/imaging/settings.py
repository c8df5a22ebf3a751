"""How objects are told from the belt, and from each other."""

from dataclasses import dataclass
from typing import NamedTuple


class Background(NamedTuple):
    """A pixel is part of an object where the weighted sum of these bands' reflectance is above the threshold.

    A band, a ratio of two and a principal component's score are all such sums. Few bands keep the belt unread.
    """

    bands: tuple[int, ...]
    weights: tuple[float, ...]
    threshold: float


@dataclass(frozen=True)
class Segmenting:
    background: Background
    least_area: int = 1  # in pixels; anything smaller is dust
    usual_area: float | None = None  # of one object. Without it, touching objects are neither split nor marked
    trim: int = 0  # pixels at an object's edge to leave out of its spectrum
    max_lines: int = 512  # a longer object comes out in pieces, marked as cut
