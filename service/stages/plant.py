"""The simulated plant behind a line file: what it feeds to each sensor, its output modules, and its score."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from sortline.calibrations.status import STATUS_NAMES
from sortline.drivers.actuator import OUTCOME_NAMES, Outcome
from sortline.drivers.replay import Feed
from sortline.drivers.simulator.module import OutputModule
from sortline.drivers.simulator.score import Item, Promises, Score, Word

from ..devices import cup_load, cups
from ..linefile.actuators import SimulatedKeys
from ..linefile.line import Line
from ..wire import NO_GRADE
from .grading import Grading
from .health import silence_ns


class Plant:
    def __init__(self, line: Line) -> None:
        self._line = line
        self._gradings = {name: Grading(line, name) for name in line.sensors}
        self.loads = {name: cup_load(line, name, tuple(self._gradings[name].legend["traits"])) for name in line.sensors}
        self.modules: dict[str, OutputModule] = {}
        gates = []
        for name, keys in line.actuators.items():
            assert isinstance(keys, SimulatedKeys)
            own = line.gates_of(name)
            timers_ns = [int(1e6 * (time_ms or 0)) for time_ms in (keys.pulse_timer_ms, keys.watchdog_ms)]
            outputs = sum(len(gate.outputs) for gate in own.values())
            self.modules[name] = module = OutputModule(outputs, timers_ns[0], timers_ns[1], silence_ns(line.health_ms))
            gates += [(line.outlets[outlet].distance_mm, outlet, gate, module) for outlet, gate in own.items()]
        self._gates = sorted(gates, key=lambda gate: gate[0])
        promises = Promises(line.default_outlet, line.unactuated_outlet, int(1e6 * line.health_ms))
        self.score = Score(promises, list(self.modules.values()))
        for grading in self._gradings.values():
            grading.grades_of(np.zeros((0, len(grading.traits))))  # compiles it

    def start(self, start_ns: int) -> dict[str, Feed]:
        return {
            name: cups(self._line, name, load, start_ns, partial(self._witness, name))
            for name, load in self.loads.items()
        }

    def hear(self, rows: NDArray[np.void]) -> None:
        """Takes a block of the sink's grades, or of its outcomes."""
        reach_ns = int(1e6 * self._line.cup_period_ms / 2)
        fields = ["lane", "item", "stamp_ns", "outlet", "status", "outcome"]
        for lane, item, stamp_ns, outlet, status, outcome in rows[fields].tolist():
            doubt = STATUS_NAMES[status] if status else None
            self.score.hear(
                lane, item, Word(stamp_ns, reach_ns, self._line.outlet_names[outlet], doubt, OUTCOME_NAMES[outcome])
            )
        self.score.time_decisions(rows["latency_us"][rows["outcome"] == Outcome.PENDING] / 1e3)

    def _witness(
        self, sensor: str, lanes: NDArray[np.intp], stamps_ns: NDArray[np.int64], truth: NDArray[np.float64]
    ) -> None:
        line, grading = self._line, self._gradings[sensor]
        known = dict(zip(self.loads[sensor].traits, truth.T, strict=True))
        values = np.column_stack([known.get(trait.name, np.full(len(lanes), np.nan)) for trait in grading.traits])
        offset_mm = line.sensors[sensor].offset_mm
        for lane, stamp_ns, grade in zip(
            (lanes + line.lanes[sensor].start).tolist(), stamps_ns.tolist(), grading.grades_of(values), strict=True
        ):
            gates = [
                (
                    outlet,
                    module,
                    gate.outputs[lane - 1],
                    stamp_ns + int(1e6 * ((distance_mm - offset_mm) / line.belt.speed_m_s - gate.lead_ms)),
                )
                for distance_mm, outlet, gate, module in self._gates
            ]
            self.score.feed(Item(stamp_ns, lane, None if grade == NO_GRADE else grading.rules.outlets[grade], gates))
