"""What the upkeep commands print."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import typer

from sortline.calibrations.calibration import Calibration
from sortline.calibrations.tables import Table, write_csv
from sortline.calibrations.upkeep.cutting import Cutoff
from sortline.calibrations.upkeep.result import TraitValidation, Validation
from sortline.calibrations.upkeep.selecting import Selection
from sortline.calibrations.wording import FINDINGS, number

from .training_output import as_record, describe


def show_selection(table: Table, selection: Selection) -> None:
    if count := selection.passed_over.size:
        places = "; ".join(table.place(row) for row in selection.passed_over[:10])
        typer.echo(f"Passed over {count} rows that are spoiled or far from all others: {places}", err=True)
    chosen = table.take(selection.rows)
    columns: dict[str, Any] = {"rank": range(1, len(chosen) + 1), "line": chosen.lines}
    for name, cells in chosen.columns.items():
        while name in columns:
            name += "_input"
        columns[name] = cells
    write_csv(columns, sys.stdout)


def show_validation(validation: Validation, out: Path | None, page: Path | None, as_json: bool) -> None:
    if count := validation.trained_on:
        typer.echo(
            f"Left out {count} rows that the calibration learnt from. There may be more: give only new ones.", err=True
        )
    if as_json:
        files = {"out": out and str(out), "report": page and str(page)}
        print(json.dumps(files | {"traits": [_validation_record(result) for result in validation.traits]}))
        return
    for result in validation.traits:
        print(*_validation_lines(result), sep="\n  ")
    if not out and any(result.offer for result in validation.traits):
        print("Add --out NEW.cal to write the corrected calibration.")
    for path in filter(None, (out, page)):
        print(f"Wrote {path}")


def show_transfer(calibration: Calibration, out: Path, as_json: bool) -> None:
    record: dict[str, Any] = calibration.provenance
    change = record["changes"][-1]
    if as_json:
        print(json.dumps({"out": str(out), "traits": list(map(as_record, calibration.traits)), "transfer": change}))
        return
    print(f"{change['samples']} paired samples. Held-out estimates move by this share of their spread:")
    for name, error in change["added_error_by_method"].items():
        print(f"  {name:15} {error:7.1%}" + "  chosen" * (name == change["method"]))
    print(*map(describe, calibration.traits), f"Wrote {out}", sep="\n")
    print("Pairs show the instrument as it was when they were scanned. Follow it with sortline validate.")


def show_cutoff(found: Cutoff, as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(found)))
        return
    misses, packs = ("under", "or more") if found.is_lower_limit else ("over", "or less")
    spec = f"{misses} {found.limit:g}"
    if found.cut is None:
        lines = [f"No cut gives a pack in which at most {100 * found.tolerance:g}% have {found.trait} {spec}."]
    else:
        lines = [
            f"Pack items whose {found.trait} is estimated at {found.cut:.10g} {packs}.",
            f"Truly {spec}: {found.out_of_spec:.1%} of those packed, "
            f"and at most {found.out_of_spec_bound:.1%} with {found.confidence:.0%} confidence",
            f"Yield: {found.packed:.1%} of the lot is packed; {found.good_lost:.1%} is good and is not",
        ]
    lines.append(f"{found.lot_in_spec:.1%} of the lot truly meets the limit")
    if found.distrusted:
        lines.append(f"{found.distrusted:.1%} of the lot are outliers or spoiled scans, which are never packed")
    if found.out_of_spec_at_limit is not None:
        lines.append(f"A cut at {found.limit:g} itself would leave {found.out_of_spec_at_limit:.1%} of the pack {spec}")
    print(*lines, sep="\n  ")


def _validation_lines(result: TraitValidation) -> list[str]:
    figures, trait = result.figures, result.trait
    error = f"accuracy {figures['accuracy']:.1%}" if trait.classes else f"RMSE {number(figures['rmse'])} {trait.unit}"
    lines = [f"{trait.name}: {len(result.places)} samples, {error.rstrip()}"]
    for name, finding in result.findings.items():
        words = "significant" if finding.significant else "within chance"
        lines.append(
            f"{FINDINGS[name]} {number(finding.value)}, expected {finding.expected}: {words} (p {finding.p:.2g})"
        )
    for rule, samples in (result.alarms or {}).items():
        lines.append(f"Control chart, {rule}: {len(samples)}, first at {result.places[samples[0]]}")
    return [*lines, *result.advice]


def _validation_record(result: TraitValidation) -> dict[str, Any]:
    offer = result.offer
    return {
        "name": result.trait.name,
        "outcome": result.outcome,
        "samples": len(result.places),
        "distrusted": result.distrusted,
        "figures": result.figures,
        "tests": {name: asdict(test) | {"significant": test.significant} for name, test in result.findings.items()},
        "alarms": {rule: [result.places[at] for at in samples] for rule, samples in (result.alarms or {}).items()},
        "correction": offer and {key: getattr(offer, key) for key in ("kind", "intercept", "slope", "rmse")},
    }
