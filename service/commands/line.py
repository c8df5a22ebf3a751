"""The commands that check, run and watch a line."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sortline.calibrations.errors import InputError

from . import JsonOption, LineArgument

if TYPE_CHECKING:
    from ..linefile.line import Line

SensorArgument = Annotated[str | None, typer.Argument(metavar="[NAME]", help="The sensor, if the line has several.")]


def check(line_file: LineArgument) -> None:
    """Check a line file, its calibrations and its timing, without running anything."""
    from ..check import check_line

    print(*check_line(line_file)[1], f"{line_file} is sound.", sep="\n")


def run(line_file: LineArgument, as_json: JsonOption = False) -> None:
    """Run all of a line's processes for a trial, until its feed ends or Ctrl-C."""
    from ..check import check_line
    from ..trial import print_result, run_trial

    line, _ = check_line(line_file)
    print_result(*run_trial(line, line.name), as_json)


def driver(line_file: LineArgument, name: SensorArgument = None) -> None:
    """Run one sensor's driver process."""
    from ..processes import driver

    driver.run(*_line_and_sensor(line_file, name))


def worker(line_file: LineArgument, name: SensorArgument = None) -> None:
    """Run one sensor's worker process."""
    from ..processes import worker

    worker.run(*_line_and_sensor(line_file, name))


def sink(line_file: LineArgument) -> None:
    """Run the sink process, which fires the actuators."""
    from ..linefile.reading import read_line
    from ..processes import sink

    sink.run(read_line(line_file))


def console(line_file: LineArgument) -> None:
    """Run the console process, which keeps the ledger and serves the operator's page."""
    from ..linefile.reading import read_line
    from ..processes import console

    console.run(read_line(line_file))


def belt(line_file: LineArgument) -> None:
    """Run the simulated belt's process, and print its score."""
    from ..linefile.reading import read_line
    from ..processes import belt

    belt.run(read_line(line_file))


def tail(
    where: Annotated[str, typer.Argument(metavar="LINE.toml|ENDPOINT", help="The line, or where its sink publishes.")],
    items: Annotated[int | None, typer.Option(min=1, metavar="N", help="Stop after this many.")] = None,
    keys: Annotated[Path | None, typer.Option(metavar="FOLDER", help="A client's, from `sortline keys`.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Print each item of a running line: its estimates, grade, outlet and outcome."""
    from ..client import Client
    from ..tally import describe

    with Client(where, keys=keys) as client:
        if not client.wait(2):
            typer.echo("Waiting for the line to start. On a network, it also needs the right --keys.", err=True)
        lost = 0
        for count, item in enumerate(client, 1):
            if client.lost > lost:
                typer.echo(f"{client.lost - lost} items went by too fast to print.", err=True)
                lost = client.lost
            print(json.dumps(item) if as_json else describe(item), flush=True)
            if count == items:
                break


def _line_and_sensor(line_file: LineArgument, name: str | None) -> tuple["Line", str]:
    from ..linefile.reading import read_line

    line = read_line(line_file)
    if name is None and len(line.sensors) == 1:
        (name,) = line.sensors
    if name is None or name not in line.sensors:
        raise InputError(f"{line.path}: name one of its sensors: {', '.join(line.sensors)}")
    return line, name
