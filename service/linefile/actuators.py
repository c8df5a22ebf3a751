"""The `[actuators.NAME]` and `[outlets.NAME]` tables."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from sortline.drivers.settings import Positive

from .keys import Address, Host, HostName, Keys, Name


class NozzleKeys(Keys):
    count: Annotated[int, Field(ge=1, le=1024)]
    first_mm: float  # across the belt, of the first nozzle's centre
    pitch_mm: float  # negative if they are numbered against the camera's pixels
    max_open: Annotated[int, Field(ge=1)] | None = None
    max_duty: Annotated[float, Field(gt=0, le=1)] = 1  # of any second's length of belt

    @model_validator(mode="after")
    def _apart(self) -> Self:
        if abs(self.pitch_mm) < 0.01:
            raise ValueError("pitch_mm is the distance from one nozzle to the next, and cannot be 0")
        return self


class OutletKeys(Keys):
    distance_mm: Positive
    lead_ms: Annotated[float, Field(ge=0, le=6000)] = 0
    dwell_ms: Annotated[float, Field(gt=0, le=10_000)]
    actuator: Name | None = None  # needed where there are several
    coils: Address | list[Address] | None = None  # one for each lane or nozzle, or the first of a run
    nozzles: NozzleKeys | None = None


class DryRunKeys(Keys):
    kind: Literal["none"]


class ModuleKeys(Keys):
    """An output module. What it promises is set on the device, and only declared here."""

    pulse_timer_ms: Positive | None = None
    watchdog_ms: Annotated[float, Field(ge=50, le=10_000)] | None = None

    @model_validator(mode="after")
    def _fails_safe(self) -> Self:
        if not (self.pulse_timer_ms or self.watchdog_ms):
            raise ValueError(
                "a coil latches, so a crash could leave a gate open. Set a pulse timer or a watchdog on the device, "
                "and declare it here as pulse_timer_ms or watchdog_ms"
            )
        return self


class SimulatedKeys(ModuleKeys):
    kind: Literal["simulator"]
    watchdog_ms: Annotated[float, Field(ge=50, le=10_000)] | None = 200


class ModbusKeys(Keys):
    host: HostName
    port: Address = 502
    device_id: Annotated[int, Field(ge=0, le=255)] = 1
    timeout_ms: Annotated[float, Field(ge=1, le=1000)] = 100


class CoilKeys(ModuleKeys, ModbusKeys):
    kind: Literal["modbus"]
    health_coil: Address
    heartbeat_coil: Address


class PlcKeys(ModbusKeys):
    kind: Literal["plc"]


class SoftPlcKeys(ModbusKeys):
    kind: Literal["soft-plc"]
    host: Host = "127.0.0.1"
    port: Annotated[Address, Field(ge=1)] = 5020


class ActuatorPluginKeys(Keys):
    kind: Literal["plugin"]
    plugin: str
    options: dict[str, Any] = Field(default_factory=dict)


AnyActuator = Annotated[
    DryRunKeys | SimulatedKeys | CoilKeys | PlcKeys | SoftPlcKeys | ActuatorPluginKeys, Field(discriminator="kind")
]
