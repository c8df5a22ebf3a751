"""What can be wrong between the tables of a line file: names, wiring and timing."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from math import ceil

from .actuators import CoilKeys, DryRunKeys, ModuleKeys
from .line import SIMULATED_KINDS, Line
from .network import network_problems
from .sensors import GigeKeys, OceanKeys, SimulatorKeys

DECISION_BUDGET_MS = 10  # from an item's last scan to the sink's decision, on a busy host
PLC_BUDGET_MS = 30  # more, to read the count after the scan and to hand the item over
LEAST_PULSE_COUNTS = 4
MAX_LANES = 1024
MAX_OBJECT_LINES = 4096


def layout_problems(line: Line) -> Iterator[str]:
    if problems := list(_names(line)):
        yield from problems
        return
    if problems := [*_tracking(line), *_nozzles(line), *_simulation(line)]:
        yield from problems
        return
    yield from timing_problems(line)
    yield from _wiring(line)
    yield from network_problems(line)


def decision_budget_ms(line: Line) -> float:
    return DECISION_BUDGET_MS + PLC_BUDGET_MS * (line.belt.tracking in ("encoder", "cup"))


def _names(line: Line) -> Iterator[str]:
    if line.unactuated_outlet in line.outlets:
        yield f"outlets.{line.unactuated_outlet}: the unactuated outlet has no gate. Remove this table"
    uses = {"default_outlet": line.default_outlet, "sample_outlet": line.sample_outlet or line.default_outlet} | {
        f"grades[{at}].outlet": grade.outlet for at, grade in enumerate(line.grades, 1)
    }
    for place, outlet in uses.items():
        if outlet not in line.outlet_names:
            yield f"{place}: there is no outlet {outlet!r}. The outlets are {', '.join(line.outlet_names)}"
    for name, keys in line.outlets.items():
        if keys.actuator not in line.actuators and (keys.actuator or len(line.actuators) > 1):
            yield f"outlets.{name}.actuator: name one of {', '.join(line.actuators)}"
    for name, actuator in line.actuators.items():
        if not line.gates_of(name):
            yield f"actuators.{name}: no outlet uses it"
        if line.simulated and actuator.kind not in SIMULATED_KINDS:
            yield f"actuators.{name}: a line's actuators are all simulated, or none is"
    for name in line.sensors:
        if not line.calibrations_of(name) and any(grade.when for grade in line.grades):
            yield f"sensors.{name}: it has no calibration. List the files as calibrations = [...] at the top"
    instruments = Counter(
        (keys.serial, keys.address, keys.port) if isinstance(keys, OceanKeys) else (None, keys.address, 0)
        for keys in line.sensors.values()
        if isinstance(keys, OceanKeys | GigeKeys)
    )
    for (serial, address, _), count in instruments.items():
        if count > 1:
            yield f"sensors: {count} of them are the instrument {serial or address or 'on USB'}. Give each its own"
    if line.lane_count > MAX_LANES:
        yield f"sensors: {line.lane_count} lanes are over the limit of {MAX_LANES}"


def timing_problems(line: Line) -> Iterator[str]:
    period_ms = line.cup_period_ms
    for name, sensor in line.sensors.items():
        if not sensor.camera and (sensor.scans_per_item - 1) * sensor.scan_interval_ms >= period_ms:
            yield f"sensors.{name}: its scans of one item outlast the {period_ms:g} ms between cups. Take fewer"
        if isinstance(sensor, SimulatorKeys) and sensor.lanes * sensor.scans_per_item * sensor.bands > 1 << 21:
            yield f"sensors.{name}: lanes x scans_per_item x bands is over the limit of {1 << 21:,}"
        if isinstance(sensor, GigeKeys) and (sensor.exposure_ms or 0) * line.belt.speed_m_s > sensor.camera.mm_per_line:
            yield f"sensors.{name}.exposure_ms: longer than a line lasts at {line.belt.speed_m_s:g} m/s. Shorten it"
        for outlet, keys in line.outlets.items():
            if (short_ms := decision_budget_ms(line) - line.time_to_decide_ms(name, outlet)) > 0:
                yield (
                    f"outlets.{outlet}: too near sensor {name} to reach in time at {line.belt.speed_m_s:g} m/s. "
                    f"Move it to {ceil(keys.distance_mm + short_ms * line.belt.speed_m_s)} mm, or slow the belt"
                )
    for name, actuator in line.actuators.items():
        for outlet in line.gates_of(name):
            dwell_ms = line.outlets[outlet].dwell_ms
            if not line.cameras and dwell_ms > period_ms and not isinstance(actuator, DryRunKeys):
                yield f"outlets.{outlet}.dwell_ms: over the {period_ms:g} ms between cups, so it could hit a neighbour"
            pulse_ms = (
                dwell_ms + max((camera.longest_mm for camera in line.cameras.values()), default=0) / line.belt.speed_m_s
            )
            if isinstance(actuator, ModuleKeys) and (actuator.pulse_timer_ms or pulse_ms) < pulse_ms:
                yield f"actuators.{name}.pulse_timer_ms: it would cut short {outlet}'s pulses of {pulse_ms:.0f} ms"


def _tracking(line: Line) -> Iterator[str]:
    belt, tracking = line.belt, line.belt.tracking
    plcs = [name for name, actuator in line.actuators.items() if actuator.kind in ("plc", "soft-plc")]
    if not line.cameras and not belt.cup_pitch_mm:
        yield "belt: the key cup_pitch_mm is missing. Without cups, give the least distance between two items"
    if (tracking == "encoder") != bool(belt.mm_per_count):
        yield 'belt: mm_per_count and tracking = "encoder" go together'
    if len(plcs) != (tracking in ("encoder", "cup")):
        yield 'belt.tracking: "encoder" and "cup" need exactly one actuator of kind "plc", which needs one of them'
    if tracking == "camera" and (len(line.sensors), len(line.cameras)) != (1, 1):
        yield 'belt.tracking: "camera" needs one sensor, which is a camera'
    for name, sensor in line.sensors.items():
        if tracking != "time" and isinstance(sensor, GigeKeys) and not sensor.encoder_trigger:
            yield f"sensors.{name}: on a belt that changes speed, the camera needs an encoder_trigger"
    for name, actuator in line.actuators.items():
        if tracking != "time" and isinstance(actuator, ModuleKeys) and actuator.pulse_timer_ms:
            yield f"actuators.{name}.pulse_timer_ms: it would cut pulses short on a slow belt. Use a watchdog, or a PLC"
    for name, outlet in line.outlets.items() if belt.mm_per_count else ():
        dwell_mm, longest_mm = outlet.dwell_ms * belt.speed_m_s, sum(each.longest_mm for each in line.cameras.values())
        if dwell_mm < LEAST_PULSE_COUNTS * line.mm_per_count or dwell_mm + longest_mm > 65_535 * line.mm_per_count:
            yield (
                f"belt.mm_per_count: outlet {name}'s pulse is {dwell_mm / line.mm_per_count:.3g} counts long, and "
                f"must be {LEAST_PULSE_COUNTS} to 65,535. Change the encoder's scale, or dwell_ms"
            )
    if tracking == "cup":
        if line.cameras or len(line.actuators) > 1:
            yield 'belt.tracking: "cup" is for point sensors, with every outlet on the PLC'
        for name, outlet in line.outlets.items() if belt.cup_pitch_mm else ():
            cups = [(outlet.distance_mm - sensor.offset_mm) / line.mm_per_count for sensor in line.sensors.values()]
            if any(abs(count - round(count)) > 0.2 for count in cups) or outlet.lead_ms > 0.25 * line.cup_period_ms:
                yield f"outlets.{name}: by cup, it must be whole cups from each sensor, with a lead under a quarter cup"


def _nozzles(line: Line) -> Iterator[str]:
    if 0 < len(line.cameras) < len(line.sensors):
        yield "sensors: a line has cameras or point sensors, not both"
    for name, camera in line.cameras.items():
        if camera.longest_mm / camera.mm_per_line > MAX_OBJECT_LINES:
            yield f"sensors.{name}.camera.longest_mm: over the limit of {MAX_OBJECT_LINES} lines"
    for name, outlet in line.outlets.items():
        if bool(outlet.nozzles) != bool(line.cameras):
            yield f"outlets.{name}: a camera's outlet needs nozzles, and only a camera's has them"
        elif outlet.nozzles and name != line.default_outlet:
            yield f"outlets.{name}: nozzles also blow out neighbours, so only the default outlet may have them"


def _simulation(line: Line) -> Iterator[str]:
    for name, sensor in line.sensors.items():
        if line.simulated and sensor.kind not in ("simulator", "seed-simulator", "replay"):
            yield f'sensors.{name}: no simulated belt carries its items. For a dry run, use an actuator of kind "none"'
    for name in line.simulation.outlets.keys() - line.outlets.keys():
        yield f"simulation.outlets.{name}: there is no such outlet"
    if speeds := line.simulation.speeds:
        steps = [(later - earlier, first + second) for (earlier, first), (later, second) in pairwise(speeds)]
        if speeds[0][0] or min(steps)[0] < 0.001 or sum(time * speed for time, speed in steps) <= 0:
            yield "simulation.speeds: the times must rise from 0, and the belt must end further on than it began"


def _wiring(line: Line) -> Iterator[str]:
    uses: Counter[tuple[str, int, int, int]] = Counter()
    for name, actuator in line.actuators.items():
        if isinstance(actuator, CoilKeys):
            coils = [actuator.health_coil, actuator.heartbeat_coil]
            for outlet in line.gates_of(name):
                coils += (own := line.coils_of(outlet))
                if len(own) != (count := line.output_count(outlet)) or own[-1] > 65535:
                    yield f"outlets.{outlet}.coils: give the first of {count} coils, or list them all"
            uses.update((actuator.host, actuator.port, actuator.device_id, coil) for coil in coils)
    for (host, _, _, coil), count in uses.items():
        if count > 1:
            yield f"coil {coil} of {host} is used {count} times. Give each gate, the health and the heartbeat their own"
