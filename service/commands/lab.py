"""`sortline lab`."""

import json
import shlex
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from sortline.calibrations.errors import InputError

from . import JsonOption, LineArgument
from .ctl import source

lab = typer.Typer(
    name="lab",
    help="Send items to the lab, and make a table to calibrate or validate with.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
SensorOption = Annotated[str | None, typer.Option(metavar="NAME", help="If the line has several.")]
WATCHED_A_SAMPLE, LEAST_WATCHED = 10, 100


@lab.command()
def divert(
    line_file: LineArgument,
    count: Annotated[int, typer.Argument(min=1, max=1000, metavar="N", help="How many.")],
    sensor: SensorOption = None,
    watch: Annotated[
        int | None,
        typer.Option(min=10, max=20_000, metavar="N", help="Items that show the range; by default 10 a sample."),
    ] = None,
    apart_s: Annotated[float, typer.Option(min=0, max=3600, metavar="S", help="The least time between two.")] = 3,
    as_json: JsonOption = False,
) -> None:
    """Divert items spread over the range to the sample outlet, and number them as they arrive."""
    from ..ledger.diverting import Diverting
    from ..ledger.lab import ranges
    from ..linefile.reading import read_line

    line = read_line(line_file)
    sensor = sensor or (next(iter(line.sensors)) if len(line.sensors) == 1 else "")
    if sensor not in line.sensors:
        raise InputError(f"{line.path}: give --sensor, as one of {', '.join(line.sensors)}")
    watch, found = watch or max(WATCHED_A_SAMPLE * count, LEAST_WATCHED), []
    diverting = Diverting(line, sensor, source("lab"), lambda text: typer.echo(text, err=True))
    typer.echo(f"Empty outlet {line.sample_outlet}. The first comes after {watch:,} items. Ctrl-C stops.", err=True)
    try:
        with closing(diverting.samples(count, watch, apart_s)) as samples:
            for sample in samples:
                found.append(sample)
                # No estimate is shown: whoever measures the sample should not know it.
                typer.echo(f"Sample {sample['number']}: lane {sample['lane']}, item {sample['item']}", err=as_json)
    except KeyboardInterrupt:
        typer.echo("Stopped. If one more arrives, `sortline lab list` has its number.", err=True)
    if as_json:
        print(json.dumps({"samples": found}))
    elif found:
        numbers = ranges(sample["number"] for sample in found)
        print(f"Label them {numbers} in their order of arrival. Give their results with `sortline lab values`.")


@lab.command("list")
def sample_list(line_file: LineArgument) -> None:
    """Print the samples as CSV. The lab can add its columns to this."""
    from sortline.calibrations.tables import write_csv

    from ..ledger.lab import sample_list
    from ..linefile.reading import read_line

    write_csv(sample_list(read_line(line_file)), sys.stdout)


@lab.command()
def values(
    line_file: LineArgument,
    file: Annotated[Path, typer.Argument(metavar="TABLE", help="CSV or a workbook, with a row a sample.")],
    number: Annotated[str | None, typer.Option(metavar="COL", help='The numbers\' column, if not "sample".')] = None,
) -> None:
    """Take the lab's values into the ledger."""
    from ..ledger.lab import ranges, take_values
    from ..linefile.reading import read_line

    taken = take_values(read_line(line_file), file, number, source("lab"))
    print(f"Took {', '.join(taken.names)} for {taken.samples} sample{'s' * (taken.samples != 1)}.")
    if taken.replaced:
        print(f"Earlier values that this replaced: {taken.replaced}. `sortline changes` has the old ones.")
    if taken.waiting:
        print(f"Still without values: {ranges(taken.waiting)}.")


@lab.command()
def table(
    line_file: LineArgument,
    sensor: Annotated[str | None, typer.Option(metavar="NAME", help="Only this sensor's.")] = None,
    first: Annotated[int, typer.Option(min=1, metavar="N", help="From this sample on.")] = 1,
    last: Annotated[int | None, typer.Option(min=1, metavar="N", help="Up to this sample.")] = None,
) -> None:
    """Print the samples' lab values and spectra as CSV, for `calibrate` and `validate`."""
    from sortline.calibrations.tables import write_csv

    from ..ledger.lab import lab_table, ranges
    from ..linefile.reading import read_line

    found = lab_table(read_line(line_file), sensor, first, last)
    write_csv(found.columns, sys.stdout)
    if found.waiting:
        typer.echo(f"Left out, as they have no values: {ranges(found.waiting)}.", err=True)
    options = f"--target {shlex.quote(found.names[0])}" + (f" --signal {found.signal}" if found.signal else "")
    typer.echo(f"To calibrate with it: sortline calibrate TABLE {options} --out NAME.cal", err=True)
