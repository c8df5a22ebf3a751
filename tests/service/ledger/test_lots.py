"""Reports, exports, regrading and explaining, on items that a real plan graded."""

import csv
import io
import json
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import tomli_w

from sortline.calibrations.archive import save
from sortline.calibrations.status import Status
from sortline.calibrations.training import calibrate
from sortline.drivers.actuator import Outcome
from sortline.drivers.sensor import Descriptor
from sortline.service import wire
from sortline.service.ledger.history import History
from sortline.service.ledger.lots import lot_csv
from sortline.service.ledger.store import opened
from sortline.service.linefile.reading import read_line
from sortline.service.programs import Programs
from sortline.service.stages.plan import Plan
from tests.ledgers import Stream, commit

LOT = '=1+1,"<script>Müller</script>'
START_NS = 1_800_000_000 * 10**9  # 08:00 UTC
RED = [
    {"name": "red", "outlet": "A", "when": {"ripeness": ["red"]}},
    {"name": "rest", "outlet": "B", "when": {"ripeness": ["green", "pink"]}},
]


@pytest.fixture(scope="module")
def ripeness(tomatoes):
    return calibrate(tomatoes(150), "ripeness", classes=True, signal="absorbance", method="pls", preprocess="snv")


@pytest.fixture
def lot(line_file, tomatoes, ripeness, tmp_path):
    """600 items over three hours, with the spectra of the first 200. Item 0 is a repeat, 1 late and 2 saturated."""
    save(ripeness, tmp_path / "ripeness.cal")
    line = read_line(line_file(calibrations=["tomato.cal", "ripeness.cal"], allow_unfit=True))
    programs, table, entries, stream = Programs(line, "nir"), tomatoes(600), [], Stream()
    program, stored = programs.at_start()
    programs.write_draft(program, stored)
    History(line, entries.append).copy("worker.nir", [each.model_dump() for each in stored.changes])
    plan, spectra = Plan(line, program), table.spectra.astype(np.float32)
    plan.bind(Descriptor(axis=tuple(table.axis.values), axis_unit="nm", signal="absorbance", live=False))
    rows = np.zeros(600, wire.ITEM)
    rows["item"], rows["lane"], rows["outcome"] = np.arange(600), 1 + np.arange(600) % 4, Outcome.FIRED
    rows["outcome"][:2], rows["status"][2] = (Outcome.REPEAT, Outcome.LATE), Status.SATURATED
    rows, results = plan.grade(rows, spectra, None)
    legend = plan.legend | {"lot": LOT}
    for first in range(0, 600, 100):
        part = slice(first, first + 100)
        commit(line, [stream.publish(rows[part], results[part], legend=legend, unix_ns=START_NS + first * 18 * 10**9)])
    header = {"sensor": "nir", "legend": legend, "unix_ns": START_NS, "axis_unit": "nm", "signal": "absorbance"}
    kept = wire.Message(wire.SPECTRA, header | {"axis": table.axis.values.tobytes()}, rows[:200], spectra[:200])
    commit(line, [stream.block(7)], entries=entries, spectra=[kept])
    grades = np.array([*legend["grades"], ""])[rows["grade"].clip(max=2)]
    return SimpleNamespace(line=line, rows=rows, results=results, grades=grades, spectra=spectra, legend=legend)


def test_the_pack_out_counts_what_the_items_say(lot, sortline, tmp_path):
    listed = json.loads(sortline("lots", lot.line.path, "--json").out)["lots"]
    assert {each["name"]: each["items"] for each in listed} == {LOT: 599, "": 7}
    assert LOT in sortline("lots", lot.line.path).out
    found = json.loads(sortline("lot", lot.line.path, LOT, "--json", "--html", "lot.html").out)
    assert found["by_grade"] == Counter(lot.grades[1:]) and found["by_lane"]["3"] == Counter(lot.grades[2::4])
    assert (found["repeats"], found["missed"], found["ungraded"]["saturated"]) == (1, {"late": 1}, 1)
    ssc, _, ripeness = lot.results[1:][lot.grades[1:] != "", :, 0].T.astype(float)
    expected = [ssc.mean(), ssc.std(ddof=1), ssc.min(), *np.percentile(ssc, [5, 50, 95]), ssc.max()]
    assert list(found["quantities"]["ssc"].values()) == pytest.approx(expected, abs=0.03)
    assert list(found["classes"]["ripeness"].values()) == np.bincount(ripeness.astype(int)).tolist()
    page = (tmp_path / "lot.html").read_text()
    assert "&lt;script&gt;Müller" in page and "<script" not in page and "http://" not in page
    assert "premium to A: ssc from 7, vitc from 25" in page and "tomato.cal" in page
    assert f"The newest are '', {LOT!r}" in sortline("lot", lot.line.path, "other", status=2).err


