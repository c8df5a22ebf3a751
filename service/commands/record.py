from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sortline.calibrations.errors import InputError

from . import LineArgument
from .line import SensorArgument, _line_and_sensor

if TYPE_CHECKING:
    from ..linefile.line import Line
    from ..recorder import Recorder

QUEUED_BLOCKS = 400  # rides out a disk's pause of half a second
HEARD_WITHIN_S = 2


def record(
    line_file: LineArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new file.")],
    name: SensorArgument = None,
    seconds: Annotated[float | None, typer.Option(min=0.001, metavar="S", help="Stop after this long.")] = None,
    scans: Annotated[int | None, typer.Option(min=1, metavar="N", help="Stop after this many scans or lines.")] = None,
) -> None:
    """Save a sensor's stream, until a limit, its end or Ctrl-C. A driver that is not running is started."""
    from ..recorder import Recorder

    line, name = _line_and_sensor(line_file, name)
    recorder = None
    try:
        with out.open("xb") as file:
            try:
                _listen(line, name, recorder := Recorder(file, seconds, scans))
            finally:
                if not (recorder and recorder.scans):
                    out.unlink()
    except FileExistsError:
        raise InputError(f"{out}: this exists, and a recording never overwrites. Give --out a new name") from None
    except OSError as error:
        if isinstance(error, ChildProcessError):
            raise
        kept = ". What was written before can be replayed" if recorder and recorder.scans else ""
        raise InputError(f"{out}: cannot be written: {error.strerror}{kept}") from None
    if not recorder.scans:
        raise InputError(f"{line.path}: sensors.{name}: nothing was recorded: {recorder.problem or recorder.stop}")
    print(f"{out}: {recorder.scans:,} scans, {out.stat().st_size / 1e6:,.1f} MB. It stopped because {recorder.stop}.")
    if recorder.lost:
        print(f"{recorder.lost:,} scans were LOST, since this recorder fell behind. Use a faster disk.")
    if recorder.lines_missing > recorder.lost:
        print(f"{recorder.lines_missing - recorder.lost:,} lines were LOST before they reached the driver.")
    if recorder.lost or recorder.lines_missing:
        raise typer.Exit(1)
    print("None was lost.")


def _listen(line: "Line", name: str, recorder: "Recorder") -> None:
    import signal

    import zmq

    from ..sockets import frames_endpoint, open_socket
    from ..supervisor import Supervisor

    stops: list[int] = []
    with ExitStack() as stack:
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            stack.callback(signal.signal, number, signal.signal(number, lambda number, frame: stops.append(number)))
        socket = stack.enter_context(open_socket(zmq.SUB, frames_endpoint(line, name), bind=False, queue=QUEUED_BLOCKS))
        socket.subscribe(b"")
        supervisor = Supervisor(line, interrupted=lambda: bool(stops))
        if line.sensors[name].kind != "external" and not socket.poll(1000 * HEARD_WITHIN_S):
            if line.simulated:  # its belt moves only while the whole line is healthy
                stack.enter_context(supervisor)
            else:
                stack.push(supervisor).start(f"driver.{name}")
        typer.echo("Recording. Ctrl-C stops.", err=True)
        recorder.listen(socket, lambda: bool(stops), lambda text: typer.echo(f"The driver says: {text}", err=True))
