"""The `sortline` command. Each command imports what it needs when it runs, so that `--help` and the line stay light."""

import sys
from collections.abc import Callable

import typer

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

app = typer.Typer(
    help="Grade every fruit or seed on a sorting line from its near-infrared spectrum.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_CALIBRATING: list[Callable[..., None]] = [extract.extract, calibrate.calibrate, predict.predict]
_UPKEEP: list[Callable[..., None]] = [upkeep.select, upkeep.validate, upkeep.transfer, upkeep.cutoff]
_RUNNING: list[Callable[..., None]] = [demo.demo, line.check, line.run, line.tail, record.record]
_COMMISSIONING: list[Callable[..., None]] = [commission.init, commission.commission]
_COMMISSIONING += [machine.reference, machine.fire, machine.measure]
_LEDGER: list[Callable[..., None]] = [lots.lots, lots.lot, lots.regrade, lots.explain, lots.changes]
_PROCESSES: list[Callable[..., None]] = [line.driver, line.worker, line.sink, line.console, line.belt]
for command in _CALIBRATING + _UPKEEP + _COMMISSIONING + _RUNNING + _LEDGER + _PROCESSES:
    app.command()(command)
app.add_typer(ctl.ctl, name="ctl")
app.add_typer(lab.lab, name="lab")
app.command()(ctl.keys)
app.command()(install.install)
app.command()(install.off)
app.command("import")(import_model.import_model)


def main() -> None:
    try:
        app(prog_name="sortline")
    except (InputError, SetupError, ChildProcessError) as error:
        print(f"sortline: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, ChildProcessError) else 2)
