"""How the simulated belt really moves."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

STEP_S = 0.001


class BeltMotion:
    """`speeds` are (seconds, m/s) from 0 s, joined by ramps and repeated. A round ends further on than it began."""

    def __init__(self, speeds: Sequence[tuple[float, float]], start_ns: int) -> None:
        times_s, speeds_m_s = np.transpose(speeds)
        steps = round(times_s[-1] / STEP_S)
        moves_mm = 1000 * STEP_S * np.interp((np.arange(steps) + 0.5) * STEP_S, times_s, speeds_m_s)
        self._start_ns, self._times_ns = start_ns, np.arange(steps + 1) * STEP_S * 1e9
        self._positions_mm = np.concatenate([[0], moves_mm.cumsum()])
        self._round_mm = self._positions_mm[-1]
        # The furthest that it has been, at each step of the second round.
        self._furthest_mm = np.maximum(
            np.maximum.accumulate(self._positions_mm) + self._round_mm, self._positions_mm.max()
        )

    def position_mm(self, stamps_ns: ArrayLike) -> NDArray[np.float64]:
        rounds, within_ns = np.divmod(np.asarray(stamps_ns) - self._start_ns, self._times_ns[-1])
        return np.asarray(rounds * self._round_mm + np.interp(within_ns, self._times_ns, self._positions_mm))

    def first_reached_ns(self, positions_mm: ArrayLike) -> NDArray[np.int64]:
        rounds, within_mm = np.divmod(np.asarray(positions_mm) - self._furthest_mm[0], self._round_mm)
        within_ns = np.interp(within_mm + self._furthest_mm[0], self._furthest_mm, self._times_ns)
        return np.asarray(self._start_ns + ((rounds + 1) * self._times_ns[-1] + within_ns).round().astype(np.int64))
