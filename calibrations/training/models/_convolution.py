"""The CNN's forward pass, written once for NumPy, which predicts, and JAX, which trains."""

from typing import Any, NamedTuple

import numpy as np

Tensor = Any  # a NumPy or a JAX array
NORM_EPSILON = 1e-5


class Block(NamedTuple):
    """Convolution, batch normalisation, ReLU and max-pooling."""

    kernel: Tensor  # (taps, channels in, channels out)
    gain: Tensor
    shift: Tensor


class Layer(NamedTuple):
    weights: Tensor
    bias: Tensor


class Weights(NamedTuple):
    blocks: list[Block]
    layers: list[Layer]


def convolve(x: Tensor, kernel: Tensor) -> Tensor:
    """(rows, places, channels), padded with zeros to keep its places."""
    xp, taps, places = x.__array_namespace__(), len(kernel), x.shape[1]
    padded = xp.pad(x, ((0, 0), (taps // 2, taps // 2), (0, 0)))
    windows = xp.concatenate([padded[:, tap : tap + places] for tap in range(taps)], axis=2)
    return (windows.reshape(-1, windows.shape[2]) @ kernel.reshape(-1, kernel.shape[2])).reshape(len(x), places, -1)


def forward(weights: Weights, x: Tensor, pool: int, dropout: Tensor = 1.0) -> tuple[Tensor, list[Block]]:
    """Estimates (rows,), normalising by these very rows; and blocks whose gain and shift include that normalisation."""
    x, frozen = x[:, :, None], []
    for block in weights.blocks:
        x = convolve(x, block.kernel)
        gain = block.gain / (x.var(axis=(0, 1)) + NORM_EPSILON) ** 0.5
        frozen.append(Block(block.kernel, gain, block.shift - gain * x.mean(axis=(0, 1))))
        x = _activate_and_pool(x, frozen[-1], pool)
    return _head(weights.layers, x, dropout), frozen


def frozen_forward(weights: Weights, x: Tensor, pool: int) -> Tensor:
    """Estimates (rows,) with the blocks that `forward` froze."""
    x = x[:, :, None]
    for block in weights.blocks:
        x = _activate_and_pool(convolve(x, block.kernel), block, pool)
    return _head(weights.layers, x, 1.0)


def _relu(x: Tensor) -> Tensor:
    return x * (x > 0)


def _activate_and_pool(x: Tensor, block: Block, pool: int) -> Tensor:
    places = x.shape[1] // pool
    x = x[:, : places * pool] * block.gain + block.shift
    return _relu(x.reshape(len(x), places, pool, -1).max(axis=2))


def _head(layers: list[Layer], x: Tensor, dropout: Tensor) -> Tensor:
    x = x.reshape(len(x), -1)
    for layer in layers[:-1]:
        x = _relu(x @ layer.weights + layer.bias)
    return ((x * dropout) @ layers[-1].weights + layers[-1].bias)[:, 0]


def random_weights(kernels: list[tuple[int, int, int]], widths: list[int], rng: np.random.Generator) -> Weights:
    def drawn(*shape: int) -> Tensor:
        return (rng.uniform(-1, 1, shape) / np.sqrt(np.prod(shape[:-1]))).astype(np.float32)

    blocks = [Block(drawn(*shape), np.ones(shape[2], np.float32), np.zeros(shape[2], np.float32)) for shape in kernels]
    pairs = zip(widths, [*widths[1:], 1], strict=True)
    return Weights(blocks, [Layer(drawn(inputs, units), np.zeros(units, np.float32)) for inputs, units in pairs])
