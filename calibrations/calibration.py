"""A calibration: everything needed to turn spectra into estimates."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import JsonValue

from .axis import Axis
from .errors import InputError
from .evidence import Evidence
from .manifest import Trait
from .matching import Signal, adapt
from .prediction import Prediction
from .predictor import Predictor
from .runtime import InferenceSession, open_session
from .view import View

DISTANCE_TOLERANCE = 0.01  # of the limit, or of the distance if that is greater


class Checks(NamedTuple):
    """Spectra, and what the trained model gives for them in float64."""

    spectra: NDArray[np.float64]  # (rows, bands)
    outputs: NDArray[np.float64]  # (rows, model outputs)
    distances: NDArray[np.float64]  # (views, rows, 2)


@dataclass(frozen=True, eq=False)
class Calibration:
    traits: tuple[Trait, ...]
    axis: Axis
    signal: Signal | None
    precision: Literal["float32", "float64"]
    views: tuple[View, ...]
    model: bytes  # ONNX: an input for each view, and one output
    checks: Checks
    provenance: dict[str, JsonValue]
    evidence: Evidence | None = None  # for the report and upkeep; no estimate depends on it

    def predict(self, spectra: ArrayLike, axis: Axis | None = None, signal: Signal | None = None) -> Prediction:
        """Estimates for one spectrum or rows of them, taken to be on the calibration's axis unless one is given."""
        if axis is None and signal is None:
            return self._own_predictor(spectra)
        return self.predictor(axis, signal)(spectra)

    def predictor(self, axis: Axis | None = None, signal: Signal | None = None) -> Predictor:
        """For repeated calls on one axis. Raises if spectra of that axis or kind cannot be brought to its own."""
        views = [
            replace(view, chain=adapt(view.chain, self.axis, self.signal, axis or self.axis, signal))
            for view in self.views
        ]
        return Predictor(self.traits, views, self._session, self.precision)

    def require_evidence(self) -> Evidence:
        if self.evidence is None:
            raise InputError("this calibration keeps no evidence of its samples: calibrate again")
        return self.evidence

    def verify(self, checks: Checks) -> None:
        """Raises unless these spectra give these outputs and outlier distances."""
        predictor = self._own_predictor
        outputs, distances = predictor.outputs(checks.spectra), predictor(checks.spectra).distances
        if not outputs.size or (outputs.shape, distances.shape) != (checks.outputs.shape, checks.distances.shape):
            raise InputError("the check spectra and their results differ in number")
        column_traits = [trait for trait in self.traits for _ in trait.classes or [None]]
        for trait, error in zip(column_traits, np.abs(outputs - checks.outputs).max(axis=0), strict=True):
            if not error <= trait.tolerance:
                raise InputError(
                    f"{trait.name} is off by {error:.3g} on check spectra, where {trait.tolerance:.3g} is allowed"
                )
        for view, found, expected in zip(self.views, distances, checks.distances, strict=True):
            if guard := view.guard:
                allowed = DISTANCE_TOLERANCE * np.maximum(expected, (guard.t2_limit, guard.q_limit))
                if not (np.abs(found - expected) <= allowed).all():
                    raise InputError("the check spectra do not give their outlier distances")

    @cached_property
    def _own_predictor(self) -> Predictor:
        return self.predictor()

    @cached_property
    def _session(self) -> InferenceSession:
        return open_session(self.model)

    def __repr__(self) -> str:
        names = ", ".join(trait.name for trait in self.traits)
        return f"<Calibration of {names} from {self.signal or 'an unknown signal'} on {self.axis}>"
