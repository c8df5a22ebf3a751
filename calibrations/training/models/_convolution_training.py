"""Trains the CNN. This is the one module that imports JAX."""

from functools import partial
from typing import Any

import jax
import numpy as np
import optax
from numpy.typing import NDArray

from ._convolution import Tensor, Weights, forward

BATCH_ROWS = 16
_ADAM = optax.scale_by_adam()


# Batches have one size, so that the folds of a cross-validation share the compiled step.
@partial(jax.jit, static_argnames="pool", donate_argnums=(0, 1))
def _step(weights: Weights, state: Any, x: Tensor, targets: Tensor, dropout: Tensor, rate: float, pool: int) -> Any:
    gradient = jax.grad(lambda trial: ((forward(trial, x, pool, dropout)[0] - targets) ** 2).mean())(weights)
    moves, state = _ADAM.update(gradient, state)
    return jax.tree.map(lambda weight, move: weight - rate * move, weights, moves), state


def train(
    weights: Weights,
    x: NDArray[np.float64],
    targets: NDArray[np.float64],
    pool: int,
    steps: int,
    learning_rate: float,
    dropout: float,
    rng: np.random.Generator,
) -> Weights:
    """Adam on the squared error, at a rate that falls to 0 along a cosine."""
    zeros = partial(jax.tree.map, np.zeros_like, weights)
    state = optax.ScaleByAdamState(np.zeros((), np.int32), zeros(), zeros())
    weights, state = jax.device_put((weights, state))
    order = np.concatenate([rng.permutation(len(x)) for _ in range(steps * BATCH_ROWS // len(x) + 1)])
    for step in range(steps):
        rows = order[step * BATCH_ROWS :][:BATCH_ROWS]
        kept = (rng.random((BATCH_ROWS, len(weights.layers[-1].weights))) >= dropout) / (1 - dropout)
        rate = learning_rate * float(1 + np.cos(np.pi * step / steps)) / 2
        batch = (array.astype(np.float32) for array in (x[rows], targets[rows], kept))
        weights, state = _step(weights, state, *batch, rate, pool=pool)
    trained: Weights = jax.tree.map(lambda array: np.asarray(array, np.float64), weights)
    return trained
