"""A one-dimensional CNN: two blocks of convolution, batch norm, ReLU and max-pooling, then two dense layers."""

from math import ceil, sqrt
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, helper
from sklearn.base import BaseEstimator, RegressorMixin

from ...chain import Chain
from ...errors import InputError
from ..graph import Graph
from ._convolution import Weights, forward, frozen_forward, random_weights
from ._network import checked, refuse_divergence, require

Array = NDArray[np.float64]
FILTERS, TAPS = (8, 32), (19, 17)
LAST_UNITS = 32
PLACES_LEFT = 16  # at most, after both poolings
BLOCK_ROWS = 512  # bounds the memory of the unrolled convolutions


class Cnn(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        hidden: int = 1024,
        dropout: float = 0.2,
        steps: int = 1000,
        learning_rate: float = 0.003,
        random_state: int = 0,
    ) -> None:
        self.hidden, self.dropout, self.steps = hidden, dropout, steps
        self.learning_rate, self.random_state = learning_rate, random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        try:
            from ._convolution_training import train
        except ImportError as error:
            raise InputError(f"training a CNN needs JAX and optax ({error}): pip install 'sortline[nets]'") from None
        require(self, int, 1, 8192, "hidden")
        require(self, int, 1, 1_000_000, "steps")
        require(self, float, 0, 0.9, "dropout")
        require(self, float, 1e-9, 1_000_000, "learning_rate")
        features, values = checked(X, y)
        rows, places = features.shape
        spread = features.std(axis=0)
        self.mean_, self.gains_ = features.mean(axis=0), 1 / np.where(spread > 1e-9 * spread.max(), spread, np.inf)
        self.offset_, self.scale_, self.pool_ = values.mean(), values.std(), ceil(sqrt(places / PLACES_LEFT))
        kernels = []
        for taps, channels, filters in zip(TAPS, (1, *FILTERS), FILTERS, strict=False):
            kernels.append((min(taps, (places - 1) | 1), channels, filters))
            places //= self.pool_
        # A power of two, so that the folds of a cross-validation mostly share one compiled network.
        hidden = min(self.hidden, max(LAST_UNITS, 2 ** int(np.log2(rows))))
        rng = np.random.default_rng(self.random_state)
        x, targets = (features - self.mean_) * self.gains_, (values - self.offset_) / self.scale_
        start = random_weights(kernels, [places * FILTERS[-1], hidden, LAST_UNITS], rng)
        trained = train(start, x, targets, self.pool_, self.steps, self.learning_rate, self.dropout, rng)
        some = rng.permutation(rows)[:BLOCK_ROWS]
        with np.errstate(over="ignore", invalid="ignore"):
            estimates, blocks = forward(trained, x[some], self.pool_)
            refuse_divergence(estimates, targets[some], 2.0)
        self.weights_ = Weights(blocks, trained.layers)
        self.summary_ = (
            f"CNN with kernels of {kernels[0][0]} and {kernels[1][0]}, pools of {self.pool_}, {hidden} units"
        )
        return self

    def predict(self, X: ArrayLike) -> Array:
        x = (np.asarray(X, np.float64) - self.mean_) * self.gains_
        parts = [frozen_forward(self.weights_, x[at:][:BLOCK_ROWS], self.pool_) for at in range(0, len(x), BLOCK_ROWS)]
        return np.asarray(self.offset_ + self.scale_ * np.concatenate(parts))

    def export(self, graph: Graph, chain: Chain) -> str:
        def single(value: ArrayLike) -> str:
            return graph.constant(value, np.float32)

        x = graph.node("Sub", graph.features(chain), graph.constant(self.mean_))
        # ONNX Runtime convolves only in float32, in which the network was trained too.
        x = graph.node("Cast", graph.node("Mul", x, graph.constant(self.gains_)), to=TensorProto.FLOAT)
        x = graph.node("Unsqueeze", x, graph.constant([1], np.int64))
        for kernel, gain, shift in self.weights_.blocks:
            x = graph.node("Conv", x, single((kernel * gain).T), single(shift), pads=[len(kernel) // 2] * 2)
            x = graph.node("MaxPool", graph.node("Relu", x), kernel_shape=[self.pool_], strides=[self.pool_])
        x = graph.node("Flatten", graph.node("Transpose", x, perm=[0, 2, 1]))
        *hidden_layers, last = self.weights_.layers
        for weights, bias in hidden_layers:
            x = graph.node("Relu", graph.node("Gemm", x, single(weights), single(bias)))
        x = graph.node("Cast", x, to=helper.np_dtype_to_tensor_dtype(graph.dtype))
        weights, bias = self.scale_ * last.weights, self.scale_ * last.bias + self.offset_
        return graph.node("Gemm", x, graph.constant(weights), graph.constant(bias))


REGRESSOR = Cnn
