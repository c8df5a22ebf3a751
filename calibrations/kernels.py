"""The preprocessing and outlier kernels, which serve both training and the line.

They share one file because numba's cache misses an edit to a helper in another. A spectrum passes through its whole
chain while it is in the L1 cache, and alone, so its result does not depend on the block it came in.
"""

import math
from enum import IntEnum
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from .compiling import helper
from .status import Status

Floats = NDArray[np.floating[Any]]

FLAT_RELATIVE_SPREAD = 1e-6
LEAST_REFLECTANCE = 1e-6  # noise can take a dark band below zero, which has no logarithm


class Op(IntEnum):
    CROP = 0
    SCREEN = 1
    INTERPOLATE = 2
    SNV = 3
    MSC = 4
    FILTER = 5
    DETREND = 6
    ABSORBANCE = 7
    REFLECTANCE = 8
    CENTER = 9
    BANDED = 10
    LOW_RANK = 11


@helper
def _dot(left: Floats, right: Floats) -> Any:
    total = left.dtype.type(0)
    for band in range(left.size):
        total += left[band] * right[band]
    return total


@helper
def _mean(spectrum: Floats) -> Any:
    total = spectrum.dtype.type(0)
    for band in range(spectrum.size):
        total += spectrum[band]
    return total / spectrum.dtype.type(spectrum.size)


@helper
def _screen(spectrum: Floats) -> int:
    first = spectrum[0]
    spread = spectrum.dtype.type(0)
    for band in range(spectrum.size):
        spread += abs(spectrum[band] - first)
    if not math.isfinite(spread):
        return Status.NOT_FINITE.value
    if spread <= FLAT_RELATIVE_SPREAD * spectrum.size * abs(first):
        return Status.FLAT.value
    return Status.OK.value


@helper
def _interpolate(spectrum: Floats, neighbours: NDArray[np.uint32], weights: Floats, out: Floats) -> None:
    for band in range(out.size):
        left = spectrum[neighbours[2 * band]]
        out[band] = left + weights[band] * (spectrum[neighbours[2 * band + 1]] - left)


@helper
def _snv(spectrum: Floats, out: Floats) -> None:
    mean = _mean(spectrum)
    squares = out.dtype.type(0)
    for band in range(out.size):
        squares += (spectrum[band] - mean) * (spectrum[band] - mean)
    scale = out.dtype.type(math.sqrt(out.size / squares))
    for band in range(out.size):
        out[band] = (spectrum[band] - mean) * scale


@helper
def _msc(spectrum: Floats, reference: Floats, out: Floats) -> None:
    mean, reference_mean = _mean(spectrum), _mean(reference)
    cross = squares = out.dtype.type(0)
    for band in range(out.size):
        centred = reference[band] - reference_mean
        cross += centred * (spectrum[band] - mean)
        squares += centred * centred
    scale = squares / cross
    for band in range(out.size):
        out[band] = (spectrum[band] - mean) * scale + reference_mean


@helper
def _filter(spectrum: Floats, matrix: Floats, window: int, out: Floats) -> None:
    """The middle row of the window x window matrix slides along the spectrum. The other rows make its two ends."""
    half, inner = window // 2, out.size - window + 1
    taps, middle = matrix[half * window :], out[half : half + inner]
    # Each pass loads and stores the whole output, so it takes as many taps as it can. The window is odd.
    a, b, c = taps[0], taps[1], taps[2]
    if window % 4 == 3:
        for at in range(inner):
            middle[at] = a * spectrum[at] + b * spectrum[at + 1] + c * spectrum[at + 2]
    else:
        for at in range(inner):
            middle[at] = a * spectrum[at]
    if window % 8 > 4:
        x, t = spectrum[window % 4 :], taps[window % 4 :]
        a, b, c, d = t[0], t[1], t[2], t[3]
        for at in range(inner):
            middle[at] += a * x[at] + b * x[at + 1] + c * x[at + 2] + d * x[at + 3]
    for first in range(window % 8, window, 8):
        x, t = spectrum[first:], taps[first:]
        a, b, c, d, e, f, g, h = t[0], t[1], t[2], t[3], t[4], t[5], t[6], t[7]
        for at in range(inner):
            near = a * x[at] + b * x[at + 1] + c * x[at + 2] + d * x[at + 3]
            middle[at] += near + e * x[at + 4] + f * x[at + 5] + g * x[at + 6] + h * x[at + 7]
    head, tail = spectrum[:window], spectrum[inner - 1 :]
    for row in range(half):
        head_taps, tail_taps = matrix[row * window :], matrix[(half + 1 + row) * window :]
        start = end = out.dtype.type(0)
        for at in range(window):
            start += head[at] * head_taps[at]
            end += tail[at] * tail_taps[at]
        out[row], out[half + inner + row] = start, end


@helper
def _detrend(spectrum: Floats, basis: Floats, terms: int, out: Floats) -> None:
    for band in range(out.size):
        out[band] = spectrum[band]
    for term in range(terms):
        polynomial = basis[term * out.size :]
        weight = _dot(out, polynomial)
        for band in range(out.size):
            out[band] -= weight * polynomial[band]


@helper
def _banded(spectrum: Floats, diagonals: Floats, window: int, out: Floats) -> None:
    """Each band becomes its own weighted sum of its neighbours. Row i weighs those i - window // 2 bands away."""
    out[:] = 0
    for row in range(window):
        shift = row - window // 2
        first, end = max(0, -shift), min(out.size, out.size - shift)
        weights, neighbours, part = diagonals[row * out.size + first :], spectrum[first + shift :], out[first:end]
        for at in range(part.size):
            part[at] += weights[at] * neighbours[at]


