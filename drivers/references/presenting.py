"""Moves shutters and tiles. Everything here blocks."""

import subprocess
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from ..errors import SetupError
from ..sensor import Sensor


@runtime_checkable
class HasFeatures(Protocol):
    def set_features(self, features: Sequence[str]) -> None: ...


@runtime_checkable
class CanRunFree(Protocol):
    def free_run(self, on: bool) -> None: ...


def free_run(sensor: Sensor, on: bool) -> None:
    if isinstance(sensor, CanRunFree):
        sensor.free_run(on)


def move(sensor: Sensor, features: Sequence[str], command: Sequence[str], timeout_s: float) -> None:
    if features and isinstance(sensor, HasFeatures):
        sensor.set_features(features)
    if not command:
        return
    try:
        ran = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout_s, check=False)
    except subprocess.TimeoutExpired:
        raise SetupError(f"{command[0]} did not finish in {timeout_s:g} s") from None
    if ran.returncode:
        said = ran.stderr.decode(errors="replace").strip()[-200:]
        raise SetupError(f"{command[0]} failed with status {ran.returncode}" + (f": {said}" if said else ""))
