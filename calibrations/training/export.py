"""Turns fitted models into a calibration that provably gives their results."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue

from ..axis import Axis
from ..calibration import Calibration, Checks
from ..chain import Chain
from ..errors import InputError
from ..manifest import Trait
from ..matching import Signal
from .folds import fold_numbers
from .graph import Graph
from .limits import distances, guarded_views
from .method import Fitted

COMPARED_SPECTRA = 2000
CHECK_SPECTRA = 8
LIMIT_FOLDS = 10


def export(
    models: Sequence[Fitted],
    traits: Sequence[Trait],
    spectra: NDArray[np.float64],
    groups: NDArray[np.intp],
    axis: Axis,
    signal: Signal | None,
    provenance: dict[str, JsonValue],
    seed: int,
) -> Calibration:
    """In float32 if that keeps every trait within its tolerance of the trained model, else in float64."""
    chains: list[Chain] = []
    for chain in (chain for model in models for chain in getattr(model, "guarded_chains", [model.chain])):
        if chain not in chains:
            chains.append(chain)
    guarded = guarded_views(chains, spectra, fold_numbers(groups, LIMIT_FOLDS, seed))
    compared = spectra[_spread(len(spectra), COMPARED_SPECTRA)]
    outputs = np.hstack([model.outputs(compared) for model in models])
    for precision in ("float32", "float64"):
        graph = Graph(spectra, guarded, precision)
        onnx_model = graph.serialise([model.export(graph) for model in models])
        if graph.has_jumps and precision == "float32":
            continue  # it might pass here, and fail its checks on a processor that rounds otherwise
        checks = Checks(compared, outputs, np.array([distances(view, compared) for view in graph.views]))
        calibration = Calibration(
            tuple(traits), axis, signal, precision, tuple(graph.views), onnx_model, checks, provenance
        )
        try:
            calibration.verify(checks)
        except InputError as error:
            failure = error
        else:
            kept = _spread(len(compared), CHECK_SPECTRA)
            return replace(calibration, checks=Checks(compared[kept], outputs[kept], checks.distances[:, kept]))
    raise InputError(f"the model is too sensitive to rounding to export ({failure}). Use a simpler or smoother one")


def _spread(rows: int, most: int) -> NDArray[np.intp]:
    return np.linspace(0, rows - 1, min(rows, most)).astype(np.intp)