def test_the_export_has_every_item_exactly_and_no_formula(lot, sortline, tmp_path):
    sortline("lot", lot.line.path, LOT, "--csv", "lot.csv")
    text = (tmp_path / "lot.csv").read_text("utf-8-sig")
    assert text == "".join(lot_csv(lot.line, LOT))
    rows = list(csv.DictReader(io.StringIO(text)))
    assert {row["lot"] for row in rows} == {"'" + LOT}
    assert [(int(row["item"]), row["grade"]) for row in rows] == list(enumerate(lot.grades))
    np.testing.assert_array_equal(np.float32([row["vitc"] or "nan" for row in rows]), lot.results[:, 1, 0])
    assert rows[9]["ripeness"] == lot.legend["classes"]["ripeness"][int(lot.results[9, 2, 0])]
    assert (rows[100]["time"], rows[100]["rules"]) == ("2027-01-15T08:30:00.000Z", lot.legend["rules"])
    assert [rows[2][name] for name in ("status", "outlet", "ripeness")] == ["saturated", "recheck", ""]


def test_regrading_gives_what_the_line_would_have(lot, sortline, tomatoes, tmp_path):
    def regrade(*options, status=0, name=LOT):
        printed = sortline("regrade", lot.line.path, name, "--json", *options, status=status)
        return printed.err if status else json.loads(printed.out)

    same = regrade("--rules", lot.line.path)
    assert same["was"] == same["would_be"] == Counter(lot.grades[1:]) and not same["moves"]
    (tmp_path / "red.toml").write_text(tomli_w.dumps({"grades": RED}))
    is_red = lot.results[:, 2, 0] == lot.legend["classes"]["ripeness"].index("red")
    assert regrade("--rules", "red.toml")["would_be"]["red"] == (is_red & (lot.grades != ""))[1:].sum() > 0
    assert "no calibration gives 'ripeness'" in regrade("--rules", "red.toml", name="", status=2)

    (tmp_path / "draft.toml").write_text(tomli_w.dumps({"grades": [{"name": "all", "outlet": "not built yet"}]}))
    assert regrade("--calibration", "tomato.cal", "--rules", "draft.toml")["would_be"]["all"] > 150
    assert not regrade("--calibration", "tomato.cal")["moves"]
    table = tomatoes(150)
    table.columns["ssc"] += 1
    options = {"signal": "absorbance", "method": "pls", "preprocess": "snv,savgol:9:2:1"}
    save(calibrate(table, ["ssc", "vitc"], **options), tmp_path / "high.cal")
    found, (ssc, vitc, _) = regrade("--calibration", "high.cal"), lot.results[:200, :, 0].T
    assert (found["items"], found["lot_items"]) == (200, 599)
    assert found["would_be"]["premium"] == ((ssc >= 6) & (vitc >= 25) & (lot.grades[:200] != "")).sum()
    assert found["would_be"]["premium"] > found["was"]["premium"]
    assert "no spectra of the rest" in sortline("regrade", lot.line.path, LOT, "--calibration", "high.cal").out
    assert "spectra on" in regrade("--calibration", "high.cal", name="", status=2)


def test_a_lot_that_began_during_a_gap_shows_the_gap(lot, sortline):
    with opened(lot.line, write=True) as database, database:
        database.execute("UPDATE spans SET change = 'c' WHERE lot = ?", (LOT,))
        database.execute("INSERT INTO changes VALUES (99, 'worker.nir', 'c', ?, '', '', '', '')", (START_NS - 50,))
        for first_ns in START_NS - 300, START_NS - 100:
            database.execute("INSERT INTO gaps VALUES (NULL, ?, ?, 7, '')", (first_ns, first_ns + 90))
    assert json.loads(sortline("lot", lot.line.path, f"{LOT} ", "--json").out)["gap_items"] == 7


def test_an_item_is_explained(lot, sortline):
    def explain(item, status=0):
        return "".join(sortline("explain", lot.line.path, item, "--lane", 1 + item % 4, status=status))

    item = min(np.flatnonzero(lot.grades == "premium"), key=lambda at: lot.results[at, 0, 0])
    text = explain(item)
    assert f"ssc: {lot.results[item, 0, 0]:.6g}" in text and "The cut point 7 is nearer" in text
    assert "premium, by the rule for ssc from 7, vitc from 25" in text and "Outlet A: its gate fired" in text
    assert "tomato.cal" in text and "with a probability of" in text
    assert "because the sensor was saturated" in explain(2) and "too late for its gate" in explain(1)
    assert "has no item 600 on lane 1" in explain(600, status=2)
