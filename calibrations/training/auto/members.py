"""A member of the blend: a linear model, and perhaps a sum of Matérn bumps beside it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...chain import Chain
from ..graph import Graph
from .evidence import matern

Array = NDArray[np.float64]
BLOCK_ROWS = 512


class Bumps(NamedTuple):
    projection: Array  # (width, columns), from features to the space of the centres
    offset: Array  # (columns,)
    centres: Array  # (centres, columns)
    heights: Array  # (centres, outputs)


@dataclass(frozen=True)
class Member:
    chain: Chain
    weights: Array  # (width, outputs)
    bias: Array  # (outputs,)
    bumps: Bumps | None = None

    def outputs(self, spectra: Array) -> Array:
        features = self.chain.apply(spectra)
        outputs: Array = features @ self.weights + self.bias
        if bumps := self.bumps:
            for start in range(0, len(features), BLOCK_ROWS):
                block = slice(start, start + BLOCK_ROWS)
                points = features[block] @ bumps.projection + bumps.offset
                outputs[block] += matern(points, bumps.centres) @ bumps.heights
        return outputs

    def export(self, graph: Graph, share: float) -> str:
        straight = graph.linear(self.chain, share * self.weights, share * self.bias)
        if not (bumps := self.bumps):
            return straight
        points = graph.linear(self.chain, bumps.projection, bumps.offset)
        apart = graph.node("Sqrt", graph.node("Abs", graph.squared_distances(points, bumps.centres)))
        kernel = graph.node("Div", graph.node("Add", apart, graph.constant(1)), graph.node("Exp", apart))
        return graph.node("Gemm", kernel, graph.constant(share * bumps.heights), straight)
