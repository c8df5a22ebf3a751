"""`sortline ctl` and `sortline keys`."""

import getpass
import json
import socket
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from sortline.calibrations.errors import InputError

from . import JsonOption, LineArgument

ctl = typer.Typer(name="ctl", rich_markup_mode=None)
Files = Annotated[list[Path], typer.Argument(metavar="NAME.cal...", help="They replace those of the same traits.")]
Sensors = Annotated[list[str] | None, typer.Option("--sensor", metavar="NAME", help="Only this sensor; may repeat.")]


@ctl.callback(invoke_without_command=True, no_args_is_help=True)
def of_line(context: typer.Context, line_file: LineArgument) -> None:
    """See or change a running line, between two items. A change that is refused changes nothing."""
    from ..linefile.reading import read_line

    context.obj = read_line(line_file)
    if context.invoked_subcommand is None:
        status(context)


@ctl.command()
def status(context: typer.Context, as_json: JsonOption = False) -> None:
    """Health, and each sensor's lot, calibrations, rules and shadow. Exits 1 unless the line is sorting."""
    from ..changing import status
    from .ctl_output import describe_status

    found = status(context.obj)
    print(json.dumps(found) if as_json else "\n".join(describe_status(found)))
    raise typer.Exit(not found["sink"].get("healthy"))


@ctl.command()
def lot(context: typer.Context, name: Annotated[str, typer.Argument(help='The new lot, or "" for none.')]) -> None:
    """Start a lot."""
    _change(context, "lot", None, lot=name)


@ctl.command()
def rules(
    context: typer.Context, file: Annotated[Path, typer.Argument(metavar="RULES.toml", help="With [[grades]] tables.")]
) -> None:
    """Swap the grade rules."""
    from ..linefile.reading import read_grades

    _change(context, "rules", None, grades=[grade.model_dump() for grade in read_grades(file)])


@ctl.command()
def calibration(context: typer.Context, files: Files, sensors: Sensors = None) -> None:
    """Swap a calibration."""
    from ..changing import files_of

    _change(context, "calibration", sensors, files=files_of(files))


@ctl.command()
def shadow(
    context: typer.Context,
    files: Annotated[list[Path] | None, typer.Argument(metavar="NAME.cal...", help="The candidate.")] = None,
    stop: Annotated[bool, typer.Option("--stop", help="End the shadow.")] = False,
    sensors: Sensors = None,
) -> None:
    """Run a candidate beside the live calibration. It decides nothing, and `status` compares the two."""
    from ..changing import files_of

    if bool(files) == stop:
        raise InputError("give a calibration, or --stop")
    _change(context, "shadow", sensors, files=files_of(files or []))


@ctl.command()
def promote(context: typer.Context, sensors: Sensors = None) -> None:
    """Make the shadow the live calibration."""
    _change(context, "promote", sensors)


@ctl.command()
def rollback(context: typer.Context, sensors: Sensors = None) -> None:
    """Go back to the calibration that was live before this one."""
    _change(context, "rollback", sensors)


@ctl.command()
def reload(context: typer.Context, sensors: Sensors = None) -> None:
    """Take the calibrations and grade rules from the line file again."""
    _change(context, "reload", sensors)


@ctl.command()
def spectra(context: typer.Context, state: Annotated[Literal["on", "off"], typer.Argument()]) -> None:
    """Have the ledger keep every item's spectrum, for `sortline regrade --calibration`."""
    from ..control import ask

    ask(context.obj, "console", "spectra", keep=state == "on", source=source())
    print(
        f"Spectra are kept, each for {context.obj.console.spectra_days:g} days."
        if state == "on"
        else "Spectra are not kept."
    )


def source(command: str = "ctl") -> str:
    """Who asks for a change, for the ledger."""
    return f"sortline {command} by {getpass.getuser()} on {socket.gethostname()}"


def _change(context: typer.Context, kind: str, sensors: list[str] | None, **arguments: Any) -> None:
    from ..changing import change, status
    from .ctl_output import describe_status

    change(context.obj, source(), kind, sensors or (), **arguments)
    print(*describe_status(status(context.obj)), sep="\n")


def keys(
    line_file: LineArgument,
    client: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Make a client's keys in this new folder, named for it.")
    ] = None,
    operator: Annotated[bool, typer.Option("--operator", help="The client may also command the line.")] = False,
) -> None:
    """Make the CURVE keys of a line that is on a network, and of its clients."""
    from ..keys import create_client_keys, create_line_keys
    from ..linefile.reading import read_line

    folder = read_line(line_file).network.keys
    if not folder:
        raise InputError(f'{line_file}: first set host and keys = "keys" under [network]')
    if operator and not client:
        raise InputError("--operator needs --client FOLDER")
    if create_line_keys(folder):
        print(f"Made the line's keys in {folder}. Copy that folder to each of its hosts, and to no one else.")
    elif not client:
        print(f"{folder} has the line's keys already. Add a client with --client FOLDER.")
    if client:
        granted = create_client_keys(folder, "operators" if operator else "readers", client.resolve().name, client)
        print(f"Give the client {client}. Each host that has {granted} admits it; delete that file to shut it out.")
