"""The fast path: a calibration bound to one axis and signal kind."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .chain import as_rows
from .errors import InputError
from .kernels import Floats, Op, read_outputs, run_block
from .manifest import Trait
from .prediction import Prediction
from .runtime import InferenceSession
from .view import View

OUTPUT_NAME = "outputs"
CHUNK_VALUES = 1 << 17  # a chunk's features stay in the L2 cache between numba and ONNX Runtime


def input_name(view: int) -> str:
    return f"view{view}"


class Predictor:
    """Call it with one spectrum or with rows of them. Several threads may share it."""

    def __init__(
        self, traits: tuple[Trait, ...], views: Sequence[View], session: InferenceSession, precision: str
    ) -> None:
        self._traits, self._session, self._dtype = traits, session, np.dtype(precision)
        self._bands = views[0].chain.bands
        self._views = [
            (input_name(at), view.chain.width, view.kernel_arguments(precision)) for at, view in enumerate(views)
        ]
        self._class_counts = np.array([len(trait.classes) for trait in traits], np.int64)
        self._output_width = int(np.maximum(self._class_counts, 1).sum())
        self._chunk_rows = max(16, CHUNK_VALUES // sum(view.chain.width for view in views))
        self.bands_read = _bands_read(views)

    def __call__(self, spectra: ArrayLike) -> Prediction:
        rows = self._rows(spectra)
        status = np.zeros(len(rows), np.uint8)
        distances = np.empty((len(self._views), len(rows), 2))
        results = np.empty((len(rows), len(self._traits), 2), np.float32)
        for start in range(0, len(rows), self._chunk_rows):
            chunk = slice(start, start + self._chunk_rows)
            outputs = self._infer(rows[chunk], status[chunk], distances[:, chunk])
            read_outputs(outputs, self._class_counts, status[chunk], results[chunk])
        return Prediction(self._traits, results, status, distances)

    def outputs(self, spectra: ArrayLike) -> Floats:
        """The model's own outputs: a column for each quantity, and one for each class's probability."""
        rows = self._rows(spectra)
        return self._infer(rows, np.zeros(len(rows), np.uint8), np.empty((len(self._views), len(rows), 2)))

    def _rows(self, spectra: ArrayLike) -> Floats:
        # Always by way of float32, as on the wire, so that a table and a line give the same estimates.
        return as_rows(spectra, self._bands, np.float32).astype(self._dtype, copy=False)

    def _infer(self, rows: Floats, status: NDArray[np.uint8], distances: NDArray[np.float64]) -> Floats:
        inputs = {}
        for at, (name, width, arguments) in enumerate(self._views):
            inputs[name] = features = np.empty((len(rows), width), self._dtype)
            run_block(rows, *arguments, features, status, distances[at])  # type: ignore[call-arg]
        outputs: Floats = self._session.run((OUTPUT_NAME,), inputs)[0]
        if outputs.shape != (len(rows), self._output_width):
            raise InputError(f"the model gave outputs of shape {outputs.shape} for {self._output_width} columns")
        return outputs


def _bands_read(views: Sequence[View]) -> slice:
    """The span of incoming bands that any view reads. Each starts with a crop or an interpolation."""
    first, last = zip(
        *(
            (step.array.min(), step.array.max() - (step.op == Op.CROP))
            for step in (view.chain.steps[0] for view in views)
        ),
        strict=True,
    )
    return slice(int(min(first)), int(np.ceil(max(last))) + 1)
