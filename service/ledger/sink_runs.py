"""The one thing that the sink stores for the ledger."""

from contextlib import suppress

from sortline.calibrations.errors import InputError

from ..folders import state_dir
from ..linefile.line import Line


def note_sink_run(line: Line, run: int) -> int | None:
    """Returns the sink's run before this one, by which a console knows if it missed a whole run."""
    previous = None
    with suppress(InputError, OSError):  # nothing here may keep the sink from starting
        path = state_dir(line) / "sink.run"
        with suppress(OSError, ValueError):
            previous = int(path.read_text())
        path.unlink(missing_ok=True)  # it may be another user's
        path.write_text(str(run))
    return previous
