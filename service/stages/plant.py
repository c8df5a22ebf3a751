"""The simulated plant behind a line file: what it feeds to each sensor, its outputs, and its score."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from sortline.calibrations.status import STATUS_NAMES
from sortline.drivers.actuator import OUTCOME_NAMES
from sortline.drivers.replay import Feed
from sortline.drivers.simulator.module import OutputModule
from sortline.drivers.simulator.motion import BeltMotion
from sortline.drivers.simulator.plc import SoftPlc
from sortline.drivers.simulator.score import Item, Promises, Score, Word

from ..devices.sensors import cargo_of
from ..linefile.actuators import SimulatedKeys
from ..linefile.line import Line, TrueOutletKeys
from ..wire import NO_GRADE
from .grading import Grading
from .health import silence_ns

Array = NDArray[np.float64]


class Plant:
    def __init__(self, line: Line, clock_ns: Callable[[], int]) -> None:
        self._line = line
        self.motion = BeltMotion(
            line.simulation.speeds or [(0, line.belt.speed_m_s), (1, line.belt.speed_m_s)], clock_ns()
        )
        self._gradings = {name: Grading(line, name) for name in line.sensors}
        self.cargoes = {
            name: cargo_of(line, name, tuple(self._gradings[name].legend["traits"])) for name in line.sensors
        }
        self.modules: dict[str, OutputModule] = {}
        self.plcs: dict[str, SoftPlc] = {}
        for name, keys in line.actuators.items():
            timers_ms = (keys.pulse_timer_ms, keys.watchdog_ms) if isinstance(keys, SimulatedKeys) else (None, None)
            pulse_timer_ns, watchdog_ns = (int(1e6 * (time_ms or 0)) for time_ms in timers_ms)
            outputs = sum(len(gate.outputs) for gate in line.gates_of(name).values())
            self.modules[name] = OutputModule(outputs, pulse_timer_ns, watchdog_ns, silence_ns(line.health_ms))
            if keys.kind == "soft-plc":
                self.plcs[name] = SoftPlc(self.modules[name], self._count, clock_ns)
        promises = Promises(line.default_outlet, line.unactuated_outlet, int(1e6 * line.health_ms))
        self.score = Score(promises, list(self.modules.values()))
        for grading in self._gradings.values():
            grading.grades_of(np.zeros((0, len(grading.traits))))  # compiles it

    def start(self, start_ns: int) -> dict[str, Feed]:
        feeds, moments_ns = {}, np.linspace(start_ns - 60e9, start_ns, 6001)
        for name, cargo in self.cargoes.items():
            first = np.ceil(self.motion.position_mm(moments_ns).max() / cargo.step_mm)  # it may be running backwards
            feeds[name] = cargo.feed(partial(self._reached_ns, first, cargo.step_mm), partial(self._witness, name))
        return feeds

    def hear(self, rows: NDArray[np.void], decided: bool) -> None:
        """Takes a block of the sink's grades, just `decided`, or of its outcomes."""
        names, cups_ns = self._line.outlet_names, int(1e6 * self._line.cup_period_ms / 2) * (not self._line.cameras)
        fields = ["lane", "item", "stamp_ns", "scanned_ns", "outlet", "status", "outcome", "left_mm", "right_mm"]
        for lane, item, stamp_ns, scanned_ns, outlet, status, outcome, *across_mm in rows[fields].tolist():
            reach_ns, doubt = cups_ns or scanned_ns - stamp_ns + 1, STATUS_NAMES[status] if status else None
            self.score.hear(
                lane, item, Word(stamp_ns, reach_ns, names[outlet], doubt, OUTCOME_NAMES[outcome], *across_mm)
            )
        if decided:
            self.score.time_decisions(rows["latency_us"] / 1e3)

    def items(self, sensor: str, lanes: NDArray[np.intp], stamps_ns: NDArray[np.int64], across_mm: Array) -> list[Item]:
        """Items seen on these lanes of the line, with where and when they really meet each outlet."""
        line, gates = self._line, []
        seen_mm = self.motion.position_mm(stamps_ns) - line.sensors[sensor].offset_mm
        for actuator, module in self.modules.items():
            for name, gate in line.gates_of(actuator).items():
                filed, true = line.outlets[name], line.simulation.outlets.get(name, TrueOutletKeys())
                distance_mm, outputs = true.distance_mm or filed.distance_mm, lanes - 1
                if bank := filed.nozzles:
                    first_mm = bank.first_mm if true.first_mm is None else true.first_mm
                    outputs = (
                        np.rint((across_mm - first_mm) / (true.pitch_mm or bank.pitch_mm))
                        .clip(0, bank.count - 1)
                        .astype(int)
                    )
                lead_ns = int(1e6 * (filed.lead_ms if true.lead_ms is None else true.lead_ms))
                when_ns = self.motion.first_reached_ns(seen_mm + distance_mm) - lead_ns
                meetings = zip((gate.outputs.start + outputs).tolist(), when_ns.tolist(), strict=True)
                gates.append((distance_mm, [(name, module, *meeting) for meeting in meetings]))
        own_gates = zip(*(meetings for _, meetings in sorted(gates, key=lambda gate: gate[0])), strict=True)
        columns = zip(stamps_ns.tolist(), lanes.tolist(), own_gates, across_mm.tolist(), strict=True)
        return [Item(*item) for item in columns]

    def _reached_ns(self, first: float, step_mm: float, numbers: NDArray[np.int64]) -> NDArray[np.int64]:
        return self.motion.first_reached_ns((first + numbers) * step_mm)

    def _count(self, stamps_ns: NDArray[np.int64]) -> NDArray[np.int64]:
        """A cup counter steps halfway between two cups."""
        counts = np.rint(self.motion.position_mm(stamps_ns) / self._line.mm_per_count)
        return counts.astype(np.int64) + self._line.simulation.first_count

    def _witness(
        self, sensor: str, lanes: NDArray[np.intp], stamps_ns: NDArray[np.int64], truth: Array, pixels: Array
    ) -> None:
        grading, camera = self._gradings[sensor], self._line.sensors[sensor].camera
        known = dict(zip(self.cargoes[sensor].traits, truth.T, strict=True))
        unknown = np.full(len(lanes), np.nan)
        values = np.array([known.get(trait.name, unknown) for trait in grading.traits]).T
        values = values.reshape(len(lanes), len(grading.traits))
        across_mm = camera.left_mm + (pixels + 0.5) * camera.mm_per_pixel if camera else pixels
        items = self.items(sensor, lanes + self._line.lanes[sensor].start, stamps_ns, across_mm)
        for item, grade in zip(items, grading.grades_of(values).tolist(), strict=True):
            self.score.feed(item, None if grade == NO_GRADE else grading.rules.outlets[grade])
