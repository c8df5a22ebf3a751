"""The commands of `sortline`, and the options that they share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

LineArgument = Annotated[Path, typer.Argument(metavar="LINE.toml", help="The line file.")]
SignalOption = Annotated[
    Literal["counts", "reflectance", "absorbance"] | None,
    typer.Option(help="What the table's spectra are. It is never guessed."),
]
GroupOption = Annotated[str | None, typer.Option(metavar="COL", help="The column that names each row's sample or lot.")]
SeedOption = Annotated[int, typer.Option(min=0, max=2**31, metavar="N", help="The same seed gives the same result.")]
ReportOption = Annotated[
    Path | None, typer.Option("--report", metavar="FILE.html", help="By default NAME.html, beside the calibration.")
]
NoReportOption = Annotated[bool, typer.Option("--no-report", help="Write no report.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
