"""The commands that start a line file, and prove it on a simulated belt."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from sortline.calibrations.errors import InputError

from . import JsonOption, LineArgument, SeedOption


def init(
    kind: Annotated[Literal["fruit", "seeds"], typer.Argument(help="What the line sorts.")] = "fruit",
    out: Annotated[Path | None, typer.Option(metavar="LINE.toml", help="By default fruit.toml or seeds.toml.")] = None,
) -> None:
    """Write a commented line file to start from."""
    from importlib.resources import files

    out = out or Path(f"{kind}.toml")
    try:
        with out.open("xb") as file:
            file.write((files("sortline.service") / "examples" / f"{kind}.toml").read_bytes())
    except OSError as error:
        raise InputError(f"{out}: cannot be written: {error.strerror}. Give --out another name") from error
    print(f"Wrote {out}. Edit it to match the machine, then try: sortline commission {out}")


def commission(
    line_file: LineArgument,
    items: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="How many to feed: 1,000, or enough for each kind of fault.")
    ] = None,
    faults: Annotated[bool, typer.Option("--faults", help="Kill processes, spoil messages and so on.")] = False,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Run a line file on a simulated belt. Its real sensors and outputs are never touched."""
    import tempfile

    from ..linefile.reading import read_line

    line = read_line(line_file)

    from ..check import check_line
    from ..client import Block
    from ..commissioning.margins import Slack, fastest_belt
    from ..commissioning.twin import write_twin_with_notes
    from ..faults.injector import KINDS
    from ..faults.trial import ENDLESS_ITEMS, run_with_faults
    from ..tally import Tally
    from ..trial import print_result, run_trial

    with tempfile.TemporaryDirectory() as folder:
        twin, notes = write_twin_with_notes(line, Path(folder), items or (ENDLESS_ITEMS if faults else 1000))
        typer.echo("\n".join(notes), err=True)
        try:
            check_line(twin.path)
        except InputError as error:
            raise InputError(str(error).replace(str(twin.path), str(line.path))) from None
        slack = Slack(twin)
        score: dict[str, Any] | None
        if faults:
            tally, count = Tally(line.name), None if items else len(KINDS)

            def take(block: Block) -> None:
                tally.add(block)
                slack.add(block)

            score = run_with_faults(twin, seed, count, take, lambda news: typer.echo(news, err=True))
        else:
            tally, score = run_trial(twin, f"{line.name} on a simulated belt", quiet=True, on_block=slack.add)
    if not score or score["fed"] < (items or (1 if faults else 1000)):
        raise ChildProcessError("stopped before all the items had landed")
    score = {"faults_injected": 0} | score | {"slack_ms": slack.summary(), **fastest_belt(line), "notes": notes}
    print_result(tally, score, as_json)
    if not as_json:
        _print_margins(score)
    if score["wrong_outlet"] or score["unaccounted"]:
        raise typer.Exit(1)


def _print_margins(score: dict[str, Any]) -> None:
    for name in score["slack_ms"] | score["by_outlet"]:
        slack = score["slack_ms"].get(name, {}).get("min") is not None
        spare = (
            ", with {min:g} ms of slack at least (median {p50:g})".format(**score["slack_ms"][name]) if slack else ""
        )
        print(f"Outlet {name}: {score['by_outlet'].get(name, 0):,} landed{spare}.")
    if drops_ms := score.get("health_drops_ms"):
        print(f"{score['faults_injected']} faults. Health dropped within {max(drops_ms):.0f} ms of each death.")
    print("The geometry allows {fastest_belt_m_s:g} m/s. Beyond that, {fastest_belt_limit}.".format(**score))
