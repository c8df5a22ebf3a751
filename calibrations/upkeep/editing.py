"""Makes a changed copy of a calibration that still proves itself on load."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, helper, numpy_helper
from pydantic import JsonValue

from ..archive import fingerprint
from ..calibration import Calibration, Checks
from ..predictor import OUTPUT_NAME, input_name
from ..training.limits import distances
from ..view import View

Array = NDArray[np.float64]


def sealed(old: Calibration, new: Calibration, spectra: Array, change: dict[str, JsonValue]) -> Calibration:
    """The new calibration, with checks on these spectra and the change added to its history."""
    spectra = spectra.astype(np.float32).astype(np.float64)
    outputs = new.predictor().outputs(spectra).astype(np.float64)
    checks = Checks(spectra, outputs, np.array([distances(view, spectra) for view in new.views]))
    history = old.provenance.get("changes")
    entry = change | {"from": fingerprint(old), "created": datetime.now(UTC).isoformat(timespec="seconds")}
    changes: list[JsonValue] = [*history, entry] if isinstance(history, list) else [entry]
    new = replace(new, checks=checks, provenance=old.provenance | {"changes": changes})
    new.verify(checks)
    return new


def with_scaled_outputs(calibration: Calibration, slopes: Array, intercepts: Array) -> bytes:
    """The model, with each output column multiplied and then shifted."""
    graph = (model := ModelProto.FromString(calibration.model)).graph
    raw, slope, intercept, scaled = (f"correction{len(graph.node)}/{name}" for name in ("raw", "b", "a", "scaled"))
    for node in graph.node:
        node.output[:] = [raw if name == OUTPUT_NAME else name for name in node.output]
    for name, values in (slope, slopes), (intercept, intercepts):
        graph.initializer.append(numpy_helper.from_array(values.astype(calibration.precision), name))
    graph.node.append(helper.make_node("Mul", [raw, slope], [scaled]))
    graph.node.append(helper.make_node("Add", [scaled, intercept], [OUTPUT_NAME]))
    return bytes(model.SerializeToString())


def views_of_model(calibration: Calibration) -> tuple[View, ...]:
    """Without those at the end that only an outlier check reads."""
    read = {name for node in ModelProto.FromString(calibration.model).graph.node for name in node.input}
    return calibration.views[: max(at for at in range(len(calibration.views)) if input_name(at) in read) + 1]


def with_inputs(calibration: Calibration, views: Sequence[View]) -> bytes:
    """The model, with an input for each of these views."""
    model = ModelProto.FromString(calibration.model)
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(calibration.precision))
    del model.graph.input[:]
    for at, view in enumerate(views):
        model.graph.input.append(helper.make_tensor_value_info(input_name(at), kind, ["rows", view.chain.width]))
    return bytes(model.SerializeToString())
