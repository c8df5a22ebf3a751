"""The `[actuators.NAME]` and `[outlets.NAME]` tables."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from .keys import Address, Keys, Name, Positive


class OutletKeys(Keys):
    distance_mm: Positive
    lead_ms: Annotated[float, Field(ge=0, le=10_000)] = 0
    dwell_ms: Annotated[float, Field(gt=0, le=10_000)]
    actuator: Name | None = None  # needed where there are several
    coils: Address | list[Address] | None = None  # one for each lane, or the first of a run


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
    host: str
    port: Address = 502
    device_id: Annotated[int, Field(ge=0, le=255)] = 1
    timeout_ms: Annotated[float, Field(ge=1, le=1000)] = 100


class CoilKeys(ModuleKeys, ModbusKeys):
    kind: Literal["modbus"]
    health_coil: Address
    heartbeat_coil: Address


AnyActuator = Annotated[DryRunKeys | SimulatedKeys | CoilKeys, Field(discriminator="kind")]
