"""The prediction-correction network: one ANN learns from cheap samples, and a second its errors on the real ones."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ...errors import InputError
from ._network import checked
from .ann import Ann


class Pcnn(Ann):
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        pretrain: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> Self:
        """`pretrain` holds the cheap samples' features, made as those of `X` were, and their values."""
        if pretrain is None:
            raise InputError("PCNN learns first from a second table of cheap samples. Give one with --pretrain")
        features, values = checked(X, y)
        try:
            cheap_features, cheap_values = checked(*pretrain)
        except InputError as error:
            raise InputError(f"the pretraining table: {error}") from None
        if cheap_features.shape[1] != features.shape[1]:
            raise InputError(f"the pretraining table has {cheap_features.shape[1]} bands, not {features.shape[1]}")
        scores, dense = self._design(np.vstack([features, cheap_features]), features, values)
        prediction = self._train(scores, dense, cheap_features, cheap_values, np.ptp(cheap_values))
        residuals = values - prediction(features)[:, 0]
        self.networks_ = [prediction, self._train(scores, dense, features, residuals, np.ptp(values))]
        self.summary_ = (
            f"PCNN of twice {dense.hidden} {dense.activation} units on {scores.count} components, "
            f"pretrained on {len(cheap_values)} spectra"
        )
        return self


REGRESSOR = Pcnn
