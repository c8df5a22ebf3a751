from pathlib import Path
from typing import Annotated, Literal

import typer

from sortline.calibrations.errors import InputError

from . import GroupOption, JsonOption, SeedOption, SignalOption


def demo(
    kind: Annotated[Literal["fruit", "seeds"], typer.Argument(help="What to sort.")] = "fruit",
    items: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="How many to feed. By default a minute's, or 1200 with --json."),
    ] = None,
    data: Annotated[Path | None, typer.Option(metavar="TABLE", help="Real spectra to calibrate on and stream.")] = None,
    target: Annotated[str | None, typer.Option(metavar="COL", help="The table's column of lab values.")] = None,
    group: GroupOption = None,
    signal: SignalOption = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="The calibration method.")] = "pls",
    seed: SeedOption = 0,
    keep: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="A new folder for the demo's files, to keep.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Calibrate, then sort on a simulated belt through the real processes."""
    import shutil
    import tempfile

    items = items or (1200 if as_json else 9000 if kind == "seeds" else 5400)  # a minute, to look at the page
    if (data is None) != (target is None):
        raise InputError("give --data and --target together")
    if kind == "seeds" and (data or group or signal):
        raise InputError("--data, --group and --signal are for the fruit demo: leave them out")
    if keep and keep.exists() and not (keep.is_dir() and not any(keep.iterdir())):
        raise InputError(f"{keep}: this exists and is not an empty folder. Give --keep a new name")
    typer.echo("Calibrating. The first run also compiles the kernels, which takes about half a minute.", err=True)

    from ..check import check_line
    from ..demo import RealTable, simulated_seeds, simulated_tomatoes
    from ..folders import run_dir
    from ..trial import print_result, run_trial
    from .training_output import describe

    with tempfile.TemporaryDirectory() as scratch:
        folder, real = keep or Path(scratch), None
        folder.mkdir(parents=True, exist_ok=True)
        if data and target:
            real = RealTable(folder, data, target, group, signal, items, method, seed)
            calibrations, title = [real.calibration], f"{data.name} on a simulated belt"
        elif kind == "seeds":
            calibrations, title = simulated_seeds(folder, items, method, seed), "Simulated maize seed"
        else:
            calibrations, title = [simulated_tomatoes(folder, items, method, seed)], "Simulated tomatoes"
        traits = [trait for calibration in calibrations for trait in calibration.traits]
        typer.echo("\n".join(map(describe, traits)), err=as_json)
        line, _ = check_line(folder / "line.toml")
        try:
            tally, score = run_trial(line, title, quiet=True, on_block=real.compare if real else None, show_secret=True)
        finally:
            shutil.rmtree(run_dir(line))
    figures = {"cross_validation": {trait.name: trait.figures["cross_validation"] for trait in traits}}
    streamed = real.figures() if real else {}
    print_result(tally, score and score | {"faults_injected": 0} | figures | streamed, as_json)
    if not as_json and score and kind == "seeds":
        lost = score["defaulted"].get("neighbour", 0)
        print(f"Good seeds lost beside an ejected one: {lost:,}.")
    if not as_json and streamed.get("streamed_rmse") is not None and streamed["estimates_compared"]:
        print(
            "On the {streamed_rows} streamed rows the RMSE is {streamed_rmse:.3g}. "
            "The line's estimates differ from `sortline predict` by {max_difference_from_predict:g} at most.".format(
                **streamed
            )
        )
