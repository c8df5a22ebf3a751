"""A whole line file, and what follows from it."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Discriminator, Field, Tag

from sortline.drivers.actuator import Gate
from sortline.drivers.settings import Positive

from .actuators import AnyActuator, OutletKeys
from .console import ConsoleKeys
from .keys import Address, File, Host, Keys, Label, Name, Number
from .sensors import AnySensor, CameraKeys

MAX_OUTLETS = 64
MAX_GRADES = 250
SIMULATED_KINDS = ("simulator", "soft-plc")


class RangeKeys(Keys):
    min: Number | None = None  # included
    below: Number | None = None  # not included


Condition = Annotated[
    Annotated[RangeKeys, Tag("(range)")] | Annotated[list[str], Tag("(classes)")],
    Discriminator(
        lambda given: {dict: "(range)", RangeKeys: "(range)", list: "(classes)"}.get(type(given)),
        custom_error_type="condition",
        custom_error_message='give a range, such as { min = 7, below = 9 }, or classes, such as ["high"]',
    ),
]


class GradeKeys(Keys):
    name: Label
    outlet: Label
    when: dict[str, Condition] = Field(default_factory=dict)


Grades = Annotated[list[GradeKeys], Field(min_length=1, max_length=MAX_GRADES)]


class BeltKeys(Keys):
    speed_m_s: Annotated[float, Field(ge=0.001, le=100)]
    cup_pitch_mm: Annotated[float, Field(ge=0.01, le=10_000)] | None = None
    tracking: Literal["time", "encoder", "cup", "camera"] = "time"
    mm_per_count: Annotated[float, Field(ge=0.001, le=100)] | None = None  # of the PLC's encoder


class TrueOutletKeys(Keys):
    distance_mm: Positive | None = None
    lead_ms: float | None = None
    first_mm: float | None = None
    pitch_mm: Positive | None = None


class SimulationKeys(Keys):
    """How the simulated plant really behaves. The line's own processes never read it."""

    speeds: Annotated[list[tuple[Annotated[float, Field(ge=0, le=3600)], float]], Field(min_length=2)] | None = None
    first_count: int = 0
    outlets: dict[str, TrueOutletKeys] = Field(default_factory=dict)


class NetworkKeys(Keys):
    run_dir: File | None = None
    publish: Annotated[str, Field(pattern=r"^(tcp|ipc)://")] | None = None
    host: Host | None = None  # the sink's address, and by default each other process's
    console_host: Host | None = None
    port: Annotated[Address, Field(ge=1, le=65000)] = 5570  # the first
    keys: File | None = None
    metrics_host: str = "127.0.0.1"
    metrics_port: Annotated[Address, Field(le=65000)] = 9470  # the first; 0 lets the system choose each


class Line(Keys):
    name: Name
    calibrations: list[File] = Field(default_factory=list)
    default_outlet: Label
    unactuated_outlet: Label
    sample_outlet: Label | None = None  # where items for the lab go
    allow_unfit: bool = False
    state_dir: File | None = None
    health_ms: Annotated[Positive, Field(ge=100, le=10_000)] = 250
    belt: BeltKeys
    sensors: Annotated[dict[Name, AnySensor], Field(min_length=1, max_length=64)]
    grades: Grades
    outlets: Annotated[dict[Label, OutletKeys], Field(min_length=1, max_length=MAX_OUTLETS)]
    actuators: Annotated[dict[Name, AnyActuator], Field(min_length=1, max_length=16)]
    network: NetworkKeys = NetworkKeys()
    console: ConsoleKeys = ConsoleKeys()
    simulation: SimulationKeys = SimulationKeys()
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
        return any(actuator.kind in SIMULATED_KINDS for actuator in self.actuators.values())

    @property
    def speed_mm_s(self) -> float:
        return 1000 * self.belt.speed_m_s

    @property
    def cup_period_ms(self) -> float:
        return (self.belt.cup_pitch_mm or 0) / self.belt.speed_m_s

    @property
    def mm_per_count(self) -> float:
        """Of the PLC's counter."""
        return (self.belt.cup_pitch_mm if self.belt.tracking == "cup" else self.belt.mm_per_count) or 0

    @property
    def cameras(self) -> dict[str, CameraKeys]:
        return {name: sensor.camera for name, sensor in self.sensors.items() if sensor.camera}

    def host_of(self, process: str) -> str | None:
        """The address of "sink", "console", "driver.NAME" or "worker.NAME". None for a line that is on no network."""
        role, _, name = process.partition(".")
        own = self.network.console_host if role == "console" else None
        if sensor := self.sensors.get(name):
            own = (sensor.worker_host if role == "worker" else None) or sensor.driver_host
        return own or self.network.host

    def is_far(self, sensor: str) -> bool:
        """Whether its scans are stamped on another host's clock than the sink's."""
        return self.sensors[sensor].driver_host not in (None, self.network.host)

    def output_count(self, outlet: str) -> int:
        nozzles = self.outlets[outlet].nozzles
        return nozzles.count if nozzles else self.lane_count

    def calibrations_of(self, sensor: str) -> list[Path]:
        return self.sensors[sensor].calibrations or self.calibrations

    def gates_of(self, actuator: str) -> dict[str, Gate]:
        """The actuator's outlets. Its outputs are numbered through them in order."""
        gates, first = {}, 0
        for name, outlet in self.outlets.items():
            if outlet.actuator in (actuator, None):
                gates[name] = Gate(
                    range(first, first := first + self.output_count(name)), outlet.lead_ms, not outlet.nozzles
                )
        return gates

    def coils_of(self, outlet: str) -> list[int]:
        coils = self.outlets[outlet].coils
        return list(range(coils, coils + self.output_count(outlet))) if isinstance(coils, int) else coils or []

    def time_to_decide_ms(self, sensor: str, outlet: str, speed_m_s: float | None = None) -> float:
        """From an item's last scan until its pulse must start. Under a camera, that of the longest item."""
        seen_by, gate = self.sensors[sensor], self.outlets[outlet]
        clear_mm = gate.distance_mm - seen_by.offset_mm - (seen_by.camera.longest_mm if seen_by.camera else 0)
        clear_mm -= (self.mm_per_count if self.belt.tracking == "cup" else gate.dwell_ms * self.belt.speed_m_s) / 2
        scanning_ms = (seen_by.scans_per_item - 1) * seen_by.scan_interval_ms / 2
        return clear_mm / (speed_m_s or self.belt.speed_m_s) - scanning_ms - gate.lead_ms
