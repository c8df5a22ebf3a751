"""The two folders of a line: one for its sockets and locks, and one for what must outlive a reboot."""

import os
import tempfile
from pathlib import Path

from sortline.calibrations.errors import InputError

from .linefile.line import Line


def run_dir(line: Line) -> Path:
    """A folder that only this user can enter, since whoever reaches its sockets can fire the gates."""
    folder = line.network.run_dir or Path(tempfile.gettempdir(), f"sortline-{os.getuid()}-{line.name}")
    _make(line, "network.run_dir", folder)
    if not line.network.run_dir and (folder.lstat().st_uid != os.getuid() or folder.lstat().st_mode & 0o077):
        raise InputError(f"{folder} is open to other users. Remove it, or set network.run_dir in {line.path}")
    return folder


def state_dir(line: Line) -> Path:
    """Holds the ledger, and the changes made while the line ran."""
    return _make(line, "state_dir", line.state_dir or line.path.with_name(f"{line.name}.state"))


def _make(line: Line, key: str, folder: Path) -> Path:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{line.path}: {key}: cannot make {folder}: {error.strerror}") from error
    return folder
