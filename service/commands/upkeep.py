"""The commands that keep a calibration right: select, validate, transfer and cutoff."""

from pathlib import Path
from typing import Annotated

import typer

from sortline.calibrations.errors import InputError

from . import GroupOption, JsonOption, NoReportOption, SignalOption

CalibrationArgument = Annotated[Path, typer.Argument(metavar="NAME.cal", help="The calibration. It is left as it is.")]


def select(
    table_file: Annotated[Path, typer.Argument(metavar="TABLE", help="Spectra of the samples to choose from.")],
    count: Annotated[int, typer.Option(metavar="N", help="How many samples the lab will take.")],
    group: GroupOption = None,
    measured: Annotated[
        str | None, typer.Option(metavar="COL", help="Samples with a value in this column are done already.")
    ] = None,
    calibration: Annotated[
        Path | None, typer.Option(metavar="NAME.cal", help="Prefer samples unlike those that this one knows.")
    ] = None,
    crop: Annotated[
        tuple[float, float] | None, typer.Option(metavar="LOW HIGH", help="Use only this part of the axis.")
    ] = None,
    signal: SignalOption = None,
) -> None:
    """Print CSV of the samples most worth a lab test, the best first."""
    from sortline.calibrations import archive, upkeep
    from sortline.calibrations.tables import read_table

    from .upkeep_output import show_selection

    table, known = read_table(table_file), archive.load(calibration) if calibration else None
    chosen = upkeep.select(table, count, group=group, measured=measured, calibration=known, crop=crop, signal=signal)
    show_selection(table, chosen)


def validate(
    calibration_file: CalibrationArgument,
    table_file: Annotated[Path, typer.Argument(metavar="TABLE", help="New spectra and lab values, oldest first.")],
    out: Annotated[
        Path | None, typer.Option(metavar="NEW.cal", help="Write the corrected calibration, if the tests support one.")
    ] = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="TRAIT=COL", help="Where a trait's lab values are. Repeat it for more.")
    ] = None,
    group: GroupOption = None,
    signal: SignalOption = None,
    report_file: Annotated[
        Path | None,
        typer.Option("--report", metavar="FILE.html", help="By default TABLE-validation.html, beside the calibration."),
    ] = None,
    no_report: NoReportOption = False,
    as_json: JsonOption = False,
) -> None:
    """Check a calibration against new lab values: bias, SEP, slope and a control chart."""
    from sortline.calibrations import archive, report, upkeep
    from sortline.calibrations.tables import read_table

    from .training_output import report_path
    from .upkeep_output import show_validation

    if any("=" not in entry for entry in column or ()):
        raise InputError("--column takes a trait and a column, such as --column brix=lab_brix")
    _refuse_existing(out)
    beside = calibration_file.with_name(f"{table_file.stem}-validation.html")
    page = report_path(out or calibration_file, report_file or beside, no_report)
    calibration, columns = archive.load(calibration_file), dict(entry.split("=", 1) for entry in column or ())
    validation = upkeep.validate(calibration, read_table(table_file), columns=columns, group=group, signal=signal)
    if not any(result.offer for result in validation.traits):
        if out:
            typer.echo(f"The tests support no correction, so {out} is not written.", err=True)
        out = None
    if out:
        archive.save(upkeep.correct(validation), out)
    if page:
        report.save(report.validation_report(validation, f"{calibration_file.name} against {table_file.name}"), page)
    show_validation(validation, out, page, as_json)


def transfer(
    calibration_file: CalibrationArgument,
    old: Annotated[Path, typer.Argument(metavar="OLD_SCANS", help="A few samples on the calibration's instrument.")],
    new: Annotated[
        list[Path],
        typer.Argument(
            metavar="NEW_SCANS...", help="The same samples on the new one, or at each temperature to serve."
        ),
    ],
    pair: Annotated[str, typer.Option(metavar="COL", help="The column that names the sample in every table.")],
    out: Annotated[Path, typer.Option(metavar="NEW.cal", help="The calibration file to write.")],
    method: Annotated[str | None, typer.Option(metavar="NAME", help="By default validation chooses.")] = None,
    signal: SignalOption = None,
    as_json: JsonOption = False,
) -> None:
    """Move a calibration to another instrument, or to several temperatures, from paired scans."""
    from sortline.calibrations import archive, upkeep
    from sortline.calibrations.tables import read_table

    from .upkeep_output import show_transfer

    _refuse_existing(out)
    calibration, tables = archive.load(calibration_file), [read_table(path) for path in new]
    moved = upkeep.transfer(calibration, read_table(old), tables, pair=pair, method=method, signal=signal)
    archive.save(moved, out)
    show_transfer(moved, out, as_json)


def cutoff(
    calibration_file: CalibrationArgument,
    lot: Annotated[Path, typer.Argument(metavar="LOT", help="Spectra of a random part of the lot. No lab values.")],
    at_least: Annotated[float | None, typer.Option(metavar="VALUE", help="The buyer's lower limit.")] = None,
    at_most: Annotated[float | None, typer.Option(metavar="VALUE", help="Or the buyer's upper limit.")] = None,
    tolerance: Annotated[float, typer.Option(metavar="PERCENT", help="Of packed items, that may truly miss it.")] = 5,
    confidence: Annotated[float, typer.Option(metavar="PERCENT", help="How sure the promise must be.")] = 90,
    target: Annotated[str | None, typer.Option(metavar="TRAIT", help="Which trait, if there are several.")] = None,
    signal: SignalOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the cut point that meets a buyer's tolerance, and the yield that it costs."""
    from sortline.calibrations import archive, upkeep
    from sortline.calibrations.tables import read_table

    from .upkeep_output import show_cutoff

    found = upkeep.cutoff(
        archive.load(calibration_file),
        read_table(lot),
        at_least=at_least,
        at_most=at_most,
        tolerance=tolerance / 100,
        confidence=confidence / 100,
        target=target,
        signal=signal,
    )
    show_cutoff(found, as_json)


def _refuse_existing(out: Path | None) -> None:
    if out and out.exists():
        raise InputError(f"{out}: this exists, and upkeep replaces no file. Give the new calibration a new name")
