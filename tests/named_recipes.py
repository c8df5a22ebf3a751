"""A real table for each named recipe, and its calibration, trained once a test session."""

from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from sortline.calibrations.tables import read_table
from sortline.calibrations.training import calibrate


@dataclass(frozen=True)
class Case:
    table: str
    target: str
    options: dict = field(default_factory=dict)
    row_step: int = 1
    pretrain: tuple[str, str, str] | None = None  # a column, and its label on the real rows and on the cheap ones


# The one vitamin C table holds next to no signal, so tomato-vc learns sugar instead.
CASES = {
    "tomato-ssc": Case("tomato_pulp_brix", "ssc_brix", {"group": "sample_id"}),
    "tomato-vc": Case("grape_sugar", "sugar_g_l"),
    "citrus-ssc": Case("grape_sugar", "sugar_g_l"),
    "seed-vigor": Case("rice_ageing_b", "ageing_h", {"classes": True}, row_step=4),
    "seed-moisture": Case("maize_bulk", "moisture_pct"),
    "pcnn": Case("maize_three_instruments", "moisture_pct", {"group": "sample_id"}, 1, ("instrument", "mp5", "m5")),
}


@cache
def tables(data, recipe):
    """The training table, the new rows that training never sees (fold 0), and the pretraining table or None."""
    case = CASES[recipe]
    table, cheap = read_table(data / "spectra" / f"{case.table}.csv"), None
    table = table.take(np.arange(0, len(table), case.row_step))
    if case.pretrain:
        column, real_label, cheap_label = case.pretrain
        cheap = table.take((table.labels(column) == cheap_label) & (table.numbers("fold") != 0))
        table = table.take(table.labels(column) == real_label)
    new = table.numbers("fold") == 0
    return table.take(~new), table.take(new), cheap


@cache
def trained(data, recipe, shuffled=False):
    """`data` is the fixture of that name. `shuffled` deals the lab values out at random among the samples."""
    case, (table, _, cheap) = CASES[recipe], tables(data, recipe)
    if shuffled:
        samples = table.labels(case.options["group"]) if "group" in case.options else np.arange(len(table))
        _, first_rows, sample_of_row = np.unique(samples, return_index=True, return_inverse=True)
        values = table.labels(case.target)[np.random.default_rng(0).permutation(first_rows)[sample_of_row]]
        table = replace(table, columns={**table.columns, case.target: values.tolist()})
    return calibrate(table, case.target, method=recipe, pretrain=cheap, **case.options)
