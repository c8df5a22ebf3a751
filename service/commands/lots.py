"""The commands that read the ledger: lots, changes, regrading, and one item."""

import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from sortline.calibrations.errors import InputError

from . import JsonOption, LineArgument

LotArgument = Annotated[str, typer.Argument(metavar="LOT", help='Its name, or "" for the items of no lot.')]
MOST_MATCHES = 10


def lots(line_file: LineArgument, as_json: JsonOption = False) -> None:
    """List the lots in the ledger, newest first."""
    from ..ledger.lots import lots
    from ..ledger.words import lot_title, when
    from ..linefile.reading import read_line

    found = lots(read_line(line_file))
    if as_json:
        print(json.dumps({"lots": [each._asdict() for each in found]}))
    elif found:
        rows = [(lot_title(name), when(first), when(last), f"{items:,}") for name, first, last, items in found]
        print_table(("lot", "from", "to", "items"), rows)
    else:
        print("The ledger has no items yet.")


def lot(
    line_file: LineArgument,
    name: LotArgument,
    html: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write the whole report.")] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write a row an item; - for standard output.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show a lot's pack-out, write its report, or export its items."""
    from ..ledger import words
    from ..ledger.lots import lot_csv, lot_report_html
    from ..ledger.packout import NO_GRADE, pack_out
    from ..linefile.reading import read_line

    line = read_line(line_file)
    found = pack_out(line, name)
    if html:
        _write(html, [lot_report_html(line, name)], "utf-8")
    if csv:
        _write(csv, lot_csv(line, name), "utf-8-sig")  # or Excel garbles names
    for gap in found.gaps:
        typer.echo(f"Gap at {words.when(gap.from_unix_ns)}. {words.gap_words(gap)}.", err=True)
    if Path("-") in (html, csv):
        return
    if as_json:
        print(json.dumps(found.summary()))
        return
    print(f"Lot {words.lot_title(name)}: {words.when(found.first_unix_ns)} to {words.when(found.last_unix_ns)}")
    counts = [(grade, items) for grade, items in found.by_grade.items() if grade]
    counts += [(f"{NO_GRADE}: {status}", items) for status, items in found.ungraded.most_common()]
    rows = [(title, f"{items:,}", words.share(items, found.items)) for title, items in [*counts, ("all", found.items)]]
    print_table(("grade", "items", "share"), rows)
    for outcome, items in found.missed.most_common():
        print(f"{items:,} missed their outlet ({outcome}).")


def regrade(
    line_file: LineArgument,
    name: LotArgument,
    rules: Annotated[Path | None, typer.Option(metavar="RULES.toml", help="With [[grades]] tables.")] = None,
    calibrations: Annotated[
        list[Path] | None,
        typer.Option("--calibration", metavar="NAME.cal", help="Needs the lot's spectra; may repeat."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show what a past lot would have given under other rules or another calibration."""
    from ..ledger.packout import NO_GRADE
    from ..ledger.regrade import regrade
    from ..ledger.words import share
    from ..linefile.reading import read_grades, read_line
    from ..stages.program import Loaded

    if not (rules or calibrations):
        raise InputError("give --rules, --calibration or both")
    grades, loaded = read_grades(rules) if rules else None, [Loaded.read(path) for path in calibrations or ()]
    found = regrade(read_line(line_file), name, grades, loaded)
    items, moves = found.was.total(), found.moves.most_common()
    if as_json:
        listed = [{"was": was, "would_be": would_be, "items": count} for (was, would_be), count in moves]
        print(json.dumps(vars(found) | {"items": items, "moves": listed}))
        return
    rows = [
        (grade or NO_GRADE, *(f"{each[grade]:,} ({share(each[grade], items)})" for each in (found.was, found.would_be)))
        for grade in sorted({**found.was, **found.would_be}, key=lambda grade: not grade)
    ]
    print_table(("grade", "was", "would be"), rows)
    print(f"{found.moves.total():,} of {items:,} items would have another grade{':' if moves else '.'}")
    for (was, would_be), count in moves:
        print(f"  {count:,} from {was or NO_GRADE} to {would_be or NO_GRADE}")
    if items < found.lot_items:
        print(
            f"The lot has {found.lot_items:,} items. The ledger has no {'spectra' if loaded else 'rows'} of the rest."
        )


def explain(
    line_file: LineArgument,
    item: Annotated[int, typer.Argument(min=0, max=2**62, metavar="ITEM", help="As `tail` and a lot's CSV number it.")],
    lane: Annotated[int, typer.Option(min=1, max=65535, metavar="N")] = 1,
    lot: Annotated[str | None, typer.Option(metavar="NAME", help="Only in this lot.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Look up one item in the ledger, and say why it went where it did."""
    from ..ledger.explain import find_items
    from ..linefile.reading import read_line

    if not (found := find_items(read_line(line_file), lane, item, lot, MOST_MATCHES)):
        within = "" if lot is None else f" in lot {lot!r}"
        raise InputError(
            f"the ledger has no item {item} on lane {lane}{within}. Check --lane, and `sortline changes` for gaps"
        )
    if len(found) > 1:
        typer.echo(
            f"Numbers start again with the driver. Here are the newest {len(found)}; --lot narrows them.", err=True
        )
    print(json.dumps({"items": found}) if as_json else "\n\n".join("\n".join(each["explanation"]) for each in found))


def changes(
    line_file: LineArgument,
    last: Annotated[int, typer.Option(min=1, max=10**9, metavar="N", help="The newest changes, and gaps.")] = 50,
    as_json: JsonOption = False,
) -> None:
    """List the changes to the line with their time and source, and the ledger's gaps."""
    from ..ledger import log
    from ..ledger.store import opened
    from ..ledger.words import gap_words, when
    from ..linefile.reading import read_line

    with opened(read_line(line_file)) as database:
        made, gaps = log.changes(database, last), log.gaps(database, last)
    if as_json:
        print(json.dumps({"changes": made, "gaps": [gap._asdict() for gap in gaps]}))
        return
    events = [(each["unix_ns"], f"{each['what']} ({each['source']}; {each['processes']})") for each in made]
    events += [(gap.from_unix_ns, f"GAP. {gap_words(gap)}") for gap in gaps]
    print("\n".join(f"{when(unix_ns)}  {text}" for unix_ns, text in sorted(events)) or "The ledger has no changes yet.")


def print_table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(titles[0], *(Column(title, justify="right") for title in titles[1:]), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    Console(highlight=False, markup=False, emoji=False, width=1000).print(table)


def _write(path: Path, parts: Iterable[str], encoding: str) -> None:
    if path == Path("-"):
        sys.stdout.writelines(parts)
        return
    try:
        with path.open("w", encoding=encoding, newline="") as file:
            file.writelines(parts)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error
    typer.echo(f"Wrote {path}.", err=True)
