"""A line file's twin: the same belt, lanes and outlets, with nothing real behind them."""

import secrets
import socket
from itertools import groupby
from pathlib import Path
from typing import Any

import tomli_w

from sortline.calibrations.errors import InputError

from ..linefile.actuators import AnyActuator, ModuleKeys
from ..linefile.line import Line
from ..linefile.reading import read_line
from .stand_ins import camera_pixels, produce_for

# Only what is listed is copied, so that no key that leads to a device, a host or a folder gets in by being new.
_LINE_KEYS: dict[str, Any] = {
    **dict.fromkeys(("default_outlet", "unactuated_outlet", "sample_outlet", "health_ms", "belt", "simulation"), True),
    "outlets": {"__all__": {"distance_mm", "lead_ms", "dwell_ms", "actuator", "nozzles"}},
}
_SENSOR_KEYS = {"lanes", "offset_mm", "scans_per_item", "scan_interval_ms"}
_CAMERA_KEYS = {"mm_per_line", "mm_per_pixel", "left_mm", "longest_mm"}
SHARES_OF_SPEED = ((0, 1), (3, 1), (4, 0), (4.5, 0), (5.5, 0.5), (6.5, 0.5), (7, 1))  # (seconds, share)


def write_twin(line: Line, folder: Path, items: int) -> Line:
    """The folder needs a short path, as the twin's sockets go in it."""
    return write_twin_with_notes(line, folder, items)[0]


def write_twin_with_notes(line: Line, folder: Path, items: int) -> tuple[Line, list[str]]:
    """The notes tell a user how the twin differs from the line."""
    sensor_count, line = len(line.sensors), _with_like_sensors_joined(line)
    if items < len(line.sensors):
        raise InputError(f"{line.path}: its {len(line.sensors)} sensors need an item each. Raise --items")
    produce = produce_for(line, folder)
    document, notes = line.model_dump(include=_LINE_KEYS, exclude_none=True), [produce.note]
    document |= {
        "name": f"twin-{secrets.token_hex(4)}",
        "allow_unfit": True,
        "state_dir": "state",
        "network": {"run_dir": "run", "metrics_port": 0},
        "console": {"port": 0},
        "grades": produce.grades,
        "sensors": {
            name: _sensor(line, name) | produce.sensors[name] | {"items": share}
            for name, share in _shares(line, items).items()
        },
        "actuators": {name: _actuator(keys) for name, keys in line.actuators.items()},
    }
    if len(line.sensors) < sensor_count:
        notes.append(f"Like sensors share a driver and a worker here: {len(line.sensors)} of each for {sensor_count}.")
    if line.belt.tracking != "time" and not line.simulation.speeds:
        document["simulation"]["speeds"] = [(time_s, share * line.belt.speed_m_s) for time_s, share in SHARES_OF_SPEED]
        notes.append(f"Every {SHARES_OF_SPEED[-1][0]} s the belt slows to a stop, and comes back up to speed.")
    (folder / "twin.toml").write_text(tomli_w.dumps(document), "utf-8")
    return read_line(folder / "twin.toml"), notes


def _with_like_sensors_joined(line: Line) -> Line:
    """The lanes stay as they are. Two processes for each would swamp the laptop on which a line is planned."""

    def likeness(name: str) -> object:
        keys = line.sensors[name]
        return name if keys.camera else (keys.model_dump(include=_SENSOR_KEYS - {"lanes"}), line.calibrations_of(name))

    sensors = {}
    for first, *others in (list(names) for _, names in groupby(line.sensors, likeness)):
        lanes = sum(line.sensors[name].lanes for name in (first, *others))
        sensors[first] = line.sensors[first].model_copy(update={"lanes": lanes})
    fields: dict[str, Any] = {key: getattr(line, key) for key in Line.model_fields} | {"sensors": sensors}
    return Line.model_construct(**fields)  # a copy would keep the cached lanes


def _shares(line: Line, items: int) -> dict[str, int]:
    """One item for each sensor, and the rest by its lanes."""
    rest, lanes = items - len(line.sensors), line.lane_count
    return {
        name: 1 + rest * (own.stop - 1) // lanes - rest * (own.start - 1) // lanes for name, own in line.lanes.items()
    }


def _sensor(line: Line, name: str) -> dict[str, Any]:
    keys = line.sensors[name].model_dump(include=_SENSOR_KEYS)
    if camera := line.cameras.get(name):
        keys["pixels"] = camera_pixels(line, name)
        keys["camera"] = camera.model_dump(include=_CAMERA_KEYS)
    return keys


def _actuator(keys: AnyActuator) -> dict[str, Any]:
    if keys.kind in ("plc", "soft-plc"):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            return {"kind": "soft-plc", "port": probe.getsockname()[1], **keys.model_dump(include={"timeout_ms"})}
    return {"kind": "simulator", **keys.model_dump(include=set(ModuleKeys.model_fields), exclude_none=True)}
