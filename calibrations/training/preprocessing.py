"""Preprocessing as users write it, such as "crop:900:1600,snv,savgol:11:2:1", fitted into a chain of kernel steps."""

from collections.abc import Callable, Sequence
from inspect import signature
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.signal import savgol_coeffs
from sklearn.base import BaseEstimator, TransformerMixin

from ..axis import MIN_BANDS, Axis
from ..chain import Chain, Step
from ..errors import InputError
from ..kernels import Op

Array = NDArray[np.float64]
MAX_WINDOW = 255
MAX_STEPS = 16


class _Stage:
    """The spectra as the steps so far leave them."""

    def __init__(self, spectra: Array, centres: Array) -> None:
        self.spectra, self.centres, self.chain = spectra, centres, Chain(centres.size)
        self.words: list[str] = []


def _snv(stage: _Stage) -> Step:
    return Step(Op.SNV)


def _absorbance(stage: _Stage) -> Step:
    return Step(Op.ABSORBANCE)


def _msc(stage: _Stage) -> Step:
    return Step(Op.MSC, stage.chain.apply(stage.spectra).mean(axis=0))


def _savgol(stage: _Stage, window: float = 11, order: float = 2, derivative: float = 0) -> Step:
    widest = min(MAX_WINDOW, stage.chain.width)
    if window % 2 != 1 or not 3 <= window <= widest:
        raise InputError(f"the window must be an odd number of bands from 3 to {widest}")
    if order % 1 or derivative % 1 or not 0 <= derivative <= order < min(window, 9):
        raise InputError(
            "the order must be a whole number under the window and 9, and the derivative at most the order"
        )
    rows = [savgol_coeffs(int(window), int(order), int(derivative), pos=at, use="dot") for at in range(int(window))]
    return Step(Op.FILTER, np.array(rows))


def _usual_window(width: int) -> int:
    return min(21, max(5, width // 15) | 1, (width - 1) | 1)


def _gaussian(stage: _Stage, sigma: float = 2) -> Step:
    widest = (min(MAX_WINDOW, stage.chain.width) - 1) // 2 / 4
    if not 0.25 <= sigma <= widest:
        raise InputError(f"sigma must be from 0.25 to {widest:g} bands")
    window = 2 * int(4 * sigma + 0.5) + 1
    return Step(Op.FILTER, gaussian_filter1d(np.eye(window), sigma, axis=0, mode="nearest"))


def _detrend(stage: _Stage, order: float = 2) -> Step:
    highest = min(6, stage.chain.width - 2)
    if order % 1 or not 0 <= order <= highest:
        raise InputError(f"the order must be a whole number from 0 to {highest}")
    scaled = (stage.centres - stage.centres.mean()) / np.ptp(stage.centres)
    return Step(Op.DETREND, np.linalg.qr(np.vander(scaled, int(order) + 1)).Q.T.astype(np.float64))


def _crop(stage: _Stage, low: float, high: float) -> Step:
    centres = stage.centres
    kept = np.flatnonzero((centres >= min(low, high)) & (centres <= max(low, high)))
    if kept.size < MIN_BANDS:
        raise InputError(f"it leaves {kept.size} bands of those from {centres.min():g} to {centres.max():g}")
    stage.centres = centres[kept]
    return Step(Op.CROP, np.array([kept[0], kept[-1] + 1.0]))


_STEPS: dict[str, Callable[..., Step]] = {
    make.__name__[1:]: make for make in (_absorbance, _crop, _detrend, _gaussian, _msc, _savgol, _snv)
}


def _usage(name: str) -> str:
    return ":".join([name, *(word.upper() for word in list(signature(_STEPS[name]).parameters)[1:])])


def _words(steps: str) -> list[str]:
    return [word for word in steps.lower().replace(" ", "").split(",") if word not in ("", "none")]


def shared_crop(candidates: Sequence[str]) -> str:
    """The crop that they all start with, if any. Bands outside it may be empty."""
    first, *others = {"".join(_words(steps)[:1]) for steps in candidates}
    return first if first.startswith("crop") and not others else ""


def _fit(steps: str, spectra: Array, axis: Axis) -> _Stage:
    stage = _Stage(spectra, axis.values)
    words = _words(steps)
    if len(words) > MAX_STEPS:
        raise InputError(f"preprocessing may have {MAX_STEPS} steps, and this has {len(words)}")
    for word in words:
        word = word.replace("savgol:auto", f"savgol:{_usual_window(stage.chain.width)}")
        stage.words.append(word)
        name, *settings = word.split(":")
        if name not in _STEPS:
            raise InputError(f"unknown preprocessing step {name!r}: use {', '.join(map(_usage, _STEPS))}")
        try:
            arguments = signature(_STEPS[name]).bind(stage, *map(float, settings)).args
        except (TypeError, ValueError):
            raise InputError(f"preprocessing step {word!r}: write it as {_usage(name)}") from None
        try:
            stage.chain = stage.chain.then(_STEPS[name](*arguments))
        except InputError as error:
            raise InputError(f"preprocessing step {word!r}: {error}") from None
    return stage


class Preprocess(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Steps joined by commas, in any order. Without an axis, bands are numbered from 0.

    After fitting, `chain_` holds the kernel steps, `centres_` the bands that they leave, and `steps_` their text.
    """

    def __init__(self, steps: str = "none", axis: Axis | None = None) -> None:
        self.steps, self.axis = steps, axis

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        spectra = np.asarray(X, np.float64)
        stage = _fit(self.steps, spectra, self.axis or Axis(np.arange(spectra.shape[1]), "index"))
        self.chain_, self.centres_ = stage.chain, stage.centres
        self.steps_ = ",".join(stage.words) or "none"
        return self

    def transform(self, X: ArrayLike) -> Array:
        return self.chain_.apply(X)
