import contextlib
from collections.abc import Callable
from typing import NamedTuple

from sortline.calibrations.errors import InputError
from sortline.drivers.cups import Cups, Load, Timetable, Witness, steady
from sortline.drivers.envi import open_cube
from sortline.drivers.gige import GigeCamera
from sortline.drivers.ocean import OceanSpectrometer
from sortline.drivers.references import Referenced
from sortline.drivers.replay import CubeLines, Feed, PacedSensor, TableRows
from sortline.drivers.sensor import Descriptor, Sensor
from sortline.drivers.simulator.faces import BeltSensor
from sortline.drivers.simulator.tomato import Tomatoes

from ..folders import state_dir
from ..linefile.line import Line
from ..linefile.sensors import (
    CubeKeys,
    GigeKeys,
    LiveKeys,
    OceanKeys,
    RecordingKeys,
    ReplayKeys,
    SeedSimulatorKeys,
    SensorPluginKeys,
    SimulatorKeys,
)
from ..recording import Playback, first_descriptor
from ..sockets import socket_path
from . import plugin


class Cargo(NamedTuple):
    """What a simulated belt can carry past a sensor."""

    descriptor: Callable[[int], Descriptor]  # at a moment
    traits: tuple[str, ...]  # whose true values a witness is told
    step_mm: float  # from one cup, or one camera line, to the next
    feed: Callable[[Timetable, Witness | None], Feed]


def open_sensor(line: Line, name: str) -> Sensor:
    keys = line.sensors[name]
    if line.simulated:
        return BeltSensor(socket_path(line, f"belt.sensor.{name}"))
    if isinstance(keys, LiveKeys):
        return Referenced(_instrument(line, name), keys.references, state_dir(line) / f"{name}.references")
    if isinstance(keys, RecordingKeys):
        return PacedSensor(lambda start_ns: Playback(keys.recording, start_ns))
    if isinstance(keys, CubeKeys):
        cube, period_ns = open_cube(keys.cube, keys.dark, keys.white), 1e9 * keys.camera.mm_per_line / line.speed_mm_s
        return PacedSensor(lambda start_ns: CubeLines(cube, start_ns, period_ns, keys.lines or cube.line_count))
    cargo = cargo_of(line, name)
    return PacedSensor(lambda start_ns: cargo.feed(steady(start_ns, 1e9 * cargo.step_mm / line.speed_mm_s), None))


def descriptor_of(line: Line, name: str) -> Descriptor | None:
    """None for an instrument, which describes itself once it is connected."""
    match keys := line.sensors[name]:
        case CubeKeys():
            return open_cube(keys.cube, keys.dark, keys.white).descriptor
        case RecordingKeys():
            return first_descriptor(keys.recording)
        case SimulatorKeys() | SeedSimulatorKeys() | ReplayKeys():
            return cargo_of(line, name).descriptor(0)
    return None


def cargo_of(line: Line, name: str, traits: tuple[str, ...] = ()) -> Cargo:
    """A replay takes the true values of these traits from its table, where that has them."""
    load: Load
    match keys := line.sensors[name]:
        case SeedSimulatorKeys():
            from sortline.drivers.simulator.seeds import TRAITS, SeedBelt, SeedCamera  # numba

            camera = SeedCamera(keys.pixels, keys.bands)
            camera.warm_up()
            beyond_mm = max(outlet.distance_mm for outlet in line.outlets.values()) - keys.offset_mm
            run_on_lines = int(1.5 * beyond_mm / keys.camera.mm_per_line) * (line.belt.tracking == "camera")
            return Cargo(
                lambda now_ns: camera.descriptor,
                TRAITS,
                keys.camera.mm_per_line,
                lambda timetable, witness: SeedBelt(
                    camera, keys.seed, keys.coverage, timetable, keys.items, witness, run_on_lines
                ),
            )
        case SimulatorKeys():
            load, items = Tomatoes(keys.seed, keys.bands, keys.lanes, keys.scans_per_item, keys.empty_share), keys.items
        case ReplayKeys():
            load = _table_rows(line, name, keys, traits)
            items = keys.items or len(load)
        case _:
            raise InputError(f"{line.path}: sensors.{name}: another program is its driver. Start that instead")
    return Cargo(
        load.descriptor,
        load.traits,
        line.belt.cup_pitch_mm or 0,
        lambda timetable, witness: Cups(load, timetable, 1e6 * keys.scan_interval_ms, items, witness),
    )


def _instrument(line: Line, name: str) -> Sensor:
    match keys := line.sensors[name]:
        case GigeKeys():
            return GigeCamera(keys)
        case OceanKeys():
            return OceanSpectrometer(keys)
    assert isinstance(keys, SensorPluginKeys)
    sensor: Sensor = plugin(line, "sensors", name, keys.plugin)(keys.options)
    return sensor


def _table_rows(line: Line, name: str, keys: ReplayKeys, traits: tuple[str, ...]) -> TableRows:
    from sortline.calibrations.tables import read_table  # pandas

    table = read_table(keys.table)
    if len(table) % keys.scans_per_item:
        raise InputError(
            f"{line.path}: sensors.{name}.scans_per_item: {table.source}'s {len(table)} rows do not divide by it"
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
