"""What can be wrong between the tables of a line file: names, wiring and timing."""

import re
from collections import Counter
from collections.abc import Iterator
from math import ceil

from .actuators import CoilKeys, DryRunKeys, ModuleKeys
from .line import Line
from .sensors import SimulatorKeys

DECISION_BUDGET_MS = 10  # from an item's last scan to the sink's decision, on a busy host
MAX_LANES = 1024


def layout_problems(line: Line) -> Iterator[str]:
    if problems := list(_names(line)):
        yield from problems
        return
    yield from _timing(line)
    yield from _wiring(line)
    publish = line.network.publish or "ipc://"
    if not re.fullmatch(r"ipc://.*|tcp://127(\.\d+){3}:\d+", publish):
        yield f"network.publish: {publish} is not encrypted, so it must be ipc:// or tcp://127.0.0.1:PORT"


def _names(line: Line) -> Iterator[str]:
    if line.unactuated_outlet in line.outlets:
        yield f"outlets.{line.unactuated_outlet}: the unactuated outlet has no gate. Remove this table"
    uses = {"default_outlet": line.default_outlet} | {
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
        if line.simulated and actuator.kind != "simulator":
            yield f"actuators.{name}: a line's actuators are all simulated, or none is"
    for name in line.sensors:
        if not line.calibrations_of(name):
            yield f"sensors.{name}: it has no calibration. List the files as calibrations = [...] at the top"
    if line.lane_count > MAX_LANES:
        yield f"sensors: {line.lane_count} lanes are over the limit of {MAX_LANES}"


def _timing(line: Line) -> Iterator[str]:
    period_ms = line.cup_period_ms
    for name, sensor in line.sensors.items():
        if (sensor.scans_per_item - 1) * sensor.scan_interval_ms >= period_ms:
            yield f"sensors.{name}: its scans of one item outlast the {period_ms:g} ms between cups. Take fewer"
        if isinstance(sensor, SimulatorKeys) and sensor.lanes * sensor.scans_per_item * sensor.bands > 1 << 21:
            yield f"sensors.{name}: lanes x scans_per_item x bands is over the limit of {1 << 21:,}"
        for outlet, keys in line.outlets.items():
            if (short_ms := DECISION_BUDGET_MS - line.time_to_decide_ms(name, outlet)) > 0:
                yield (
                    f"outlets.{outlet}: too near sensor {name} to reach in time at {line.belt.speed_m_s:g} m/s. "
                    f"Move it to {ceil(keys.distance_mm + short_ms * line.belt.speed_m_s)} mm, or slow the belt"
                )
    for name, actuator in line.actuators.items():
        for outlet, gate in line.gates_of(name).items():
            if gate.dwell_ms > period_ms and not isinstance(actuator, DryRunKeys):
                yield f"outlets.{outlet}.dwell_ms: over the {period_ms:g} ms between cups, so it could hit a neighbour"
            if isinstance(actuator, ModuleKeys) and (actuator.pulse_timer_ms or gate.dwell_ms) < gate.dwell_ms:
                yield f"actuators.{name}.pulse_timer_ms: it would cut short the dwell of outlet {outlet}"


def _wiring(line: Line) -> Iterator[str]:
    uses: Counter[tuple[str, int, int, int]] = Counter()
    for name, actuator in line.actuators.items():
        if isinstance(actuator, CoilKeys):
            coils = [actuator.health_coil, actuator.heartbeat_coil]
            for outlet in line.gates_of(name):
                coils += (own := line.coils_of(outlet))
                if len(own) != line.lane_count or own[-1] > 65535:
                    yield f"outlets.{outlet}.coils: give the first of {line.lane_count} coils, or list them all"
            uses.update((actuator.host, actuator.port, actuator.device_id, coil) for coil in coils)
    for (host, _, _, coil), count in uses.items():
        if count > 1:
            yield f"coil {coil} of {host} is used {count} times. Give each gate, the health and the heartbeat their own"
