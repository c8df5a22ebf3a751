"""What choosing the lab samples saves, and what a transfer costs, with the default method on held-out folds."""

import sys
import tomllib

import numpy as np
from scipy.stats import gmean

from bench.method_tasks import DATA
from sortline.calibrations.tables import Table, read_table
from sortline.calibrations.training import calibrate
from sortline.calibrations.upkeep import select, transfer

PAIRS = 10
TRANSFERRED = ("moisture_pct", "protein_pct")


def run() -> dict[str, float]:
    tasks = tomllib.loads((DATA / "tasks.toml").read_text())["regression"]
    return {"half_samples_vs_pls": float(gmean([_half_samples(task) for task in tasks])), **_transfer()}


def _half_samples(task: dict) -> float:
    table, target, group = read_table(DATA / "spectra" / f"{task['table']}.csv"), task["target"], task.get("group")
    errors = []
    for training, test in _splits(table):
        labels = {group: training.labels(group)} if group else {}
        count = np.unique(labels[group]).size if group else len(training)
        chosen = select(Table(training.spectra, training.axis, labels), count // 2, group=group)  # sees no lab value
        calibration = calibrate(training.take(chosen.scans), target, group=group)
        errors.append(calibration.predict(test.spectra)[target] - test.numbers(target))
    ratio = _rmse(errors) / task["pls"]
    print(f"half of {task['table']}.{target}: {ratio:.3f}", file=sys.stderr)
    return ratio


def _transfer() -> dict[str, float]:
    table = read_table(DATA / "spectra" / "maize_three_instruments.csv")
    m5, mp5 = (table.take(table.labels("instrument") == name) for name in ("m5", "mp5"))
    moved, native = {name: [] for name in TRANSFERRED}, {name: [] for name in TRANSFERRED}
    covered, accepted = [], []
    for (old, _), (new, test) in zip(_splits(m5), _splits(mp5), strict=True):
        rows = select(Table(old.spectra, old.axis), PAIRS).rows
        scans = [Table(own.spectra[rows], own.axis, {"sample": own.labels("sample_id")[rows]}) for own in (old, new)]
        found = transfer(calibrate(old, TRANSFERRED), *scans, pair="sample").predict(test.spectra)
        rival = calibrate(new, TRANSFERRED).predict(test.spectra)
        accepted += list(found["status"] == "ok")
        for name in TRANSFERRED:
            truth = test.numbers(name)
            moved[name].append(found[name] - truth)
            native[name].append(rival[name] - truth)
            covered += list((found[f"{name}_low"] <= truth) & (truth <= found[f"{name}_high"]))
    for name in TRANSFERRED:
        print(f"transfer of {name}: RMSE {_rmse(moved[name]):.3f}, native {_rmse(native[name]):.3f}", file=sys.stderr)
    return {
        "transfer_vs_native": float(gmean([_rmse(moved[name]) / _rmse(native[name]) for name in TRANSFERRED])),
        "transfer_interval_coverage": float(np.mean(covered)),
        "transfer_accepted_share": float(np.mean(accepted)),
    }


def _splits(table: Table) -> list[tuple[Table, Table]]:
    folds = table.numbers("fold")
    return [(table.take(folds != fold), table.take(folds == fold)) for fold in np.unique(folds[folds >= 0])]


def _rmse(errors: list[np.ndarray]) -> float:
    return float(np.sqrt(np.mean(np.concatenate(errors) ** 2)))
