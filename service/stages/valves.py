"""Limits on a bank of nozzles: how many are open at once, and each one's duty."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..linefile.actuators import NozzleKeys

DUTY_CELLS = 1000  # a cell is the belt's travel in a millisecond at its usual speed
KEPT_CELLS = 8192


class ValveLimits:
    """Keeps a map of the belt with the nozzles that are booked over each cell. Merged pulses count once."""

    def __init__(self, nozzles: NozzleKeys, speed_m_s: float) -> None:
        self._limits = speed_m_s, nozzles.max_open or nozzles.count, int(nozzles.max_duty * DUTY_CELLS)
        self._booked = np.zeros((nozzles.count, KEPT_CELLS), np.uint8)
        self._open, self._cells = np.zeros(KEPT_CELLS, np.int64), np.full(KEPT_CELLS, -(2**62))

    def admit(self, orders: NDArray[np.void]) -> NDArray[np.bool_]:
        """Books each order whole or not at all, and says which."""
        return _admit(orders, *self._limits, self._booked, self._open, self._cells)

    def is_booked(self, positions_mm: NDArray[np.float64], nozzles: NDArray[np.float64]) -> NDArray[np.bool_]:
        cells = np.floor(positions_mm / self._limits[0]).astype(np.int64)
        places = cells % KEPT_CELLS
        return np.asarray((self._cells[places] == cells) & (self._booked[nozzles.astype(np.intp), places] > 0))


@njit(cache=True)
def _admit(
    orders: NDArray[np.void],
    cell_mm: float,
    max_open: int,
    max_cells: int,
    booked: NDArray[np.uint8],
    opened: NDArray[np.int64],
    cells: NDArray[np.int64],
) -> NDArray[np.bool_]:
    """The arrays are rings, and `cells` says which cell each place holds now."""
    admitted = np.zeros(orders.size, np.bool_)
    for number, order in enumerate(orders):
        first = int(np.floor((order["target_mm"] - order["span_mm"] / 2) / cell_mm))
        stop = int(np.ceil((order["target_mm"] + order["span_mm"] / 2) / cell_mm))
        nozzles = range(order["output"], order["output"] + order["outputs"])
        if stop - first > KEPT_CELLS - 2 * DUTY_CELLS:
            admitted[number] = len(nozzles) <= max_open and max_cells >= DUTY_CELLS
            continue
        for cell in range(first - DUTY_CELLS, stop + DUTY_CELLS):
            if cells[cell % KEPT_CELLS] != cell:
                cells[cell % KEPT_CELLS], opened[cell % KEPT_CELLS], booked[:, cell % KEPT_CELLS] = cell, 0, 0
        fits = True
        for cell in range(first, stop):
            fits &= (
                opened[cell % KEPT_CELLS] + len(nozzles) - booked[nozzles.start : nozzles.stop, cell % KEPT_CELLS].sum()
                <= max_open
            )
        for nozzle in nozzles:
            own, used = booked[nozzle], 0
            # Slides a second's window over every place where it holds part of this pulse.
            for cell in range(first - DUTY_CELLS, stop + DUTY_CELLS) if fits and max_cells < DUTY_CELLS else range(0):
                used += 1 if first <= cell < stop else own[cell % KEPT_CELLS]
                if cell >= first:
                    used -= 1 if first <= cell - DUTY_CELLS < stop else own[(cell - DUTY_CELLS) % KEPT_CELLS]
                fits &= used <= max_cells
        admitted[number] = fits
        for cell in range(first, stop if fits else first):
            for nozzle in nozzles:
                opened[cell % KEPT_CELLS] += 1 - booked[nozzle, cell % KEPT_CELLS]
                booked[nozzle, cell % KEPT_CELLS] = 1
    return admitted
