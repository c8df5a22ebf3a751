"""Checks a line file together with the files that it names, as its processes would at their start."""

from pathlib import Path

from sortline.calibrations.errors import InputError

from .devices import cup_load
from .linefile.actuators import ModuleKeys
from .linefile.line import Line
from .linefile.reading import read_line
from .sockets import frames_endpoint
from .stages.grading import Grading


def check_line(path: Path) -> tuple[Line, list[str]]:
    """The line, and a few lines of text about it."""
    line, notes = read_line(path), []
    for name, lanes in line.lanes.items():
        frames_endpoint(line, name)
        grading, descriptor = Grading(line, name), cup_load(line, name).descriptor(0)
        try:
            grading.predictors(descriptor)
        except InputError as error:
            raise InputError(f"{line.path}: sensors.{name}: {error}") from None
        notes.append(f"sensor {name}: lanes {lanes[0]} to {lanes[-1]}, giving {', '.join(grading.legend['traits'])}")
    for name, outlet in line.outlets.items():
        time_ms = min(line.time_to_decide_ms(sensor, name) for sensor in line.sensors)
        notes.append(f"outlet {name}: {outlet.distance_mm:g} mm along, {time_ms:.0f} ms to decide")
    for name, actuator in line.actuators.items():
        if isinstance(actuator, ModuleKeys):
            held_ms = min(time_ms for time_ms in (actuator.pulse_timer_ms, actuator.watchdog_ms) if time_ms)
            notes.append(f"actuator {name}: if the sink dies, a gate stays open for up to {held_ms:g} ms")
    return line, notes
