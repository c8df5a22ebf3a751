"""The two folders of a line: one for its sockets and locks, and one for what must outlive a reboot."""

import fcntl
import os
import tempfile
from pathlib import Path
from typing import IO

from sortline.calibrations.errors import InputError

from .linefile.line import Line

USER = "sortline"  # of an installed line, and also its group
INSTALLED_RUN, INSTALLED_STATE = Path("/run/sortline"), Path("/var/lib/sortline")


def is_installed(line: Line) -> bool:
    """systemd makes this folder at each boot. Units and commands both go by it, and so they find each other."""
    return (INSTALLED_RUN / line.name).is_dir()


def installed_folders(line: Line) -> tuple[Path, Path]:
    return line.network.run_dir or INSTALLED_RUN / line.name, line.state_dir or INSTALLED_STATE / line.name


def run_dir(line: Line) -> Path:
    """A folder that only the line's own user or group can enter: whoever reaches its sockets can fire the gates."""
    if line.network.run_dir or is_installed(line):
        return _make(line, "network.run_dir", installed_folders(line)[0])
    folder = _make(line, "network.run_dir", Path(tempfile.gettempdir(), f"sortline-{os.getuid()}-{line.name}"))
    if folder.lstat().st_uid != os.getuid() or folder.lstat().st_mode & 0o077:
        raise InputError(f"{folder} is open to other users. Remove it, or set network.run_dir in {line.path}")
    return folder


def state_dir(line: Line) -> Path:
    """Holds the ledger, the references, and the changes made while the line ran."""
    return _make(line, "state_dir", installed_folders(line)[1] if is_installed(line) else trial_state_dir(line))


def trial_state_dir(line: Line) -> Path:
    return line.state_dir or line.path.with_name(f"{line.name}.state")


def try_lock(path: Path) -> IO[bytes] | None:
    """None if another process holds it. It is held until the file is closed."""
    file = os.fdopen(os.open(path, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o660), "rb")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def _make(line: Line, key: str, folder: Path) -> Path:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{line.path}: {key}: cannot make {folder}: {error.strerror}") from error
    if is_installed(line) and not os.access(folder, os.R_OK | os.X_OK):
        raise InputError(
            f"{line.path}: a line named {line.name} is installed here, and {folder} is closed to you. "
            f"Use sudo, or join the group {USER}"
        )
    return folder
