"""Routing: a classifier reads the spectrum, and picks the model of its cultivar or side."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..chain import Chain
from .graph import Graph
from .method import Fitted, Samples
from .models.pls import PlsDa
from .recipe import Recipe
from .runner import fit_recipe

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Routed:
    router: Fitted
    models: tuple[Fitted, ...]
    summary: str

    @property
    def chain(self) -> Chain:
        return self.router.chain

    def outputs(self, spectra: Array) -> Array:
        each = np.array([model.outputs(spectra) for model in self.models])
        return np.asarray(each[self.router.outputs(spectra).argmax(axis=1), np.arange(len(spectra))])

    def export(self, graph: Graph) -> str:
        graph.has_jumps = True
        route = graph.node("ArgMax", self.router.export(graph), axis=1)
        outputs = self.models[0].export(graph)
        for number, model in enumerate(self.models[1:], 1):
            is_picked = graph.node("Equal", route, graph.constant(number, np.int64))
            outputs = graph.node("Where", is_picked, model.export(graph), outputs)
        return outputs


def fit_routed(recipe: Recipe, names: tuple[str, ...], samples: Samples, seed: int) -> Fitted:
    """`names` are those of the numbers in `samples.routes`. A row without a route trains the model picked for it."""
    assert samples.routes is not None
    known = samples.routes >= 0
    met, numbers = np.unique(samples.routes[known], return_inverse=True)
    labelled = replace(samples.take(known), values=numbers, class_count=met.size, pretrain=None)
    router = fit_recipe(Recipe("router", recipe.router or PlsDa(), recipe.preprocess), labelled, seed)
    routes = router.outputs(samples.spectra).argmax(axis=1)
    routes[known] = numbers
    models = tuple(fit_recipe(recipe, samples.take(routes == number), seed) for number in range(met.size))
    each = ", ".join(f"{names[route]} ({model.summary})" for route, model in zip(met, models, strict=True))
    return Routed(router, models, f"routed by {recipe.route} ({router.summary}) to {each}")
