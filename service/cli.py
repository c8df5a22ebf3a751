"""The `sortline` command. Each command imports what it needs when it runs, so that `--help` and the line stay light."""

import sys

import typer

from sortline.calibrations.errors import InputError

from .commands import calibrate, predict

app = typer.Typer(
    help="Grade every fruit or seed on a sorting line from its near-infrared spectrum.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in calibrate.calibrate, predict.predict:
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="sortline")
    except InputError as error:
        print(f"sortline: {error}", file=sys.stderr)
        sys.exit(2)