@helper
def _low_rank(spectrum: Floats, pairs: Floats, terms: int, out: Floats) -> None:
    """Each term reads a score with its first row, and adds that much of its second."""
    out[:] = 0
    for term in range(terms):
        score, shape = _dot(spectrum, pairs[2 * term * out.size :]), pairs[(2 * term + 1) * out.size :]
        for band in range(out.size):
            out[band] += score * shape[band]


@helper
def _distances(centred: Floats, basis: Floats, inverse_variances: Floats) -> tuple[float, float]:
    """Hotelling's T² within the orthonormal basis, and the squared residual Q outside it."""
    t2, q = 0.0, float(_dot(centred, centred))
    for first in range(0, basis.shape[0], 4):  # the basis is padded with zeros to a multiple of four
        p0, p1, p2, p3 = basis[first], basis[first + 1], basis[first + 2], basis[first + 3]
        s0 = s1 = s2 = s3 = centred.dtype.type(0)
        for band in range(centred.size):
            value = centred[band]
            s0 += value * p0[band]
            s1 += value * p1[band]
            s2 += value * p2[band]
            s3 += value * p3[band]
        for offset, score in enumerate((s0, s1, s2, s3)):
            t2 += score * score * inverse_variances[first + offset]
            q -= score * score
    return t2, q


@helper
def _run_chain(
    spectrum: Floats, code: NDArray[np.int64], numbers: Floats, bands: NDArray[np.uint32], scratch: Floats, last: Floats
) -> int:
    """Each row of code is (op, width of its result, start of its numbers, argument). The last op writes `last`."""
    side = 0
    for at in range(code.shape[0]):
        op, width, start, argument = code[at, 0], code[at, 1], code[at, 2], code[at, 3]
        if op == Op.CROP:
            spectrum = spectrum[argument : argument + width]
            continue
        if op == Op.SCREEN:
            status = _screen(spectrum)
            if status != Status.OK:
                return status
            continue
        shift = -(argument // 2) % 16 if op == Op.FILTER else 0  # puts the filter's main stores on cache lines
        out = last if at == code.shape[0] - 1 else scratch[side][shift : shift + width]
        own = numbers[start:]
        if op == Op.INTERPOLATE:
            _interpolate(spectrum, bands[argument:], own, out)
        elif op == Op.SNV:
            _snv(spectrum, out)
        elif op == Op.MSC:
            _msc(spectrum, own[:width], out)
        elif op == Op.FILTER:
            _filter(spectrum, own, argument, out)
        elif op == Op.DETREND:
            _detrend(spectrum, own, argument, out)
        elif op == Op.BANDED:
            _banded(spectrum, own, argument, out)
        elif op == Op.LOW_RANK:
            _low_rank(spectrum, own, argument, out)
        elif op == Op.ABSORBANCE:
            least = out.dtype.type(LEAST_REFLECTANCE)
            for band in range(width):
                out[band] = -math.log10(least if spectrum[band] < least else spectrum[band])
        elif op == Op.REFLECTANCE:
            for band in range(width):
                out[band] = 10.0 ** -spectrum[band]
        else:
            for band in range(width):
                out[band] = spectrum[band] - own[band]
        spectrum, side = out, 1 - side
    return Status.OK.value


@njit(cache=True, nogil=True, error_model="numpy")
def run_block(
    spectra: Floats,
    code: NDArray[np.int64],
    numbers: Floats,
    bands: NDArray[np.uint32],
    basis: Floats,
    inverse_variances: Floats,
    t2_limit: float,
    q_limit: float,
    features: Floats,
    status: NDArray[np.uint8],
    distances: NDArray[np.float64],
) -> None:
    """Preprocess spectra (rows, bands) into features (rows, width), and check them against an outlier basis.

    A row's status only ever gets worse. A row that cannot be computed gets zeros, and NaN for its T² and Q.
    """
    # Half a page apart: a store stalls later loads whose address looks the same within a 4 kB page.
    stride = (code[:, 1].max() + 527) // 1024 * 1024 + 512
    room = np.empty(2 * stride + 16, spectra.dtype)
    skip = -np.int64(room.ctypes.data) % 64 // room.itemsize  # whole cache lines keep wide loads in one piece
    scratch = room[skip : skip + 2 * stride].reshape(2, stride)
    for row in range(spectra.shape[0]):
        found = _run_chain(spectra[row], code, numbers, bands, scratch, features[row])
        t2 = q = math.nan
        if found == Status.OK:
            t2, q = _distances(features[row], basis, inverse_variances)
            if not math.isfinite(q):
                found = Status.NOT_FINITE.value
            elif t2 > t2_limit or q > q_limit:
                found = Status.OUTLIER.value
        if found > Status.OUTLIER:
            features[row] = 0
        status[row] = max(status[row], found)
        distances[row, 0], distances[row, 1] = t2, q


@njit(cache=True, nogil=True)
def read_outputs(
    outputs: Floats, class_counts: NDArray[np.int64], status: NDArray[np.uint8], results: NDArray[np.float32]
) -> None:
    """Turn a model's outputs into results (rows, traits, 2): a value, or a class's number and its probability."""
    for row in range(outputs.shape[0]):
        if not math.isfinite(outputs[row].sum()):
            status[row] = max(status[row], Status.NOT_FINITE.value)
        results[row] = math.nan
        if status[row] > Status.OUTLIER:
            continue
        column = 0
        for trait, classes in enumerate(class_counts):
            if classes == 0:
                results[row, trait, 0] = outputs[row, column]
            else:
                best = outputs[row, column : column + classes].argmax()
                results[row, trait, 0], results[row, trait, 1] = best, outputs[row, column + best]
            column += max(classes, 1)
