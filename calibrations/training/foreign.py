"""An ONNX model trained elsewhere: read, checked, and placed inside a calibration's graph."""

from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError, Message
from numpy.typing import NDArray
from onnx import ModelProto, TensorProto, helper

from ..chain import Chain
from ..errors import InputError
from ..runtime import open_session
from .graph import Graph

MAX_MODEL_BYTES = 256 << 20
OLDEST_OPSET = 7  # from which the operators that wrap it mean what they do today
FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE)


def read_model(path: Path) -> ModelProto:
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise InputError(f"it is over the limit of {MAX_MODEL_BYTES >> 20} MB")
        model = ModelProto.FromString(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    except DecodeError:
        model = ModelProto()
    if not model.graph.node:
        raise InputError("this is not an ONNX model. Convert it to one first")
    if any(isinstance(part, TensorProto) and part.data_location == TensorProto.EXTERNAL for part in _parts(model)):
        raise InputError("it keeps weights in other files (external data). Save it as one file")
    if any(opset.domain in ("", "ai.onnx") and opset.version < OLDEST_OPSET for opset in model.opset_import):
        raise InputError(f"its operator set is older than {OLDEST_OPSET}. Export it with a newer one")
    return model


class ForeignModel:
    """Takes the chain's features as its one input, and gives `columns` numbers for each spectrum."""

    summary = "trained elsewhere"

    def __init__(self, model: ModelProto, chain: Chain, columns: int, output: str | None) -> None:
        self.chain, self._model, self._columns = chain, model, columns
        _unzip(model)
        weights = {tensor.name for tensor in model.graph.initializer}
        inputs = [entry for entry in model.graph.input if entry.name not in weights]
        if len(inputs) != 1 or inputs[0].type.tensor_type.elem_type not in FLOATS:
            raise InputError("it must have one input, of float32 or float64 spectra")
        self._input, self._kind = inputs[0].name, inputs[0].type.tensor_type.elem_type
        sizes = [size.dim_value or chain.width for size in inputs[0].type.tensor_type.shape.dim[1:]]
        self._shape = sizes or [chain.width]  # such as (1, width) for a convolution
        if prod(self._shape) != chain.width:
            raise InputError(
                f"it takes {prod(self._shape)} values a spectrum, and the table after preprocessing has {chain.width}. "
                "Give spectra on the model's own axis, or crop them with --preprocess"
            )
        names = [entry.name for entry in model.graph.output if entry.type.tensor_type.elem_type in FLOATS]
        if output not in names and (output or len(names) != 1):
            raise InputError(f"choose one of its floating-point outputs with --output: {', '.join(names) or 'none'}")
        self._output = output or names[0]
        self._session = open_session(model.SerializeToString())

    def outputs(self, spectra: NDArray[np.float64]) -> NDArray[np.float64]:
        """A spectrum at a time, so that the export's check shows up a model whose rows affect each other."""
        features = self.chain.apply(spectra).astype(helper.tensor_dtype_to_np_dtype(self._kind))
        rows = [self._session.run([self._output], {self._input: row.reshape(1, *self._shape)})[0] for row in features]
        if rows[0].size != self._columns:
            raise InputError(
                f"it gives {rows[0].size} numbers a spectrum, not {self._columns}: "
                "name a --target for each, or a --class for each probability"
            )
        outputs = np.array(rows, np.float64).reshape(len(rows), -1)
        if not np.isfinite(outputs).all():
            raise InputError("it gives NaN or infinity for some of these spectra. Check the preprocessing")
        return outputs

    def export(self, graph: Graph) -> str:
        graph.has_jumps = True  # for all we know
        features = graph.node("Cast", graph.features(self.chain), to=self._kind)
        shaped = graph.node("Reshape", features, graph.constant([-1, *self._shape], np.int64))
        outputs = graph.node("Cast", graph.embed(self._model, self._input, shaped, self._output), to=TensorProto.DOUBLE)
        return graph.node("Reshape", outputs, graph.constant([-1, self._columns], np.int64))


def _unzip(model: ModelProto) -> None:
    """Converters of classifiers end on a list of dictionaries. The probabilities are the tensor before that."""
    graph = model.graph
    for node in [node for node in graph.node if node.op_type == "ZipMap"]:
        for entry in graph.output:
            if entry.name == node.output[0]:
                entry.CopyFrom(helper.make_tensor_value_info(entry.name, TensorProto.FLOAT, None))
                node.CopyFrom(helper.make_node("Identity", list(node.input), [entry.name]))


def _parts(message: Any) -> Iterator[Message]:
    """Every message within, since a tensor may also sit in an attribute, a branch or a function."""
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for part in [value] if isinstance(value, Message) else value:
                yield from _parts(part)
