from pathlib import Path
from typing import Annotated

import typer

from . import GroupOption, JsonOption, NoReportOption, ReportOption, SeedOption, SignalOption


def calibrate(
    tables: Annotated[list[Path], typer.Argument(metavar="TABLE...", help="CSV, TSV or xlsx: spectra and lab values.")],
    target: Annotated[
        list[str], typer.Option(metavar="COL", help="A column of lab values. Repeat it for more traits.")
    ],
    out: Annotated[Path, typer.Option(metavar="NAME.cal", help="The calibration file to write.")],
    classes: Annotated[bool, typer.Option("--classes", help="The targets are classes, not quantities.")] = False,
    group: GroupOption = None,
    signal: SignalOption = None,
    method: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE.toml",
            help="auto (the default), a named recipe, a model's name, or a recipe file. "
            "With --preprocess or --components the default is pls.",
        ),
    ] = None,
    effort: Annotated[
        int | None, typer.Option(min=1, max=3, metavar="N", help="How hard auto searches: 1, 2 (the default) or 3.")
    ] = None,
    budget_us: Annotated[
        float | None,
        typer.Option(
            metavar="US", help="Microseconds that auto's blend may take for an item and trait; by default 50."
        ),
    ] = None,
    pretrain: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Cheap samples that --method pcnn learns from first.")
    ] = None,
    route: Annotated[
        str | None, typer.Option(metavar="COL", help="Fit a model for each class of this column, and learn to pick it.")
    ] = None,
    kennard_stone: Annotated[
        bool, typer.Option("--kennard-stone", help="Also report the error on a 3:1 Kennard-Stone split.")
    ] = False,
    preprocess: Annotated[
        str | None, typer.Option(metavar="STEPS", help="Such as snv,savgol:11:2:1. By default it is cross-validated.")
    ] = None,
    components: Annotated[
        int | None, typer.Option(min=1, max=200, metavar="N", help="By default they are cross-validated.")
    ] = None,
    crop: Annotated[
        tuple[float, float] | None, typer.Option(metavar="LOW HIGH", help="Use only this part of the axis.")
    ] = None,
    unit: Annotated[list[str] | None, typer.Option(help="The unit of each target, in order.")] = None,
    seed: SeedOption = 0,
    report_file: ReportOption = None,
    no_report: NoReportOption = False,
    as_json: JsonOption = False,
) -> None:
    """Build a calibration from lab tables, and measure its error by cross-validation."""
    from sortline.calibrations import archive, training
    from sortline.calibrations.tables import read_table

    from .training_output import progress_display, report, report_path

    archive.refuse_to_overwrite(out)
    page = report_path(out, report_file, no_report)
    with progress_display() as progress:
        calibration = training.calibrate(
            [read_table(path) for path in tables],
            target,
            classes=classes,
            group=group,
            signal=signal,
            method=method,
            pretrain=read_table(pretrain) if pretrain else None,
            route=route,
            kennard_stone=kennard_stone,
            preprocess=preprocess,
            components=components,
            effort=effort,
            budget_us=budget_us,
            crop=crop,
            units=unit or (),
            seed=seed,
            progress=progress,
        )
    archive.save(calibration, out)
    report(calibration, out, page, as_json)
