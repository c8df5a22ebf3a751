"""calibrate, predict and import, from the arguments that a user types to what is printed."""

import io
import json
import os
import subprocess
import sys

import numpy as np
import onnx
import pandas as pd
import pytest
from skl2onnx import to_onnx
from sklearn.linear_model import Ridge

from sortline.calibrations.tables import read_table


def rows_of(text):
    return pd.read_csv(io.StringIO(text))


def trait_of(printed):
    return json.loads(printed.out.splitlines()[-1])["traits"][0]


def test_a_forest_predicts_in_a_new_process_without_any_training_library(sortline, data, tmp_path):
    table = tmp_path / "peaches.csv"
    table.write_text((data / "spectra/peach_brix.csv").read_text().replace("sample_id", "pêche"), "utf-8")
    (tmp_path / "own.toml").write_text('preprocess = "msc"\n[model]\nname = "weighted-forest"\ntrees = 10')
    printed = sortline("calibrate", table, "--target", "SSC_Brix", "--method", "own.toml", "--out", "p.cal")
    assert "msc; a weighted forest of 10 trees" in printed.out
    assert "--signal" in printed.err
    blocked = "import sys; sys.modules.update(dict.fromkeys(['sklearn', 'onnx', 'jax'])); import sortline.service.cli"
    command = [sys.executable, "-c", f"{blocked} as cli; cli.main()", "predict", "p.cal", table]
    ascii_locale = os.environ | {"PYTHONIOENCODING": "ascii"}
    rows = rows_of(subprocess.run(command, capture_output=True, encoding="utf-8", env=ascii_locale, check=True).stdout)
    assert "pêche" in rows
    assert list(rows)[-5:] == ["ssc_brix_reference", "ssc_brix", "ssc_brix_low", "ssc_brix_high", "status"]
    assert len(rows) == 50
    assert rows.ssc_brix.corr(rows.ssc_brix_reference) > 0.8


@pytest.mark.parametrize(
    ("saved", "saved_options", "clean", "clean_options"),
    [
        ("grapes_semicolons.csv", ["Sugar content (g/l)"], "grape_sugar.csv", ["sugar_g_l"]),
        ("tomato_micronir.csv", ["Brix"], "tomato_pulp_brix.csv", ["ssc_brix"]),
        ("mango_workbook.xlsx", ["Vit C (mg/100g)"], "mango_vitamin_c.csv", ["vitc_mg_100g"]),
    ],
)
def test_a_file_as_its_owner_saved_it_gives_what_the_clean_one_does(
    sortline, data, saved, saved_options, clean, clean_options
):
    results = []
    for table, options in (data / "as-saved" / saved, saved_options), (data / "spectra" / clean, clean_options):
        sortline("calibrate", table, "--target", *options, "--preprocess", "snv", "--components", 6, "--out", "a.cal")
        results.append(rows_of(sortline("predict", "a.cal", table).out)[options[0]])
    np.testing.assert_allclose(*results, rtol=1e-3)


def test_zero_padded_ends_can_be_cropped_away(sortline, data):
    table = data / "as-saved/mango_f750_zero_padded.csv"
    sortline("calibrate", table, "--target", "DM", "--crop", 700, 990, "--out", "m.cal")
    rows = rows_of(sortline("predict", "m.cal", table).out)
    assert len(rows) == 26
    assert rows.DM.corr(rows.DM_reference) > 0.8


def test_classes_are_printed_with_their_probability(sortline, data):
    table = data / "spectra/grape_sugar.csv"
    printed = sortline("calibrate", table, "--target", "cultivar", "--classes", "--method", "pls", "--out", "c.cal")
    assert "PLS-DA" in printed.out
    assert "kappa" in printed.out
    rows = rows_of(sortline("predict", "c.cal", table).out)
    assert np.mean(rows.cultivar == rows.cultivar_reference) > 0.9
    assert rows.cultivar_probability.between(1 / 3, 1).all()


def test_routing_and_the_kennard_stone_split_are_reported(sortline, data):
    options = "--target sugar_g_l --route cultivar --kennard-stone --preprocess snv --unit g/L --out r.cal --json"
    trait = trait_of(sortline("calibrate", data / "spectra/grape_sugar.csv", *options.split()))
    assert (trait["model"].count("PLS with"), trait["unit"]) == (3, "g/L")
    assert 10 < trait["figures"]["prediction"]["rmse"] < 25


def test_pcnn_takes_its_second_table(sortline, data):
    rows = pd.read_csv(data / "spectra/maize_three_instruments.csv")
    rows[rows.instrument == "m5"].to_csv("m5.csv", index=False)
    rows[rows.instrument == "mp5"][:30].to_csv("mp5.csv", index=False)
    options = "--target moisture_pct --method pcnn --pretrain m5.csv --group sample_id --out n.cal --json"
    assert trait_of(sortline("calibrate", "mp5.csv", *options.split()))["figures"]["cross_validation"]["r2"] > 0.2


def test_an_imported_model_predicts_and_has_an_interval_only_with_lab_values(sortline, data):
    path = data / "spectra/grape_sugar.csv"
    table = read_table(path)
    ridge = Ridge(1e-3).fit(table.spectra, table.numbers("sugar_g_l"))
    onnx.save(to_onnx(ridge, table.spectra[:1]), "m.onnx")
    for target, words in ("sugar_g_l", "90 % within"), ("sweetness", "gives no interval"):
        printed = sortline("import", "m.onnx", path, "--target", target, "--preprocess", "none", "--out", "i.cal")
        assert words in printed.out
        rows = rows_of(sortline("predict", "i.cal", path).out)
        np.testing.assert_allclose(rows[target], ridge.predict(table.spectra), atol=0.01)
        assert rows[f"{target}_low"].isna().all() == (target == "sweetness")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("calibrate lab.csv --target sugar", "lab.csv has no column 'sugar'"),
        ("calibrate lab.csv --target same", "every lab value is the same"),
        ("calibrate lab.csv --target kind --classes", "the class 'odd' has 1"),
        ("calibrate lab.csv --target brix --group same", "only 1 separate samples"),
        ("calibrate lab.csv --target brix --method best", "unknown method 'best'"),
        ("calibrate lab.csv --target brix --method pcnn", "--pretrain"),
        ("calibrate lab.csv --target brix --preprocess savgol:4", "odd number"),
        ("calibrate absent.csv --target brix", "absent.csv"),
        ("import lab.csv lab.csv --target brix --preprocess none", "lab.csv: this is not an ONNX model"),
        ("import absent.onnx lab.csv --target brix --preprocess none", "absent.onnx: cannot be read"),
    ],
)
def test_bad_input_exits_2_with_its_cause_and_leaves_the_old_calibration(sortline, tmp_path, command, cause):
    spectra = pd.DataFrame(np.random.default_rng(0).random((20, 8)), columns=range(900, 908))
    spectra.assign(brix=range(20), same=1, kind=["odd"] + ["usual"] * 19).to_csv("lab.csv", index=False)
    (tmp_path / "old.cal").write_text("old")
    printed = sortline(*command.split(), "--out", "old.cal", status=2)
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert cause in printed.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["lab.csv", "old.cal"]
    assert (tmp_path / "old.cal").read_text() == "old"
