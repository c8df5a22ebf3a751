"""The commands for a line under systemd."""

from pathlib import Path
from typing import Annotated

import typer

from . import LineArgument


def install(
    line_file: LineArgument,
    host: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="This host's address, for a line spread over several.")
    ] = None,
    root: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Only write the files, under this folder instead of /.")
    ] = None,
    remove: Annotated[
        bool, typer.Option("--remove", help="Stop the line and remove its units. Its ledger stays.")
    ] = False,
) -> None:
    """Install a line as systemd units that start at boot."""
    from ..installing import install as installing
    from ..linefile.reading import read_line

    if remove:
        notes = installing.remove(read_line(line_file).name, root)
    else:
        from ..check import check_line

        line, _ = check_line(line_file)
        notes = installing.write_under(root, line, host) if root else installing.install(line, host)
    print(*notes, sep="\n")


def off(line_file: LineArgument) -> None:
    """Switch off every output of a line whose sink is not running."""
    from ..linefile.reading import read_line
    from ..outputs_off import switch_off

    switch_off(read_line(line_file))
