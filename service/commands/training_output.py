"""What the commands that write a calibration show: progress while they work, and its figures afterwards."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer
from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

from sortline.calibrations.calibration import Calibration
from sortline.calibrations.errors import InputError
from sortline.calibrations.manifest import Trait, verdict_in_words
from sortline.calibrations.wording import STAGES, score

LOG_INTERVAL_S = 5


@contextmanager
def progress_display() -> Iterator[Callable[[str, int, int], None]]:
    """A bar on a terminal, and a line every few seconds in a log."""
    console, logged_at_s = Console(stderr=True), time.monotonic()
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("reading")

        def show(what: str, done: int, total: int) -> None:
            nonlocal logged_at_s
            bar.update(task, description=escape(what), completed=done, total=total)
            if not console.is_terminal and time.monotonic() - logged_at_s > LOG_INTERVAL_S:
                typer.echo(f"{what}: {done} of {total} fits done", err=True)
                logged_at_s = time.monotonic()

        yield show


def report_path(out: Path, asked: Path | None, no_report: bool) -> Path | None:
    """Where the report goes. It is checked before the work, so that none is lost."""
    if no_report:
        return None
    from sortline.calibrations.report import refuse_to_overwrite

    page = asked or out.parent / f"{out.stem}.html"
    if page.resolve() == out.resolve():
        raise InputError(f"{out}: the calibration and its report need two names. End the calibration's in .cal")
    refuse_to_overwrite(page)
    return page


def report(calibration: Calibration, out: Path, page: Path | None, as_json: bool) -> None:
    if page:
        from sortline.calibrations.report import calibration_report, save

        save(calibration_report(calibration, out.name), page)
    record: dict[str, Any] = calibration.provenance
    if count := record["unusable_rows"]:
        places = "; ".join(record["first_unusable_rows"])
        typer.echo(f"Left out {count} rows whose spectrum is flat or has empty bands: {places}", err=True)
    if count := record.get("rows_given_their_groups_value"):
        typer.echo(f"{count} rows without a lab value took that of their {record['group']}.", err=True)
    if how := record.get("repeats_recognised_by"):
        typer.echo(f"Repeated scans were recognised by {how}, and kept in one fold. --group overrides this.", err=True)
    if calibration.signal is None:
        typer.echo("Without --signal this predicts tables and replays, but a live sensor will refuse it.", err=True)
    if as_json:
        traits = list(map(as_record, calibration.traits))
        print(json.dumps({"out": str(out), "report": page and str(page), "traits": traits}))
    else:
        print(*map(describe, calibration.traits), f"Wrote {out} ({calibration.axis})", sep="\n")
        if page:
            print(f"Wrote {page}")


def as_record(trait: Trait) -> dict[str, Any]:
    return trait.model_dump() | {"verdict": trait.verdict}


def describe(trait: Trait) -> str:
    lines = [f"{words}: {_figures(trait.figures[stage])}" for stage, words in STAGES.items() if stage in trait.figures]
    if trait.figures.keys() & {"transfer", "correction"}:
        del lines[1:]  # the others are of the calibration that it came from
    if not lines:
        lines = ["no lab values, so its error is unknown and it gives no interval"]
    elif trait.half_interval is not None:
        lines[0] += f", 90 % within ±{trait.half_interval:.3g} {trait.unit}".rstrip()
    lines.append(verdict_in_words(trait.quoted_figures))
    return "\n  ".join([f"{trait.name}: {trait.samples} rows; {trait.model}", *lines])


def _figures(figures: Any) -> str:
    formats = {
        "accuracy": "accuracy {:.1%}",
        "kappa": "kappa {}",
        "rmse": "RMSE {:.3g}",
        "r2": "R² {:.2f}",
        "rpd": "RPD {}",
    }
    figures = figures | {name: score(figures[name]) for name in ("kappa", "rpd") if name in figures}
    return ", ".join(text.format(figures[name]) for name, text in formats.items() if name in figures)
