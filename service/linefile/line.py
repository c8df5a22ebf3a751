"""A whole line file, and what follows from it."""

from functools import cached_property
from pathlib import Path
from typing import Annotated

from pydantic import Field

from sortline.drivers.actuator import Gate

from .actuators import AnyActuator, OutletKeys, SimulatedKeys
from .keys import Address, File, Keys, Label, Name, Positive
from .sensors import AnySensor

MAX_OUTLETS = 64
MAX_GRADES = 250


class RangeKeys(Keys):
    min: float | None = None  # included
    below: float | None = None  # not included


class GradeKeys(Keys):
    name: Label
    outlet: Label
    when: dict[str, RangeKeys | list[str]] = Field(default_factory=dict)  # a range of a quantity, or some classes


class BeltKeys(Keys):
    speed_m_s: Annotated[float, Field(ge=0.001, le=100)]
    cup_pitch_mm: Annotated[float, Field(ge=0.01, le=10_000)]


class NetworkKeys(Keys):
    run_dir: File | None = None
    publish: Annotated[str, Field(pattern=r"^(tcp|ipc)://")] | None = None
    metrics_host: str = "127.0.0.1"
    metrics_port: Annotated[Address, Field(le=65000)] = 9470  # the first; 0 lets the system choose each


class Line(Keys):
    name: Name
    calibrations: list[File] = Field(default_factory=list)
    default_outlet: Label
    unactuated_outlet: Label
    health_ms: Annotated[Positive, Field(ge=100, le=10_000)] = 250
    belt: BeltKeys
    sensors: Annotated[dict[Name, AnySensor], Field(min_length=1, max_length=64)]
    grades: Annotated[list[GradeKeys], Field(min_length=1, max_length=MAX_GRADES)]
    outlets: Annotated[dict[Label, OutletKeys], Field(min_length=1, max_length=MAX_OUTLETS)]
    actuators: Annotated[dict[Name, AnyActuator], Field(min_length=1, max_length=16)]
    network: NetworkKeys = NetworkKeys()
    path: Path  # of the file itself; not a key

    @cached_property
    def outlet_names(self) -> list[str]:
        """Messages number the outlets in this order."""
        return [self.unactuated_outlet, *self.outlets]

    @cached_property
    def lanes(self) -> dict[str, range]:
        """Each sensor's lanes. They are numbered from 1, through the sensors in the file's order."""
        lanes, first = {}, 1
        for name, sensor in self.sensors.items():
            lanes[name] = range(first, first := first + sensor.lanes)
        return lanes

    @property
    def lane_count(self) -> int:
        return sum(sensor.lanes for sensor in self.sensors.values())

    @property
    def simulated(self) -> bool:
        """Whether a simulated belt stands in for the plant."""
        return any(isinstance(actuator, SimulatedKeys) for actuator in self.actuators.values())

    @property
    def speed_mm_s(self) -> float:
        return 1000 * self.belt.speed_m_s

    @property
    def cup_period_ms(self) -> float:
        return self.belt.cup_pitch_mm / self.belt.speed_m_s

    def calibrations_of(self, sensor: str) -> list[Path]:
        return self.sensors[sensor].calibrations or self.calibrations

    def gates_of(self, actuator: str) -> dict[str, Gate]:
        """The actuator's outlets. Its outputs are numbered through them in order."""
        gates, first = {}, 0
        for name, outlet in self.outlets.items():
            if outlet.actuator in (actuator, None):
                gates[name] = Gate(range(first, first := first + self.lane_count), outlet.lead_ms, outlet.dwell_ms)
        return gates

    def coils_of(self, outlet: str) -> list[int]:
        coils = self.outlets[outlet].coils
        return list(range(coils, coils + self.lane_count)) if isinstance(coils, int) else coils or []

    def time_to_decide_ms(self, sensor: str, outlet: str) -> float:
        """From an item's last scan until its pulse must start."""
        seen_by, gate = self.sensors[sensor], self.outlets[outlet]
        travel_ms = (gate.distance_mm - seen_by.offset_mm) / self.belt.speed_m_s
        return (
            travel_ms - (seen_by.scans_per_item - 1) * seen_by.scan_interval_ms / 2 - gate.lead_ms - gate.dwell_ms / 2
        )
