"""Optimisers. Each yields its weights after every step, and leaves it to the caller when to stop.

SciPy has no scaled conjugate gradient, and its Levenberg-Marquardt refuses more weights than rows.
"""

from collections.abc import Callable, Iterator
from itertools import count, islice

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import LinAlgError, cho_factor, cho_solve

Array = NDArray[np.float64]
Objective = Callable[[Array], tuple[float, Array]]  # the loss and its gradient


def adam(objective: Objective, weights: Array, learning_rate: float) -> Iterator[Array]:
    mean, square = np.zeros((2, weights.size))
    for step in count(1):
        gradient = objective(weights)[1]
        mean += 0.1 * (gradient - mean)
        square += 0.001 * (gradient * gradient - square)
        weights = weights - learning_rate / (1 - 0.9**step) * mean / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        yield weights


def levenberg_marquardt(
    residuals: Callable[[Array], Array], jacobian: Callable[[Array], Array], weights: Array, damping: float = 1.0
) -> Iterator[Array]:
    """Ends when no damping gives a step that lowers the sum of squares."""
    errors = residuals(weights)
    while True:
        slopes = jacobian(weights)
        wide = slopes.shape[1] > len(slopes)  # then the same step comes from a smaller system, a row an equation
        gram, right = (slopes @ slopes.T, errors) if wide else (slopes.T @ slopes, errors @ slopes)
        while damping < 1e10:
            try:
                step = cho_solve(cho_factor(gram + damping * np.eye(len(gram))), right)
            except LinAlgError:
                damping *= 10
                continue
            trial = weights - (step @ slopes if wide else step)
            trial_errors = residuals(trial)
            if trial_errors @ trial_errors < errors @ errors:
                break
            damping *= 4
        else:
            return
        weights, errors, damping = trial, trial_errors, max(damping / 2, 1e-12)
        yield weights


def scaled_conjugate_gradient(objective: Objective, weights: Array) -> Iterator[Array]:
    """Møller's method (Neural Networks 6, 1993): a damped estimate of the curvature replaces the line search."""
    loss, gradient = objective(weights)
    direction, damping = -gradient, 1e-10
    for step in count(1):
        if gradient @ gradient < 1e-20:
            return
        length_squared, descent = float(direction @ direction), -float(direction @ gradient)
        probe = 1e-5 / np.sqrt(length_squared)
        curvature = float(direction @ (objective(weights + probe * direction)[1] - gradient) / probe)
        if curvature + damping * length_squared <= 0:
            damping = -2 * curvature / length_squared
        while damping < 1e15:
            damped = curvature + damping * length_squared
            trial = weights + descent / damped * direction
            trial_loss, trial_gradient = objective(trial)
            agreement = 2 * damped * (loss - trial_loss) / descent**2  # the fall in loss over the foreseen fall
            if agreement >= 0.75:
                damping = max(damping / 4, 1e-15)
            elif agreement < 0.25:
                damping += damped * (1 - agreement) / length_squared
            if agreement >= 0:
                break
            if np.isnan(agreement):
                return
        else:
            return
        carried = trial_gradient @ (trial_gradient - gradient) / descent if step % weights.size else 0.0
        weights, loss, gradient, direction = trial, trial_loss, trial_gradient, carried * direction - trial_gradient
        yield weights


def stop_early(
    start: Array, steps: Iterator[Array], held_out_loss: Callable[[Array], float], most_steps: int, patience: int
) -> Array:
    """The weights with the least held-out loss, once `patience` steps in a row have not bettered it."""
    best, least, best_step = start, held_out_loss(start), 0
    for step, weights in enumerate(islice(steps, most_steps), 1):
        if (loss := held_out_loss(weights)) < least:
            best, least, best_step = weights, loss, step
        elif step - best_step >= patience:
            break
    return best
