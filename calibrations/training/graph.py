"""Builds a calibration's ONNX graph. Each model adds its own nodes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from onnx import FunctionProto, ModelProto, NodeProto, TensorProto, compose, helper, numpy_helper

from ..chain import Chain
from ..kernels import Op
from ..predictor import OUTPUT_NAME, input_name
from ..view import View
from .limits import centred

Array = NDArray[np.float64]
OPSETS = {"": 21, "ai.onnx.ml": 5}
IR_VERSION = 10


class Graph:
    """Tensors are passed around by name, and have the graph's `dtype` unless said otherwise.

    The kernels hand the graph centred features, which is what lets float32 hold a small signal on a large baseline.
    """

    def __init__(self, spectra: Array, guarded: Sequence[View], dtype: DTypeLike) -> None:
        self.dtype = np.dtype(dtype)
        self.views = list(guarded)
        self.has_jumps = False  # set by a model, such as a tree, whose output rounding can change by a whole step
        self._spectra = spectra
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._functions: list[FunctionProto] = []
        self._opsets, self._ir_version = OPSETS, IR_VERSION

    def constant(self, value: ArrayLike, dtype: DTypeLike | None = None) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value, dtype or self.dtype), name))
        return name

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        return self.nodes(op, 1, *inputs, **attributes)[0]

    def nodes(self, op: str, outputs: int, /, *inputs: str, **attributes: Any) -> list[str]:
        """For an operator with several outputs."""
        names = [f"node{len(self._nodes)}_{at}" for at in range(outputs)]
        self._nodes.append(helper.make_node(op, inputs, names, **attributes))
        return names

    def squared_distances(self, points: str, centres: Array) -> str:
        """From each of the points (rows, width) to each of the centres (count, width), as (rows, count)."""
        rest = self.node("Gemm", points, self.constant(-2 * centres.T), self.constant((centres**2).sum(axis=1)))
        return self.node("Add", rest, self.node("ReduceSumSquare", points, self.constant([1], np.int64)))

    def features(self, chain: Chain) -> str:
        """The chain's result, (rows, width)."""
        if chain.steps and (last := chain.steps[-1]).op == Op.INTERPOLATE and not (last.array % 1).any():
            name, mean = self._input(Chain(chain.bands, chain.steps[:-1]))
            bands = last.array.astype(np.int64)
            name, mean = self.node("Gather", name, self.constant(bands, np.int64), axis=1), mean[bands]
        else:
            name, mean = self._input(chain)
        return self.node("Add", name, self.constant(mean))

    def linear(self, chain: Chain, weights: Array, bias: ArrayLike) -> str:
        """The chain's result @ weights (width, columns) + bias. Its linear steps are folded into the weights."""
        chain, tail = self._split(chain)
        if tail.steps:
            blocks = range(0, tail.bands, 512)
            weights = np.vstack(
                [tail.apply(np.eye(min(512, tail.bands - at), tail.bands, at)) @ weights for at in blocks]
            )
        name, mean = self._input(chain)
        return self.node("Gemm", name, self.constant(weights), self.constant(mean @ weights + np.asarray(bias)))

    def embed(self, model: ModelProto, own_input: str, given: str, own_output: str) -> str:
        """Runs another model on the `given` tensor. The whole graph takes on that model's operator sets."""
        prefix = "imported/"
        inner = compose.add_prefix_graph(model.graph, prefix)
        self._nodes += [helper.make_node("Identity", [given], [prefix + own_input]), *inner.node]
        self._constants += inner.initializer
        self._functions += model.functions
        self._opsets = {"": OPSETS[""]} | {entry.domain: entry.version for entry in model.opset_import}
        self._ir_version = max(IR_VERSION, model.ir_version)
        return prefix + own_output

    def serialise(self, outputs: Sequence[str]) -> bytes:
        """The model whose one output holds these (rows, columns) tensors side by side."""
        kind = helper.np_dtype_to_tensor_dtype(self.dtype)
        last = helper.make_node("Concat", outputs, [OUTPUT_NAME], axis=1)
        if len(outputs) == 1:
            last = helper.make_node("Identity", outputs, [OUTPUT_NAME])  # which the runtime drops
        graph = helper.make_graph(
            [*self._nodes, last],
            "calibration",
            [
                helper.make_tensor_value_info(input_name(at), kind, ["rows", view.chain.width])
                for at, view in enumerate(self.views)
            ],
            [helper.make_tensor_value_info(OUTPUT_NAME, kind, ["rows", None])],
            self._constants,
        )
        opsets = [helper.make_opsetid(domain, version) for domain, version in self._opsets.items()]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=self._ir_version, functions=self._functions)
        return bytes(model.SerializeToString())

    def _split(self, chain: Chain) -> tuple[Chain, Chain]:
        """The steps to run and those to fold. Steps that an outlier check runs anyway are not folded."""
        least = len(chain.split_linear_tail()[0].steps)
        for cut in range(len(chain.steps), least - 1, -1):
            head = Chain(chain.bands, chain.steps[:cut])
            if self._view_number(head) is not None:
                break
        return head, Chain(head.width, chain.steps[cut:])

    def _view_number(self, chain: Chain) -> int | None:
        return next((at for at, view in enumerate(self.views) if view.chain.steps[:-1] == chain.steps), None)

    def _input(self, chain: Chain) -> tuple[str, Array]:
        """The input that holds the chain's centred result, and the mean that was taken off."""
        number = self._view_number(chain)
        if number is None:
            number = len(self.views)
            self.views.append(View(centred(chain, self._spectra)))
        return input_name(number), self.views[number].chain.steps[-1].array
