from collections.abc import Callable

from sortline.drivers.actuator import Actuator
from sortline.drivers.modbus import ModbusCoils, ModbusLink
from sortline.drivers.plc import PlcActuator, Registers
from sortline.drivers.simulator.faces import BeltOutputs
from sortline.drivers.threaded import ThreadedActuator
from sortline.drivers.timed import NoOutputs, TimedActuator

from ..linefile.actuators import ActuatorPluginKeys, CoilKeys, ModbusKeys, SimulatedKeys
from ..linefile.line import Line
from ..sockets import socket_path
from ..stages.health import silence_ns
from . import plugin

OnReading = Callable[[int, float], None]


def open_actuator(line: Line, name: str, on_reading: OnReading) -> Actuator:
    """Whatever may block gets a thread of its own."""
    keys, gates = line.actuators[name], [*line.gates_of(name).values()]
    if isinstance(keys, ActuatorPluginKeys):
        return ThreadedActuator(plugin(line, "actuators", name, keys.plugin)(keys.options, gates))
    if isinstance(keys, ModbusKeys):
        link = ModbusLink(keys.host, keys.port, keys.device_id, keys.timeout_ms / 1e3)
        if isinstance(keys, CoilKeys):
            coils = [coil for outlet in line.gates_of(name) for coil in line.coils_of(outlet)]
            return ThreadedActuator(
                TimedActuator(gates, ModbusCoils(link, coils, keys.health_coil, keys.heartbeat_coil))
            )
        return ThreadedActuator(plc_actuator(line, name, link, on_reading))
    if isinstance(keys, SimulatedKeys):
        return TimedActuator(gates, BeltOutputs(socket_path(line, f"belt.actuator.{name}")))
    return TimedActuator(gates, NoOutputs())


def plc_actuator(
    line: Line, name: str, link: Registers, on_reading: OnReading, *clock_ns: Callable[[], int]
) -> PlcActuator:
    gates, timeout_ms = [*line.gates_of(name).values()], silence_ns(line.health_ms) // 10**6
    return PlcActuator(link, gates, line.mm_per_count, line.belt.tracking == "cup", timeout_ms, on_reading, *clock_ns)
