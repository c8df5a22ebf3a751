from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from . import GroupOption, JsonOption, SeedOption, SignalOption

if TYPE_CHECKING:
    from sortline.calibrations.manifest import Trait


def calibrate(
    tables: Annotated[list[Path], typer.Argument(metavar="TABLE...", help="CSV, TSV or xlsx: spectra and lab values.")],
    target: Annotated[
        list[str], typer.Option(metavar="COL", help="A column of lab values. Repeat it for more traits.")
    ],
    out: Annotated[Path, typer.Option(metavar="NAME.cal", help="The calibration file to write.")],
    classes: Annotated[bool, typer.Option("--classes", help="The targets are classes, not quantities.")] = False,
    group: GroupOption = None,
    signal: SignalOption = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="The calibration method.")] = "pls",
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
    as_json: JsonOption = False,
) -> None:
    """Build a calibration from lab tables, and measure its error by cross-validation."""
    import json

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    from sortline.calibrations import archive, training
    from sortline.calibrations.tables import read_table

    archive.refuse_to_overwrite(out)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("reading")
        calibration = training.calibrate(
            [read_table(path) for path in tables],
            target,
            classes=classes,
            group=group,
            signal=signal,
            method=method,
            preprocess=preprocess,
            components=components,
            crop=crop,
            units=unit or (),
            seed=seed,
            progress=lambda what, done, total: bar.update(task, description=escape(what), completed=done, total=total),
        )
    archive.save(calibration, out)
    if count := calibration.provenance["unusable_rows"]:
        first: Any = calibration.provenance["first_unusable_rows"]
        typer.echo(f"Left out {count} rows whose spectrum is flat or has empty bands: {'; '.join(first)}", err=True)
    if signal is None:
        typer.echo("Without --signal this predicts tables and replays, but a live sensor will refuse it.", err=True)
    if as_json:
        print(json.dumps({"out": str(out), "traits": [trait.model_dump() for trait in calibration.traits]}))
    else:
        print(*map(describe, calibration.traits), f"Wrote {out} ({calibration.axis})", sep="\n")


def describe(trait: "Trait") -> str:
    figures: Any = trait.figures["cross_validation"]
    if trait.classes:
        error = f"accuracy {figures['accuracy']:.1%}, kappa {figures['kappa']:.2f}"
    else:
        error = (
            f"RMSE {figures['rmse']:.3g}, R² {figures['r2']:.2f}, RPD {figures['rpd']:.1f}, "
            f"90 % within ±{trait.half_interval:.3g} {trait.unit}"
        )
    return f"{trait.name}: {trait.samples} rows; {trait.model}\n  cross-validated {error}".rstrip()
