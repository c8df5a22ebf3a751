"""The commands that work on the real machine: references, a test pulse, and measuring an outlet."""

import json
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from sortline.calibrations.errors import InputError

from . import JsonOption, LineArgument
from .ctl import source

if TYPE_CHECKING:
    from ..linefile.line import Line

OutletArgument = Annotated[str, typer.Argument(metavar="OUTLET", help="As the line file names it.")]
LaneOption = Annotated[int | None, typer.Option(metavar="N", help="From 1, which is the default.")]


def reference(
    line_file: LineArgument,
    kind: Annotated[Literal["dark", "white"], typer.Argument(help="Take the dark first.")],
    sensor: Annotated[str | None, typer.Argument(metavar="[SENSOR]", help="By default every instrument.")] = None,
    reset: Annotated[bool, typer.Option("--reset", help="After changing the lamp or the tile.")] = False,
) -> None:
    """Take a dark or white reference on a running line."""
    from ..changing import take_references
    from ..linefile.reading import read_line
    from ..linefile.sensors import LiveKeys

    line = read_line(line_file)
    instruments = [name for name, keys in line.sensors.items() if isinstance(keys, LiveKeys)]
    if not instruments or sensor not in (None, *instruments):
        raise InputError(f"{line.path}: only instruments take references. It has {', '.join(instruments) or 'none'}")
    refusals = take_references(line, source("reference"), [sensor] if sensor else instruments, kind, reset)
    for name, refusal in refusals.items():
        typer.echo(f"{name}: {kind} reference " + (f"refused: {refusal}" if refusal else "taken."), err=bool(refusal))
    if any(refusals.values()):
        raise typer.Exit(1)


def fire(
    line_file: LineArgument,
    outlet: OutletArgument,
    lane: LaneOption = None,
    nozzle: LaneOption = None,
    pulse_ms: Annotated[
        float | None, typer.Option("--ms", min=1, max=10_000, metavar="N", help="By default the outlet's dwell_ms.")
    ] = None,
) -> None:
    """Pulse one gate or nozzle once. It refuses while the line sorts."""
    from ..commissioning import manual
    from ..linefile.reading import read_line

    line = read_line(line_file)
    actuator, _, gate = manual.gate_of(line, outlet)
    what, number, other = ("nozzle", nozzle, lane) if line.outlets[outlet].nozzles else ("lane", lane, nozzle)
    number = 1 if number is None else number
    if other is not None or not 1 <= number <= len(gate.outputs):
        raise InputError(f"{line.path}: outlet {outlet} has {what}s: give --{what} from 1 to {len(gate.outputs)}")
    _refuse_without_outputs(line, actuator)
    pulse_ms = pulse_ms or line.outlets[outlet].dwell_ms
    manual.fire(line, outlet, number, pulse_ms)
    print(f"Pulsed outlet {outlet}, {what} {number}, for {pulse_ms:g} ms. Every output of {actuator} is off.")


def measure(
    line_file: LineArgument, outlet: OutletArgument, lane: LaneOption = None, as_json: JsonOption = False
) -> None:
    """Measure an outlet's distance, lead and nozzle positions with test pieces."""
    from ..commissioning import manual, measuring, terminal
    from ..linefile.reading import read_line

    line, lane = read_line(line_file), 1 if lane is None else lane
    if not 1 <= lane <= line.lane_count:
        raise InputError(f"{line.path}: give --lane from 1 to {line.lane_count}")
    _refuse_without_outputs(line, manual.gate_of(line, outlet)[0])
    if line.simulated:
        raise InputError(f"{line.path}: nobody can lay a piece on a simulated belt. Use `sortline commission`")
    with terminal.at_the_machine(line, outlet, lane) as operator:
        values = measuring.measure(line, outlet, lane, operator)
    if as_json:
        print(json.dumps({key: value._asdict() for key, value in values.items()}))
        return
    keys, table = line.outlets[outlet], f"outlets.{json.dumps(outlet, ensure_ascii=False)}"
    for title, filed in (table, keys), (f"{table}.nozzles", keys.nozzles):
        if own := [key for key in values if hasattr(filed, key)]:
            print(f"[{title}]")
        for key in own:
            digits = 3 if key == "pitch_mm" else 1
            measured, within = (round(number, digits) for number in values[key])
            print(f"{key} = {measured:g}  # within {within:g}; the file has {getattr(filed, key):g}")


def _refuse_without_outputs(line: "Line", actuator: str) -> None:
    if line.actuators[actuator].kind == "none":
        raise InputError(f'{line.path}: actuators.{actuator}: its kind is "none", so nothing would move')
