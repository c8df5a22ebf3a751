"""The lab loop."""

import csv
import io
import json
from concurrent.futures import Future
from types import SimpleNamespace

import numpy as np
import openpyxl
import pytest

from sortline.calibrations.errors import InputError
from sortline.calibrations.tables import read_table
from sortline.calibrations.tables.write import band_names, write_csv
from sortline.drivers.actuator import Outcome
from sortline.service import wire
from sortline.service.client import Client
from sortline.service.ledger import diverting
from sortline.service.ledger.lab_sheet import read_sheet
from sortline.service.linefile.reading import read_line
from sortline.service.stages.sampling import Sampler
from sortline.service.supervisor import Supervisor
from tests.ledgers import Stream, commit
from tests.peers import wait_for
from tests.seeds import SEEDS

WITH_LAB = {"sample_outlet": "lab", "outlets": {"lab": {"distance_mm": 1200, "dwell_ms": 80}}}


def at_once(work, *arguments):
    (future := Future()).set_result(work(*arguments))
    return future


def picks(items, count, by_spectra):
    sampler, picked = Sampler(count, 10 * count, by_spectra, SimpleNamespace(submit=at_once)), []
    for first in range(0, len(items), 4):
        if (at := sampler.pick(items[first : first + 4])) is not None:
            picked.append(first + at)
        sampler.watch(items[first : first + 4])
    return picked


def test_samples_are_spread_over_the_range_and_still_come_when_the_lot_shifts():
    values = np.random.default_rng(0).normal(size=(4000, 1)).astype(np.float32)
    chosen = values[picks(values, 30, by_spectra=False), 0]
    assert len(chosen) == 30 and np.histogram(chosen, [-9, -1.5, -0.5, 0.5, 1.5, 9])[0].min() >= 4
    values[300:] += 50
    assert len(picks(np.concatenate([values, *[values[300:]] * 9]), 30, by_spectra=False)) == 30
    assert len(picks(np.ones((900, 1), np.float32), 30, by_spectra=False)) == 30
    bands = np.linspace(0, np.pi, 600)
    made_of = np.random.default_rng(1).normal(size=(4000, 3))  # two constituents, and a size that must not count
    spectra = (bands + 0.05 * made_of[:, :2] @ np.sin([3 * bands, 7 * bands])) * np.exp(made_of[:, 2:])
    spectra += 1e-5 * np.random.default_rng(2).normal(size=spectra.shape)
    spread = made_of[picks(spectra.astype(np.float32), 40, by_spectra=True)].std(axis=0)
    assert min(spread[:2]) > 1.2 > spread[2]


def test_a_line_with_no_calibration_makes_its_first(line_file, tomatoes, sortline, tmp_path):
    table = tomatoes(10_000, bands=48)  # so many that none comes twice
    with (tmp_path / "fruit.csv").open("w") as file:
        write_csv(dict(zip(band_names(table.axis), table.spectra.T, strict=True)), file)
    replay = {"kind": "replay", "table": "fruit.csv", "signal": "absorbance", "items": 10**6}
    path = line_file(
        calibrations=[],
        grades=[{"name": "all", "outlet": "recheck"}],
        sample_outlet="lab",
        sensors={"nir": replay | {"bands": None, "scans_per_item": None}},
        belt={"cup_pitch_mm": 25},
        outlets={"A": None, "B": None, "lab": {"distance_mm": 250, "dwell_ms": 20}},
        actuators={"gates": {"kind": "none", "pulse_timer_ms": None}},
        console={"port": 0},
    )
    line, arrived, true_ssc = read_line(path), [], table.numbers("ssc")

    def row_of(item):
        return (4 * item["item"] + item["lane"] - 1) % len(table)

    def ssc_of(item):
        return true_ssc[row_of(item)]

    def items():
        while client.wait(0):
            yield from block.items() if (block := client.receive(0)) else ()

    with Client(path) as client, Supervisor(line):
        sortline("lab", "divert", path, 20, "--apart-s", 0)
        arrived += [item for item in items() if (item["outlet"], item["outcome"]) == ("lab", "fired")]
        assert len(arrived) == 20
        rows = [row_of(item) for item in arrived]
        results = [f"{number};{table.numbers('ssc')[row]:.2f}" for number, row in enumerate(rows, 1)]
        (tmp_path / "lab.csv").write_text("\n".join(["Results", "Sample No;ssc", *results[::-1]]).replace(".", ","))
        assert "Took ssc for 20 samples" in sortline("lab", "values", path, "lab.csv").out
        printed = sortline("lab", "table", path)
        assert "--target ssc --signal absorbance" in printed.err
        (tmp_path / "table.csv").write_text(printed.out)
        found = read_table(tmp_path / "table.csv")
        np.testing.assert_allclose(found.spectra, table.spectra[rows], rtol=2e-7)
        np.testing.assert_allclose(found.numbers("ssc"), true_ssc[rows], atol=0.0051)
        options = "--target", "ssc", "--signal", "absorbance", "--method", "pls", "--no-report"
        sortline("calibrate", "table.csv", *options, "--out", "first.cal")
        sortline("ctl", path, "calibration", "first.cal")
        errors = []
        wait_for(
            lambda: (
                errors.extend(ssc - ssc_of(item) for item in items() if (ssc := item["estimates"].get("ssc")))
                or len(errors) > 100
            )
        )
        assert np.std(errors) < 0.5 * true_ssc.std()
        more = json.loads(sortline("lab", "divert", path, 12, "--apart-s", 0, "--watch", 40, "--json").out)["samples"]
    assert [sample["number"] for sample in more] == list(range(21, 33)) and more[0]["estimates"]["ssc"]
    assert "is sample 21" in sortline("explain", path, more[0]["item"], "--lane", more[0]["lane"]).out
    results = [f"{each['number']},{ssc_of(each)}" for each in more]
    (tmp_path / "more.csv").write_text("\n".join(["sample,ssc", *results]))
    sortline("lab", "values", path, "more.csv")
    (tmp_path / "table.csv").write_text(sortline("lab", "table", path, "--first", 21).out)
    assert "12 " in sortline("validate", "first.cal", "table.csv", "--no-report").out


