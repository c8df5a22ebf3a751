"""A network with one hidden layer: its forward pass, its derivatives and its ONNX nodes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from ...chain import Chain
from ...errors import InputError
from ..graph import Graph

Array = NDArray[np.float64]


class Activation(NamedTuple):
    value: Callable[[Array], Array]
    slope: Callable[[Array, Array], Array]  # from the argument and the value
    export: Callable[[Graph, str], str]


ACTIVATIONS = {
    "relu": Activation(lambda z: np.maximum(z, 0), lambda z, a: np.sign(a), lambda graph, z: graph.node("Relu", z)),
    "tanh": Activation(np.tanh, lambda z, a: 1 - a * a, lambda graph, z: graph.node("Tanh", z)),
    "sigmoid": Activation(
        lambda z: 0.5 + 0.5 * np.tanh(0.5 * z),  # several times faster than expit
        lambda z, a: a * (1 - a),
        lambda graph, z: graph.node("Sigmoid", z),
    ),
    "swish": Activation(
        lambda z: z * expit(z),
        lambda z, a: a + expit(z) * (1 - a),
        # ONNX Runtime fuses z * Sigmoid(z) into a kernel that it lacks in float64.
        lambda graph, z: graph.node(
            "Div", z, graph.node("Add", graph.node("Exp", graph.node("Neg", z)), graph.constant(1))
        ),
    ),
}


@dataclass(frozen=True)
class Dense:
    """The shape of a network. Its weights are one flat vector, which is what optimisers work on.

    One output is a quantity, fitted by squared error. Several are class probabilities, fitted by cross-entropy.
    """

    inputs: int
    hidden: int
    outputs: int
    activation: str

    def __post_init__(self) -> None:
        if self.activation not in ACTIVATIONS:
            raise InputError(f"unknown activation {self.activation!r}: use one of {', '.join(ACTIVATIONS)}")

    def split(self, weights: Array) -> tuple[Array, Array]:
        """Views of the layers, (inputs + 1, hidden) and (hidden + 1, outputs). The last row of each is its bias."""
        cut = (self.inputs + 1) * self.hidden
        return weights[:cut].reshape(-1, self.hidden), weights[cut:].reshape(-1, self.outputs)

    @property
    def size(self) -> int:
        return (self.inputs + 1) * self.hidden + (self.hidden + 1) * self.outputs

    @property
    def start_bounds(self) -> Array:
        """How far from 0 each starting weight may lie, so that no unit starts saturated."""
        return np.concatenate([np.full(layer.size, len(layer) ** -0.5) for layer in self.split(np.empty(self.size))])

    def random_weights(self, rng: np.random.Generator) -> Array:
        return rng.uniform(-1, 1, self.size) * self.start_bounds

    def forward(self, weights: Array, x: Array) -> tuple[Array, Array, Array]:
        """The hidden layer before and after its activation, and the outputs."""
        first, second = self.split(weights)
        sums = x @ first[:-1] + first[-1]
        hidden = ACTIVATIONS[self.activation].value(sums)
        return sums, hidden, self.from_hidden(second, hidden)

    def from_hidden(self, second: Array, hidden: Array) -> Array:
        outputs: Array = hidden @ second[:-1] + second[-1]
        if self.outputs > 1:
            outputs = np.exp(outputs - outputs.max(axis=1, keepdims=True))
            outputs /= outputs.sum(axis=1, keepdims=True)
        return outputs

    def loss(self, weights: Array, x: Array, targets: Array) -> float:
        return self._loss(self.forward(weights, x)[2], targets)

    def loss_and_gradient(self, weights: Array, x: Array, targets: Array, decay: float = 0.0) -> tuple[float, Array]:
        """With a penalty of `decay` times half the squared weights."""
        sums, hidden, outputs = self.forward(weights, x)
        errors = (outputs - targets) / len(x)
        back = (errors @ self.split(weights)[1][:-1].T) * ACTIVATIONS[self.activation].slope(sums, hidden)
        parts = x.T @ back, back.sum(axis=0), hidden.T @ errors, errors.sum(axis=0)
        loss = self._loss(outputs, targets) + decay / 2 * float(weights @ weights)
        return loss, np.concatenate(parts, axis=None) + decay * weights

    def jacobian(self, weights: Array, x: Array) -> Array:
        """The derivative of a single output by each weight, (rows, size)."""
        sums, hidden, _ = self.forward(weights, x)
        back = self.split(weights)[1][:-1, 0] * ACTIVATIONS[self.activation].slope(sums, hidden)
        by_first = (x[:, :, None] * back[:, None]).reshape(len(x), -1)
        return np.hstack([by_first, back, hidden, np.ones((len(x), 1))])

    def _loss(self, outputs: Array, targets: Array) -> float:
        if self.outputs > 1:
            return float(-np.log(np.einsum("rc,rc->r", outputs, targets) + 1e-300).mean())
        errors = outputs - targets
        return float(np.vdot(errors, errors)) / (2 * len(errors))


@dataclass(frozen=True)
class Network:
    dense: Dense
    weights: Array

    def __call__(self, x: Array) -> Array:
        return self.dense.forward(self.weights, x)[2]

    def folded(self, mean: Array, matrix: Array, offset: float = 0.0, scale: float = 1.0) -> "Network":
        """The network that gives `offset + scale * self((x - mean) @ matrix)`."""
        first, second = self.dense.split(self.weights)
        wide = matrix @ first[:-1]
        layers = wide, first[-1] - mean @ wide, scale * second[:-1], scale * second[-1] + offset
        return Network(replace(self.dense, inputs=len(mean)), np.concatenate(layers, axis=None))

    def export(self, graph: Graph, chain: Chain) -> str:
        first, second = self.dense.split(self.weights)
        hidden = ACTIVATIONS[self.dense.activation].export(graph, graph.linear(chain, first[:-1], first[-1]))
        outputs = graph.node("Gemm", hidden, graph.constant(second[:-1]), graph.constant(second[-1]))
        return graph.node("Softmax", outputs, axis=1) if self.dense.outputs > 1 else outputs
