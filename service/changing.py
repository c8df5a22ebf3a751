"""Changes a running line. `sortline ctl` and the operator's page both come through here."""

import secrets
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sortline.calibrations.errors import InputError

from .control import MAX_REQUEST_BYTES, Reply, ask
from .linefile.line import Line

PREPARE_TIMEOUT_S = 120
POLL_S = 0.03


def change(line: Line, source: str, kind: str, sensors: Sequence[str] = (), **arguments: Any) -> None:
    """Every worker checks the change before any makes it, so one refusal leaves the whole line as it was."""
    if unknown := set(sensors) - line.sensors.keys():
        raise InputError(f"{line.path}: it has no sensor {unknown.pop()}. Its sensors are {', '.join(line.sensors)}")
    identity, deadline_s = secrets.token_hex(8), time.monotonic() + PREPARE_TIMEOUT_S
    workers = [f"worker.{name}" for name in sensors or line.sensors]
    arguments["line_file"] = str(line.path.resolve())
    try:
        for worker in workers:
            reply = ask(line, worker, "prepare", id=identity, source=source, change=kind, **arguments)
            while reply["state"] == "working":
                if time.monotonic() > deadline_s:
                    raise InputError(f"its {worker} did not finish checking in {PREPARE_TIMEOUT_S} s")
                time.sleep(POLL_S)
                reply = ask(line, worker, "prepare", id=identity)
    except InputError as error:
        raise InputError(f"{error}. Nothing was changed") from None
    for done, worker in enumerate(workers):
        try:
            ask(line, worker, "commit", id=identity)
        except InputError as error:
            raise InputError(
                f"{error}. These made the change: {', '.join(workers[:done]) or 'none for sure'}"
            ) from None


def files_of(paths: Sequence[Path]) -> list[tuple[str, bytes]]:
    """Calibrations travel in the request, so that a worker on another host or of another user can have them."""
    try:
        if sum(path.stat().st_size for path in paths) > MAX_REQUEST_BYTES - (1 << 16):
            raise InputError(
                f"over {MAX_REQUEST_BYTES >> 20} MB of calibrations. Name them in the line file, and reload"
            )
        return [(path.name, path.read_bytes()) for path in paths]
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}") from error


def take_references(line: Line, source: str, sensors: Sequence[str], kind: str, reset: bool) -> dict[str, str]:
    """A dark or white on each sensor, side by side. Returns why each refused it, or "" where it was accepted."""
    states = {name: ask(line, f"driver.{name}", "reference", kind=kind, reset=reset, source=source) for name in sensors}
    for name in sensors:
        while states[name].get("phase") == "taking":
            time.sleep(POLL_S)
            states[name] = ask(line, f"driver.{name}", "status")
    return {
        name: "" if state.get("phase") == "accepted" else state.get("reason") or "its driver restarted"
        for name, state in states.items()
    }


def status(line: Line, timeout_s: float = 1) -> Reply:
    """The sink's and each worker's own word. One that does not answer has only an `error`."""

    def of(process: str) -> Reply:
        try:
            return ask(line, process, "status", timeout_s=timeout_s)
        except InputError as error:
            return {"error": str(error)}

    return {"sink": of("sink"), "sensors": {name: of(f"worker.{name}") for name in line.sensors}}
