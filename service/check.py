"""Checks a line file together with the files that it names, as its processes would at their start."""

import math
from pathlib import Path

from sortline.calibrations.errors import InputError
from sortline.drivers.sensor import Descriptor

from .devices import plugin
from .devices.samples import learn_camera
from .devices.sensors import descriptor_of
from .folders import is_installed, trial_state_dir
from .linefile.actuators import ActuatorPluginKeys, CoilKeys, ModuleKeys
from .linefile.line import Line
from .linefile.reading import read_line
from .linefile.sensors import SensorPluginKeys
from .programs import FILE, Programs
from .sockets import frames_endpoint, publish_endpoint
from .stages.grading import Grading


def check_line(path: Path) -> tuple[Line, list[str]]:
    """The line, and a few lines of text about it."""
    line, notes = read_line(path), []
    for name, keys in line.sensors.items():
        frames_endpoint(line, name)
        if isinstance(keys, SensorPluginKeys):
            plugin(line, "sensors", name, keys.plugin)
        grading, descriptor = Grading(line, name), descriptor_of(line, name)
        learned = learn_camera(line, name) if keys.camera else None
        try:
            if descriptor:
                grading.predictors(descriptor)
                if problem := _mismatch(line, name, descriptor):
                    raise InputError(problem)
                if learned:
                    learned.for_camera(descriptor)
            else:
                grading.refuse_unknown_signals()
        except InputError as error:
            raise InputError(f"{line.path}: sensors.{name}: {error}") from None
        seen = f"lanes {line.lanes[name][0]} to {line.lanes[name][-1]}"
        if learned:
            seen = f"objects of about {learned.settings.usual_area:.0f} pixels"
        if trial_state_dir(line).is_dir() and not is_installed(line):
            (programs := Programs(line, name)).at_start()
            if (last := programs.stored.changes[-1]).source != FILE:
                notes.append(f"sensor {name}: changes made while it ran still hold, the last being {last.what}")
        notes.append(f"sensor {name}: {seen}, giving {', '.join(grading.legend['traits'])}")
    for name, outlet in line.outlets.items():
        time_ms = min(line.time_to_decide_ms(sensor, name) for sensor in line.sensors)
        notes.append(f"outlet {name}: {outlet.distance_mm:g} mm along, {time_ms:.0f} ms to decide")
    for name, actuator in line.actuators.items():
        if isinstance(actuator, ActuatorPluginKeys):
            plugin(line, "actuators", name, actuator.plugin)
        if isinstance(actuator, ModuleKeys):
            held_ms = min(time_ms for time_ms in (actuator.pulse_timer_ms, actuator.watchdog_ms) if time_ms)
            notes.append(f"actuator {name}: if the sink dies, a gate stays open for up to {held_ms:g} ms")
        if isinstance(actuator, CoilKeys) and not (actuator.watchdog_ms or math.inf) <= line.health_ms:
            notes.append(
                f"actuator {name}: its health coil latches if this host dies, so the PLC must watch the heartbeat"
            )
    notes.append(f"clients connect to {publish_endpoint(line)}")
    return line, notes


def _mismatch(line: Line, name: str, descriptor: Descriptor) -> str | None:
    keys = line.sensors[name]
    if problem := keys.mismatch(descriptor):
        return problem
    for outlet, bank in ((outlet, gate.nozzles) for outlet, gate in line.outlets.items()):
        if bank and keys.camera and descriptor.pixels:
            reach_mm = sorted(bank.first_mm + nozzle * bank.pitch_mm for nozzle in (-1, bank.count))
            view_mm = keys.camera.left_mm, keys.camera.left_mm + descriptor.pixels * keys.camera.mm_per_pixel
            if view_mm[0] < reach_mm[0] or view_mm[1] > reach_mm[1]:
                return f"it sees from {view_mm[0]:g} to {view_mm[1]:g} mm across, beyond the nozzles of outlet {outlet}"
    return None
