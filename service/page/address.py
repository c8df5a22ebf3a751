"""Where a running console says that its page is, and where it keeps the secret."""

from pathlib import Path

from ..folders import run_dir, state_dir
from ..linefile.line import Line


def address_path(line: Line) -> Path:
    return run_dir(line) / "page.url"


def secret_path(state_folder: Path) -> Path:
    return state_folder / "page.secret"


def announcement(line: Line, with_secret: bool) -> str:
    """Empty if the console serves no page."""
    secret = secret_path(state_dir(line))
    try:
        address = address_path(line).read_text()
        if with_secret:
            return f"The operator's page: {address}#secret={secret.read_text().strip()}"
    except OSError:
        return ""
    return f"The operator's page: {address} (changes need the secret in {secret})"
