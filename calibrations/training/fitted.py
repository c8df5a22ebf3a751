"""What fitting a recipe gives."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..chain import Chain
from ..errors import InputError
from .graph import Graph

Array = NDArray[np.float64]


def finite_features(chain: Chain, spectra: Array) -> Array:
    features = chain.apply(spectra)
    if not np.isfinite(features).all():
        raise InputError("the preprocessing leaves some spectra flat or infinite: remove those, or choose other steps")
    return features


@dataclass(frozen=True)
class FittedRecipe:
    chain: Chain  # before selection: a foreign object may differ only in the bands that the model ignores
    selected: Chain
    model: Any
    class_count: int
    summary: str

    def outputs(self, spectra: Array) -> Array:
        features = finite_features(self.selected, spectra)
        if self.class_count:
            return np.asarray(self.model.predict_proba(features) @ self._class_columns)
        return np.asarray(self.model.predict(features), np.float64).reshape(-1, 1)

    def export(self, graph: Graph) -> str:
        outputs: str = self.model.export(graph, self.selected)
        if self.class_count and len(self.model.classes_) < self.class_count:
            return graph.node("MatMul", outputs, graph.constant(self._class_columns))
        return outputs

    @property
    def _class_columns(self) -> Array:
        """Places the classes that the model met among all of them. One that it did not meet has probability 0."""
        return np.asarray(np.eye(self.class_count)[self.model.classes_])


@dataclass(frozen=True)
class Constant:
    """For a fold or a route whose samples all have one value."""

    chain: Chain
    target: Array  # (outputs,)
    summary: str = "a constant"

    def outputs(self, spectra: Array) -> Array:
        return np.tile(self.target, (len(spectra), 1))

    def export(self, graph: Graph) -> str:
        return graph.linear(self.chain, np.zeros((self.chain.width, self.target.size)), self.target)
