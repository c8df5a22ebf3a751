from pathlib import Path
from typing import Annotated

import typer

from . import GroupOption, JsonOption, NoReportOption, ReportOption, SeedOption, SignalOption


def import_model(
    model: Annotated[Path, typer.Argument(metavar="MODEL.onnx", help="A model with one input: rows of spectra.")],
    table: Annotated[
        Path, typer.Argument(metavar="TABLE", help="Typical spectra on the model's axis, and lab values if any.")
    ],
    target: Annotated[list[str], typer.Option(metavar="COL", help="The trait of each output column, in order.")],
    preprocess: Annotated[str, typer.Option(metavar="STEPS", help="What the model's input has been through, or none.")],
    out: Annotated[Path, typer.Option(metavar="NAME.cal", help="The calibration file to write.")],
    classes: Annotated[
        list[str] | None, typer.Option("--class", metavar="NAME", help="A classifier's classes, in order.")
    ] = None,
    output: Annotated[str | None, typer.Option(metavar="NAME", help="Which output, if the model has several.")] = None,
    group: GroupOption = None,
    signal: SignalOption = None,
    unit: Annotated[list[str] | None, typer.Option(help="The unit of each target, in order.")] = None,
    seed: SeedOption = 0,
    report_file: ReportOption = None,
    no_report: NoReportOption = False,
    as_json: JsonOption = False,
) -> None:
    """Make a calibration of an ONNX model trained elsewhere."""
    from sortline.calibrations import archive, training
    from sortline.calibrations.tables import read_table

    from .training_output import report, report_path

    archive.refuse_to_overwrite(out)
    page = report_path(out, report_file, no_report)
    calibration = training.import_model(
        model,
        read_table(table),
        target,
        preprocess=preprocess,
        classes=classes or (),
        output=output,
        group=group,
        signal=signal,
        units=unit or (),
        seed=seed,
    )
    archive.save(calibration, out)
    report(calibration, out, page, as_json)
