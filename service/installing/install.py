"""Puts a line's files in place and tells systemd, or takes them away again."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from sortline.calibrations.errors import InputError

from ..folders import INSTALLED_RUN, INSTALLED_STATE, installed_folders, is_installed, trial_state_dir
from ..linefile.line import Line
from ..linefile.reading import refusal
from .files import SYSUSERS, TARGETS, files_for, files_present, target_of, tmpfiles_of
from .needs import processes_on
from .obstacles import clashes, closed_paths, hidden_paths

SYSTEM = Path("/")


def write_under(root: Path, line: Line, host: str | None) -> Iterator[str]:
    """Runs nothing, and refuses no path, as the files may be meant for another machine."""
    yield from map(str, _write(root, line, files_for(line, processes_on(line, host))))
    yield from (f"As things stand, {problem}." for problem in hidden_paths(line))


def install(line: Line, host: str | None) -> Iterator[str]:
    """Starts nothing: the operator chooses when gates begin to move."""
    files, target = files_for(line, processes_on(line, host)), target_of(line.name)
    _require_root_and_systemd()
    _refuse(line, [*hidden_paths(line), *clashes(line, files.get(TARGETS / f"{line.name}.json", "[]"))])
    _run("systemd-sysusers", "-", text=files[SYSUSERS])
    _refuse(line, closed_paths(line))
    again = is_installed(line)
    _stop(path for path in files_present(line.name, SYSTEM) if path not in files)
    _write(SYSTEM, line, files)
    _run("systemd-tmpfiles", "--create", str(tmpfiles_of(line.name)))
    _run("systemctl", "enable", target)  # which also has systemd read the units
    state = installed_folders(line)[1]
    yield f"Installed {line.name}, to start at each boot. Its ledger, references and changes go to {state}."
    if trial_state_dir(line) != state and trial_state_dir(line).exists() and not again:
        yield f"Those of its trials stay in {trial_state_dir(line)}, and are not used."
    if not line.network.metrics_port:
        yield "Prometheus will not find it: set network.metrics_port to a fixed port, and install it again."
    yield f"To run it now: systemctl {'restart' if again else 'start'} {target}"


def remove(name: str, root: Path | None) -> Iterator[str]:
    if not (present := files_present(name, root or SYSTEM)):
        raise InputError(f"no line named {name} is installed in {root or 'this system'}")
    if not root:
        _require_root_and_systemd()
        _stop(present)
        _run("systemctl", "disable", target_of(name))
    for path in present:
        path.unlink(missing_ok=True)
    yield f"Removed {name}."
    if not root:
        _run("systemctl", "daemon-reload")
        shutil.rmtree(INSTALLED_RUN / name, ignore_errors=True)
        if (state := INSTALLED_STATE / name).exists():
            yield f"Its ledger stays in {state}. To read it, set state_dir to that in the line file."


def _write(root: Path, line: Line, files: dict[Path, str]) -> list[Path]:
    placed = {root / path.relative_to(SYSTEM): text for path, text in files.items()}
    umask = os.umask(0o022)  # Prometheus must be able to read its targets
    try:
        for path in set(files_present(line.name, root)) - set(placed):
            path.unlink()
        for path, text in placed.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be written: {error.strerror}") from error
    finally:
        os.umask(umask)
    return list(placed)


def _stop(files: Iterable[Path]) -> None:
    if units := [path.name for path in files if path.suffix in (".service", ".target")]:
        _run("systemctl", "stop", *units)


def _refuse(line: Line, problems: Iterable[str]) -> None:
    if found := list(problems):
        raise refusal(line.path, found)


def _require_root_and_systemd() -> None:
    if not Path("/run/systemd/system").is_dir():
        raise InputError("systemd does not run this machine. To write the files for another, give --root FOLDER")
    if os.geteuid():
        raise InputError("only root can change the system's units. Use sudo, or give --root FOLDER")


def _run(*command: str, text: str = "") -> None:
    ran = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if ran.returncode:
        raise ChildProcessError(f"`{' '.join(command)}` failed: {ran.stderr.strip()}")
