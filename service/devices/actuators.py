from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from sortline.drivers.actuator import Actuator, Gate, NoOutputs, Outputs
from sortline.drivers.plc import PlcActuator, Registers
from sortline.drivers.simulator.faces import BeltOutputs
from sortline.drivers.threaded import ThreadedActuator

from ..linefile.actuators import ActuatorPluginKeys, CoilKeys, ModbusKeys, PlcKeys, SimulatedKeys, SoftPlcKeys
from ..linefile.line import Line
from ..sockets import socket_path
from ..stages.health import silence_ns
from . import plugin

if TYPE_CHECKING:
    from sortline.drivers.modbus import ModbusLink

OnReading = Callable[[int, float, int], None]
EARLY_NS = 400_000  # covers a sleep's overshoot, or a block of grades that came first
THREAD_EARLY_NS = 700_000  # also covers the wait for the interpreter


def open_actuator(line: Line, name: str, on_reading: OnReading, gates: Sequence[Gate] = ()) -> Actuator:
    """Whatever may block gets a thread of its own. `gates` replace the line file's."""
    from sortline.drivers.timed import TimedActuator  # numba, which switching off does without

    keys, gates = line.actuators[name], gates or [*line.gates_of(name).values()]
    if isinstance(keys, ActuatorPluginKeys):
        return ThreadedActuator(plugin(line, "actuators", name, keys.plugin)(keys.options, gates))
    if isinstance(keys, PlcKeys | SoftPlcKeys):
        return ThreadedActuator(plc_actuator(line, name, modbus_link(keys), on_reading, gates=gates))
    if isinstance(keys, CoilKeys):
        return ThreadedActuator(TimedActuator(gates, outputs_of(line, name), early_ns=THREAD_EARLY_NS))
    return TimedActuator(gates, outputs_of(line, name), early_ns=EARLY_NS)


def outputs_of(line: Line, name: str) -> Outputs:
    keys = line.actuators[name]
    if isinstance(keys, CoilKeys):
        from sortline.drivers.modbus import ModbusCoils

        coils = [coil for outlet in line.gates_of(name) for coil in line.coils_of(outlet)]
        return ModbusCoils(modbus_link(keys), coils, keys.health_coil, keys.heartbeat_coil)
    return BeltOutputs(socket_path(line, f"belt.actuator.{name}")) if isinstance(keys, SimulatedKeys) else NoOutputs()


def modbus_link(keys: ModbusKeys) -> "ModbusLink":
    from sortline.drivers.modbus import ModbusLink  # pymodbus is slow to import

    return ModbusLink(keys.host, keys.port, keys.device_id, keys.timeout_ms / 1e3)


def plc_actuator(
    line: Line,
    name: str,
    link: Registers,
    on_reading: OnReading,
    *clock_ns: Callable[[], int],
    gates: Sequence[Gate] = (),
) -> PlcActuator:
    gates, timeout_ms = gates or [*line.gates_of(name).values()], silence_ns(line.health_ms) // 10**6
    return PlcActuator(link, gates, line.mm_per_count, line.belt.tracking == "cup", timeout_ms, on_reading, *clock_ns)
