import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from sortline.calibrations.errors import InputError

from . import SignalOption


def predict(
    calibration_file: Annotated[Path, typer.Argument(metavar="NAME.cal", help="The calibration.")],
    table_file: Annotated[Path, typer.Argument(metavar="TABLE", help="CSV, TSV or xlsx with a spectrum a row.")],
    signal: SignalOption = None,
) -> None:
    """Print CSV with each row's estimates, their 90 % intervals and a status."""
    from sortline.calibrations.archive import load
    from sortline.calibrations.tables import read_table, write_csv

    calibration, table = load(calibration_file), read_table(table_file)
    try:
        results = calibration.predict(table.spectra, table.axis, signal).columns()
    except InputError as error:
        raise InputError(f"{table.source}: {error}") from None
    traits = {trait.name.casefold(): trait.name for trait in calibration.traits}
    columns: dict[str, Any] = {}
    for name, cells in table.columns.items():
        if trait := traits.get(name.casefold()):
            name = f"{trait}_reference"
        while name in results or name in columns:  # such as a `status` column of the table's own
            name += "_input"
        columns[name] = cells
    write_csv(columns | results, sys.stdout)
