"""A chain of fitted preprocessing steps, and the program that the kernels run for it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .axis import MAX_BANDS
from .errors import InputError
from .kernels import Floats, Op, run_block
from .status import Status

LINEAR_OPS = frozenset({Op.CROP, Op.INTERPOLATE, Op.FILTER, Op.DETREND})


@dataclass(frozen=True, eq=False)
class Step:
    """One operation and its array.

    | op          | array |
    | CROP        | (2,): the first band kept, and one past the last |
    | INTERPOLATE | (new bands,): positions among the old bands; whole numbers select bands |
    | MSC, CENTER | (bands,): the reference, or the mean |
    | FILTER      | (window, window): row i gives the result at place i of a window |
    | DETREND     | (terms, bands): orthonormal rows to remove |
    | BANDED      | (window, bands): the weights of each band's neighbours |
    | LOW_RANK    | (terms, 2, bands): a row that reads a score, and the row that it scales |
    """

    op: Op
    array: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Step) and self.op == other.op and np.array_equal(self.array, other.array)

    def width_after(self, width: int) -> int:
        """Raises unless the array fits spectra of this width: the kernels check no bounds."""
        array, shape = self.array, self.array.shape
        if np.isfinite(array).all():
            match self.op, shape:
                case Op.CROP, (2,) if 0 <= int(array[0]) < int(array[1]) <= width:
                    return int(array[1]) - int(array[0])
                case Op.INTERPOLATE, (new,) if 0 < new <= MAX_BANDS and array.min() >= 0 and array.max() <= width - 1:
                    return int(new)
                case (Op.MSC | Op.CENTER, (bands,)) | (Op.DETREND, (_, bands)) if bands == width:
                    return width
                case Op.BANDED, (window, bands) if bands == width >= window and window % 2 == 1:
                    return width
                case Op.LOW_RANK, (_, 2, bands) if bands == width:
                    return width
                case Op.FILTER, (rows, window) if rows == window and window % 2 == 1 and 3 <= window <= width:
                    return width
                case Op.SCREEN | Op.SNV | Op.ABSORBANCE | Op.REFLECTANCE, (0,):
                    return width
        raise InputError(f"the step {self.op.name.lower()} with an array of shape {shape} does not fit {width} bands")


class Program(NamedTuple):
    """A chain as the leading arguments of `run_block`."""

    code: NDArray[np.int64]
    numbers: Floats
    bands: NDArray[np.uint32]


class Chain:
    """Steps for spectra of `bands` bands, which give `width` features."""

    def __init__(self, bands: int, steps: Iterable[Step] = ()) -> None:
        self.bands = self.width = bands
        self.steps = tuple(steps)
        for step in self.steps:
            self.width = step.width_after(self.width)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Chain) and (self.bands, self.steps) == (other.bands, other.steps)

    def then(self, *steps: Step) -> "Chain":
        return Chain(self.bands, (*self.steps, *steps))

    @property
    def bands_read(self) -> slice:
        """The bands that a leading crop leaves. The rest may be missing, saturated or NaN."""
        if self.steps and self.steps[0].op == Op.CROP:
            return slice(*map(int, self.steps[0].array))
        return slice(0, self.bands)

    @property
    def after_crop(self) -> tuple[Step, ...]:
        return self.steps[1:] if self.steps and self.steps[0].op == Op.CROP else self.steps

    def split_linear_tail(self) -> tuple["Chain", "Chain"]:
        """The steps that must run, and the linear ones after them, which can be folded into a model's weights."""
        cut, least = len(self.steps), len(self.steps) - len(self.after_crop)
        while cut > least and self.steps[cut - 1].op in LINEAR_OPS:
            cut -= 1
        head = Chain(self.bands, self.steps[:cut])
        return head, Chain(head.width, self.steps[cut:])

    def program(self, dtype: DTypeLike) -> Program:
        steps = self.steps
        if not steps or steps[-1].op in (Op.CROP, Op.SCREEN):  # these write nothing
            steps += (Step(Op.CENTER, np.zeros(self.width)),)
        code, numbers, bands, width = [], np.empty(0), np.empty(0), self.bands
        for step in steps:
            width, own, argument = step.width_after(width), step.array.ravel(), len(step.array)
            if step.op == Op.CROP:
                argument = int(own[0])
            elif step.op == Op.INTERPOLATE:
                argument = bands.size
                bands = np.append(bands, np.column_stack([np.floor(own), np.ceil(own)]))
                own = own - np.floor(own)
            code.append((step.op, width, numbers.size, argument))
            numbers = np.concatenate([numbers, own, np.zeros(-own.size % 16)])
        return Program(np.array(code, np.int64), aligned(numbers, dtype), bands.astype(np.uint32))

    def apply(self, spectra: ArrayLike) -> NDArray[np.float64]:
        """Features (rows, width) in float64. A row that cannot be computed is NaN."""
        rows = as_rows(spectra, self.bands, np.float64)
        features, status = np.empty((len(rows), self.width)), np.zeros(len(rows), np.uint8)
        no_basis, unused_distances = np.empty((0, self.width)), np.empty((len(rows), 2))
        run_block(
            rows, *self.program(np.float64), no_basis, np.empty(0), np.inf, np.inf, features, status, unused_distances
        )
        features[status != Status.OK] = np.nan
        return features


def as_rows(spectra: ArrayLike, bands: int, dtype: DTypeLike) -> NDArray[Any]:
    """One spectrum or many as the one kind of array that the kernels are compiled for."""
    rows = np.array(spectra, dtype, copy=None, order="C", ndmin=2)
    if rows.ndim != 2 or rows.shape[1] != bands:
        raise InputError(f"expected spectra of {bands} bands, a row each, and got an array of shape {rows.shape}")
    return rows if rows.flags.carray else rows.copy()


def aligned(array: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """A copy that starts on a cache line, where vector loads are twice as fast."""
    size = array.size * np.dtype(dtype).itemsize
    room = np.empty(size + 64, np.uint8)
    copy = room[-room.ctypes.data % 64 :][:size].view(dtype).reshape(array.shape)
    copy[...] = array
    return copy