def test_only_an_item_whose_gate_fired_is_numbered_and_doubt_ends_the_run(line_file, sortline, monkeypatch, tmp_path):
    line, stream = read_line(line_file(**WITH_LAB)), Stream()
    outcomes, orders = [Outcome.FIRED, Outcome.LATE, Outcome.FIRED, Outcome.FAILED], {}

    def worker(line, process, verb, timeout_s=0, **order):
        if verb == "divert" and order["count"] and order["ticket"] not in orders:
            rows, orders[order["ticket"]] = np.zeros(2, wire.ITEM), order
            rows["item"], rows["sample"][1], rows["outcome"] = order["ticket"], order["ticket"], outcomes.pop(0)
            lab = {"request": order["id"], "signal": None, "axis_unit": "nm", "axis": np.arange(900.0, 903).tobytes()}
            commit(line, [stream.publish(rows, np.ones((2, 1, 2), np.float32), lab=lab | {"spectrum": bytes(12)})])
        return {"problem": "", "diverted": True}

    monkeypatch.setattr(diverting, "ask", worker)
    printed = sortline("lab", "divert", line.path, 5, "--apart-s", 0, status=2)
    assert "gets no number" in printed.err and "Throw away whatever came after sample 2" in printed.err
    assert [order["last_missed"] for order in orders.values()] == [False, False, True, False]
    listed = sortline("lab", "list", line.path).out
    assert [(row["sample"], row["item"]) for row in csv.DictReader(io.StringIO(listed))] == [("1", "1"), ("2", "3")]

    assert "none of the 2 samples has a lab value" in sortline("lab", "table", line.path, status=2).err
    (tmp_path / "filled.csv").write_text("".join(map("{},{}\n".format, listed.splitlines(), ["Brix", "7.5", ""])))
    assert "Still without values: 2" in sortline("lab", "values", line.path, "filled.csv").out
    (tmp_path / "again.csv").write_text("sample,brix\n1,8\n2,9\n")
    assert "replaced: 1" in sortline("lab", "values", line.path, "again.csv").out
    assert "brix of sample 1 was 7.5" in sortline("changes", line.path).out
    assert [row["Brix"] for row in csv.DictReader(io.StringIO(sortline("lab", "table", line.path).out))] == ["8", "9"]


def test_diverting_is_refused_where_order_would_be_in_doubt(line_file, sortline):
    for changes, remedy in (
        ({}, "set sample_outlet"),
        ({"sample_outlet": "recheck"}, "takes nothing else"),
        ({"base": SEEDS}, "sortline extract"),
    ):
        assert remedy in sortline("lab", "divert", line_file(**changes), 5, status=2).err


@pytest.mark.parametrize(
    "text",
    [
        "sample,Brix,class\n1,7.5,red\n2,12,\n3,n/a,none\n",
        "Lab results\r\n\r\nclass;SAMPLE NO.;Brix;;\r\nred;001;7,5;;\r\n;;\r\n;2,0;12\r\nnone;#3;-\r\n",
        "\ufeffSample;Tomatoes\nSample_ID\tlot\tBrix\tclass\n1\t5\t 7.50 \tred\n2\t5\t12\n3\t5\t\tnone\n",
    ],
)
def test_lab_values_are_read_as_people_save_them(text, tmp_path):
    (tmp_path / "lab.csv").write_bytes(text.encode())
    expected = [(1, "Brix", "7.5"), (1, "class", "red"), (2, "Brix", "12"), (3, "class", "none")]
    assert sorted(read_sheet(tmp_path / "lab.csv", None, {1, 2, 3})) == expected


def test_lab_values_come_from_a_workbook_with_any_name_for_the_numbers(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["notes"])
    for row in ["Probe", "Brix"], [2, 7.125]:
        (book["values"] if "values" in book else book.create_sheet("values")).append(row)
    book.save(tmp_path / "lab.xlsx")
    assert read_sheet(tmp_path / "lab.xlsx", "probe", {1, 2}) == [(2, "Brix", "7.125")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,brix\n1,7\n", "has no column 'sample'"),
        ("sample,brix\n4,7\n", "line 2: there is no sample 4"),
        ("sample,brix\n1,7\n1,8\n", "sample 1 is on line 2 too"),
        ("sample,brix\n1,7\nmean,7\n", "'mean' is not a sample's number"),
        ("sample,brix\n1,7\n2,<0.5\n3,8\n", "line 3, column 'brix': '<0.5' is not a number"),
        ("sample;brix\n1;1,234\n", "could be 1234 or 1.234"),
        ("sample,brix\n1,7,5\n", "more cells than the header"),
        ("sample,brix,Brix\n1,7,8\n", "column 3 a short name of its own"),
        ("sample,brix\n1,\n", "has no lab values"),
        ("sample,dm\n1,11\n\nsample,vitc\n3,20\n", "line 4: a second table"),
        ("sample,Acid\n3,<0.5\n", "'<0.5' is not a number"),
    ],
)
def test_doubtful_lab_values_are_refused_with_the_cause(text, cause, tmp_path):
    (tmp_path / "lab.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_sheet(tmp_path / "lab.csv", None, {1, 2, 3}, quantities={"acid"})
