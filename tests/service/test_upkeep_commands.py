"""A season, as a user types it: choose samples, calibrate, transfer, validate, correct and cut."""

import io
import json
from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture
def plant(sortline, data):
    rows = pd.read_csv(data / "spectra/maize_three_instruments.csv")
    for name in "m5", "mp5":
        rows[(rows.instrument == name) & (rows.fold > 1)].to_csv(f"{name}.csv", index=False)
    later = rows[(rows.instrument == "mp5") & (rows.fold <= 1)]
    later.assign(protein_pct=later.protein_pct + 0.5).to_csv("later.csv", index=False)
    return sortline(*["calibrate", "m5.csv", "--target", "protein_pct", "--preprocess", "snv", "--out", "m5.cal"])


def test_a_season(sortline, plant):
    assert "fit for sorting: RPD" in plant.out
    assert "Predicted against measured" in Path("m5.html").read_text()
    original = Path("m5.cal").read_bytes()
    chosen = pd.read_csv(io.StringIO(sortline("select", "m5.csv", "--count", 10).out))
    assert pd.read_csv("m5.csv").sample_id[chosen.line - 2].tolist() == chosen.sample_id.tolist()
    pd.read_csv("mp5.csv").query("sample_id in @chosen.sample_id").to_csv("pairs.csv", index=False)
    printed = sortline("transfer", "m5.cal", "m5.csv", "pairs.csv", "--pair", "sample_id", "--out", "mp5.cal")
    assert "10 paired samples" in printed.out
    assert "Add --out" in sortline("validate", "mp5.cal", "later.csv", "--no-report").out
    (trait,) = json.loads(sortline("validate", "mp5.cal", "later.csv", "--out", "new.cal", "--json").out)["traits"]
    assert trait["tests"]["bias"]["value"] == pytest.approx(-0.5, abs=0.1)
    assert "Control chart" in Path("later-validation.html").read_text()
    assert "is not written" in sortline("validate", "new.cal", "later.csv", "--out", "none.cal", "--no-report").err
    assert not Path("none.cal").exists()
    cut = json.loads(sortline("cutoff", "new.cal", "later.csv", "--at-least", 9.2, "--json").out)["cut"]
    assert f"estimated at {cut} or more" in sortline("cutoff", "new.cal", "later.csv", "--at-least", 9.2).out
    assert "No cut" in sortline("cutoff", "new.cal", "later.csv", "--at-most", 2).out
    assert Path("m5.cal").read_bytes() == original


def test_bad_input_exits_2_and_changes_no_file(sortline, plant):
    files = {path: path.read_bytes() for path in Path().iterdir()}
    for command, cause in [
        ("transfer m5.cal m5.csv mp5.csv --pair sample_id --out m5.cal", "replaces no file"),
        ("transfer m5.cal m5.csv mp5.csv --pair fruit --out new.cal", "no column 'fruit'"),
        ("validate m5.cal later.csv --out ./m5.cal", "replaces no file"),
        ("validate m5.cal later.csv --report later.csv", "not a sortline report"),
        ("validate m5.cal later.csv --column lab", "--column brix=lab_brix"),
        ("validate m5.cal later.csv", "use transfer"),
        ("cutoff m5.cal m5.csv", "--at-least"),
        ("select m5.csv --count 0", "cannot choose 0"),
        ("calibrate m5.csv --target oil_pct --out a.html", "two names"),
        ("calibrate m5.csv --target oil_pct --out absent/a.cal", "no such folder"),
    ]:
        assert cause in sortline(*command.split(), status=2).err
    assert files == {path: path.read_bytes() for path in Path().iterdir()}
