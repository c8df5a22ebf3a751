"""Makes the sensors and actuators that a line file names."""

import contextlib

from sortline.calibrations.errors import InputError
from sortline.drivers.actuator import Actuator
from sortline.drivers.cups import Cups, Load, Witness
from sortline.drivers.replay import PacedSensor, TableRows
from sortline.drivers.sensor import Descriptor, Sensor
from sortline.drivers.simulator.faces import BeltOutputs, BeltSensor
from sortline.drivers.simulator.tomato import Tomatoes

from .linefile.actuators import CoilKeys, SimulatedKeys
from .linefile.line import Line
from .linefile.sensors import ReplayKeys
from .sockets import socket_path


def open_sensor(line: Line, name: str) -> Sensor:
    if line.simulated:
        return BeltSensor(socket_path(line, f"belt.sensor.{name}"))
    load = cup_load(line, name)
    return PacedSensor(lambda start_ns: cups(line, name, load, start_ns))


def cup_load(line: Line, name: str, traits: tuple[str, ...] = ()) -> Load:
    """A replay takes the true values of these traits from its table, where that has them."""
    keys = line.sensors[name]
    if not isinstance(keys, ReplayKeys):
        return Tomatoes(keys.seed, keys.bands, keys.lanes, keys.scans_per_item, keys.empty_share)
    from sortline.calibrations.tables import read_table

    table = read_table(keys.table)
    if len(table) % keys.scans_per_item:
        raise InputError(
            f"{line.path}: sensors.{name}.scans_per_item: the {len(table)} rows of {table.source} do not divide by it"
        )
    descriptor = Descriptor(
        axis=tuple(table.axis.values),
        axis_unit=table.axis.unit,
        signal=keys.signal,
        live=False,
        lanes=keys.lanes,
        scans_per_item=keys.scans_per_item,
    )
    lab_values = {}
    for trait in traits:
        with contextlib.suppress(InputError):
            lab_values[trait] = table.numbers(trait)
    return TableRows(descriptor, table.spectra, lab_values)


def cups(line: Line, name: str, load: Load, start_ns: int, witness: Witness | None = None) -> Cups:
    keys = line.sensors[name]
    items = keys.items or (len(load) if isinstance(load, TableRows) else None)
    return Cups(load, start_ns, 1e6 * line.cup_period_ms, 1e6 * keys.scan_interval_ms, items, witness)


def open_actuator(line: Line, name: str) -> Actuator:
    from sortline.drivers.timed import NoOutputs, TimedActuator  # numba, which a driver has no need of

    keys, gates = line.actuators[name], line.gates_of(name)
    if isinstance(keys, CoilKeys):
        from sortline.drivers.modbus import ModbusCoils, ModbusLink
        from sortline.drivers.threaded import ThreadedActuator

        link = ModbusLink(keys.host, keys.port, keys.device_id, keys.timeout_ms / 1e3)
        coils = [coil for outlet in gates for coil in line.coils_of(outlet)]
        return ThreadedActuator(
            TimedActuator([*gates.values()], ModbusCoils(link, coils, keys.health_coil, keys.heartbeat_coil))
        )
    outputs = (
        BeltOutputs(socket_path(line, f"belt.actuator.{name}")) if isinstance(keys, SimulatedKeys) else NoOutputs()
    )
    return TimedActuator([*gates.values()], outputs)
