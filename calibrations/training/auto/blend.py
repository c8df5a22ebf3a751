"""Weighs the members by their held-out outputs."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ...chain import Chain
from ..graph import Graph

Array = NDArray[np.float64]


class Member(Protocol):
    @property
    def label(self) -> str: ...

    @property
    def operations(self) -> int: ...

    def outputs(self, spectra: Array) -> Array: ...

    def export(self, graph: Graph) -> str: ...


@dataclass(frozen=True)
class Blend:
    chain: Chain
    members: tuple[Member, ...]
    weights: Array
    is_classes: bool
    summary: str

    def outputs(self, spectra: Array) -> Array:
        from scipy.special import softmax

        total = np.tensordot(self.weights, [member.outputs(spectra) for member in self.members], 1)
        return np.asarray(softmax(total, axis=1) if self.is_classes else total)

    def export(self, graph: Graph) -> str:
        pairs = zip(self.members, self.weights, strict=True)
        total = graph.node("Sum", *(graph.node("Mul", member.export(graph), graph.constant(w)) for member, w in pairs))
        return graph.node("Softmax", total, axis=1) if self.is_classes else total
