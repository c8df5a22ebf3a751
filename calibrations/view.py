"""One input of a calibration's model: a preprocessing chain, and the outlier check on its result."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .chain import Chain, aligned
from .errors import InputError


@dataclass(frozen=True)
class Guard:
    """Principal components of the centred features, and the limits on a spectrum's distance within and from them."""

    basis: NDArray[np.float64]  # (components, width), orthonormal rows
    variances: NDArray[np.float64]  # (components,), of the training scores
    t2_limit: float = np.inf
    q_limit: float = np.inf


@dataclass(frozen=True)
class View:
    chain: Chain
    guard: Guard | None = None

    def __post_init__(self) -> None:
        if guard := self.guard:
            fits = guard.variances.ndim == 1 and guard.basis.shape == (guard.variances.size, self.chain.width)
            if not (fits and np.isfinite(guard.basis).all() and (guard.variances > 0).all()):
                raise InputError(f"the outlier basis of shape {guard.basis.shape} does not fit its preprocessing")

    def kernel_arguments(self, dtype: DTypeLike) -> tuple[Any, ...]:
        """What `run_block` takes between the spectra and its outputs."""
        guard = self.guard or Guard(np.empty((0, self.chain.width)), np.empty(0))
        padding = -len(guard.basis) % 4
        basis = aligned(np.pad(guard.basis, ((0, padding), (0, 0))), dtype)
        inverse_variances = np.pad(1 / guard.variances, (0, padding))
        return (*self.chain.program(dtype), basis, inverse_variances, float(guard.t2_limit), float(guard.q_limit))
