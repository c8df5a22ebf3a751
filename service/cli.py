"""The `sortline` command. Each command imports what it needs when it runs, so that `--help` and the line stay light."""

import os
import sys
from collections.abc import Callable
from itertools import chain
from typing import Any

import typer
from typer.core import TyperGroup

from sortline.calibrations.errors import InputError
from sortline.drivers.errors import SetupError

from .commands import (
    calibrate,
    commission,
    ctl,
    demo,
    extract,
    import_model,
    install,
    lab,
    line,
    lots,
    machine,
    predict,
    record,
    upkeep,
)

_SECTIONS: dict[str, list[Callable[..., None] | typer.Typer]] = {
    "Try it": [demo.demo],
    "Calibrate": [extract.extract, calibrate.calibrate, predict.predict, import_model.import_model],
    "Keep a calibration right": [upkeep.select, lab.lab, upkeep.validate, upkeep.transfer, upkeep.cutoff],
    "Set up a line": [commission.init, commission.commission, line.check, machine.fire, machine.measure],
    "Install it": [ctl.keys, install.install, install.off],
    "Run it": [line.run, machine.reference, ctl.ctl, line.tail, record.record],
    "Look back": [lots.lots, lots.lot, lots.regrade, lots.explain, lots.changes],
    "Its processes, as systemd starts them": [line.driver, line.worker, line.sink, line.console, line.belt],
}


def _name(command: Callable[..., None] | typer.Typer) -> str:
    return str(command.info.name) if isinstance(command, typer.Typer) else command.__name__.partition("_")[0]


class _InSections(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                names = map(_name, commands)
                formatter.write_dl([(name.ljust(10), self.commands[name].get_short_help_str(200)) for name in names])


app = typer.Typer(
    cls=_InSections,
    help="Grade every fruit or seed on a sorting line from its near-infrared spectrum.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in chain(*_SECTIONS.values()):
    app.add_typer(_command) if isinstance(_command, typer.Typer) else app.command(_name(_command))(_command)


def main() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before NumPy loads: its idle threads would spin
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        app(prog_name="sortline")
    except (InputError, SetupError, ChildProcessError) as error:
        print(f"sortline: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, ChildProcessError) else 2)
