"""What would keep an installed line from running, each with its remedy."""

import json
import pwd
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from ..folders import USER, installed_folders, is_installed, try_lock
from ..linefile.line import Line
from .files import TARGETS

HIDDEN = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")  # by ProtectHome= and PrivateTmp=
PYTHON_REMEDY = "Install sortline in a new environment, made by the system's Python: python3 -m venv /opt/sortline"


def hidden_paths(line: Line) -> Iterator[str]:
    if path := next(filter(_hider, _program()), None):
        yield f"the service cannot see {_hider(path)}, which holds {path}. {PYTHON_REMEDY}"
    for path in [*_inputs(line), *installed_folders(line)]:
        if _hider(path):
            remedy = "Remove that key" if path in installed_folders(line) else "Move it, say to /etc/sortline"
            yield f"the service cannot see {_hider(path)}, which holds {path}. {remedy}"


def closed_paths(line: Line) -> Iterator[str]:
    """The user must exist."""
    if path := next(filter(None, map(_closed_part, _program())), None):
        yield f"the user {USER} cannot read {path}. Run: chmod -R a+rX {shlex.quote(str(path))}"
    inputs = _inputs(line)
    for path in filter(None, map(_closed_part, inputs)):
        deep, quoted = " -R" * (path in inputs and path.is_dir()), shlex.quote(str(path))  # all of a folder of keys
        yield f"the user {USER} cannot read {path}. Run: chgrp{deep} {USER} {quoted} && chmod{deep} g+rX {quoted}"
    for folder in installed_folders(line):
        if path := _closed_part(next(parent for parent in folder.parents if parent.exists())):
            yield f"the user {USER} cannot enter {path}, on the way to {folder}. Choose another folder"
        # It is given to the user with all that it holds, at every start.
        if any(path.resolve().is_relative_to(folder.resolve()) for path in [line.path, *_program()]):
            yield f"the service would own all of {folder}. Give it a folder of its own"
        elif folder.exists() and folder.stat().st_uid != pwd.getpwnam(USER).pw_uid and any(folder.iterdir()):
            yield (
                f"{folder} is not empty, and not the service's. Choose a new folder or, if all in it is this line's, "
                f"run: chown -R {USER}: {shlex.quote(str(folder))}"
            )


def clashes(line: Line, targets: str) -> Iterator[str]:
    """With a trial of this line, and with the ports of other lines."""
    trials = [
        each for each in Path(tempfile.gettempdir()).glob("sortline-*") if each.name.split("-", 2)[2:] == [line.name]
    ]
    for folder in trials + [installed_folders(line)[0]] * (not is_installed(line)):
        for path in folder.glob("*.lock"):
            if lock := try_lock(path):
                lock.close()
            else:
                yield f"a trial of a line named {line.name} is running. Stop it first"
    for other in set(TARGETS.glob("*.json")) - {TARGETS / f"{line.name}.json"}:
        if taken := _addresses(targets) & _addresses(other.read_text()):
            yield f"network.metrics_port: the line {other.stem} uses {min(taken)}. Choose another"


def _addresses(targets: str) -> set[str]:
    return {address for entry in json.loads(targets) for address in entry["targets"]}


def _program() -> list[Path]:
    return [Path(path) for path in (sys.executable, json.__file__, np.__file__, __file__)]


def _inputs(line: Line) -> list[Path]:
    paths = [path for path in _paths(line) if path not in installed_folders(line)]
    for path in paths.copy():
        if path.is_dir():
            paths += path.rglob("*")
        elif path.suffix.lower() == ".hdr":  # a cube's data lies beside its header
            paths += [each for each in path.parent.iterdir() if each.name.startswith(path.stem)]
    return [path for path in dict.fromkeys(paths) if path.exists()]


def _paths(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, BaseModel):
        yield from _paths(vars(value))
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _paths(each)


def _hider(path: Path) -> str | None:
    return next((top for top in HIDDEN if path.is_relative_to(top) or path.resolve().is_relative_to(top)), None)


def _closed_part(path: Path) -> Path | None:
    """The outermost one. The kernel is asked, since it also knows of access control lists."""
    if _may("-r", path):
        return None
    return next((part for part in reversed(path.resolve().parents) if not _may("-x", part)), path)


def _may(access: str, path: Path) -> bool:
    return subprocess.run(["test", access, path], user=USER, group=USER, extra_groups=[], check=False).returncode == 0
