from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge

from sortline.calibrations import archive
from sortline.calibrations.errors import InputError
from sortline.calibrations.runtime import ONNX_ERRORS, open_session
from sortline.calibrations.status import Status
from sortline.calibrations.training import Preprocess, import_model

STEPS = "crop:1400:1750,snv"


def features_of(table):
    return Preprocess(STEPS, table.axis).fit_transform(table.spectra.astype(np.float32)).astype(np.float32)


def converted(estimator, table, values, folder):
    features = features_of(table)
    onnx.save(to_onnx(estimator.fit(features, values), features[:1]), folder / "m.onnx")
    return folder / "m.onnx"


def by_hand(nodes, shape=("rows", 128), **constants):
    graph = helper.make_graph(
        [helper.make_node(op, inputs.split(), [output], **settings) for op, inputs, output, settings in nodes],
        "model",
        [helper.make_tensor_value_info("view0", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("outputs", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)


def summing(columns=1, **options):
    return by_hand([("MatMul", "view0 w", "outputs", {})], w=np.ones((128, columns), np.float32), **options)


@pytest.mark.parametrize("estimator", [Ridge(1e-3), RandomForestRegressor(10, random_state=0)])
def test_an_imported_model_gives_its_own_estimates_and_a_measured_interval(tomatoes, tmp_path, estimator):
    table = tomatoes(900)
    training, given, new = (table.take(np.arange(at, at + 300)) for at in (0, 300, 600))
    model = converted(estimator, training, training.numbers("ssc"), tmp_path)
    archive.save(import_model(model, given, "ssc", preprocess=STEPS), tmp_path / "m.cal")
    calibration = archive.load(tmp_path / "m.cal")
    found, measured = calibration.predict(new.spectra), new.numbers("ssc")
    np.testing.assert_allclose(found["ssc"], estimator.predict(features_of(new)), atol=1e-3)
    assert 0.83 < np.mean((found["ssc_low"] <= measured) & (measured <= found["ssc_high"])) < 0.96
    assert set(calibration.traits[0].figures) == {"prediction"}
    assert np.mean(found.status == Status.OK) > 0.9
    assert calibration.predict(new.spectra[0, ::-1]).status[0] == Status.OUTLIER


def test_only_a_trait_with_lab_values_claims_an_interval(tomatoes, tmp_path):
    table = tomatoes(60)
    ridge = Ridge(1e-3)
    model = converted(ridge, table, np.column_stack([table.numbers("ssc"), table.numbers("vitc")]), tmp_path)
    given = replace(table, columns={"vitc": table.numbers("vitc")})
    calibration = import_model(model, given, ["ssc", "vitc"], preprocess=STEPS)
    found = calibration.predict(table.spectra)
    np.testing.assert_allclose(found.results[:, :, 0], ridge.predict(features_of(table)), atol=1e-2)
    assert (calibration.traits[0].figures, calibration.traits[0].half_interval) == ({}, None)
    assert np.isnan([found["ssc_low"], found["ssc_high"]]).all()
    assert np.isfinite(found["vitc_low"]).all()


def test_a_classifier_keeps_the_order_of_its_classes(tomatoes, tmp_path):
    table, names, peer = tomatoes(200), ["red", "green", "pink"], LogisticRegression(C=1000, max_iter=2000)
    model = converted(peer, table, [names.index(label) for label in table.labels("ripeness")], tmp_path)
    calibration = import_model(model, table, "ripeness", classes=names, preprocess=STEPS)
    expected = np.array(names)[peer.predict(features_of(table))]
    np.testing.assert_array_equal(calibration.predict(table.spectra)["ripeness"], expected)
    assert calibration.traits[0].figures["prediction"]["accuracy"] == np.mean(expected == table.labels("ripeness"))
    with pytest.raises(InputError, match="'pink' is none of the classes"):
        import_model(model, table, "ripeness", classes=["red", "green", "blue"], preprocess=STEPS)


def test_a_convolution_exported_for_one_spectrum_runs_on_blocks(tomatoes, tmp_path):
    weights, table = np.linspace(-1, 1, 128, dtype=np.float32), tomatoes(30)
    onnx.save(by_hand([("Conv", "view0 w", "outputs", {})], (1, 1, 128), w=weights[None, None]), tmp_path / "m.onnx")
    found = import_model(tmp_path / "m.onnx", table, "tilt", preprocess="none").predict(table.spectra)
    np.testing.assert_allclose(found["tilt"], table.spectra @ weights, atol=1e-4)


@pytest.mark.parametrize("in_a_node", [False, True])
def test_weights_in_another_file_are_never_read(tomatoes, tmp_path, monkeypatch, in_a_node):
    monkeypatch.chdir(tmp_path)
    model = summing()
    if in_a_node:
        model.graph.node.insert(0, helper.make_node("Constant", [], ["w"], value=model.graph.initializer.pop()))
    onnx.save(model, "m.onnx", save_as_external_data=True, location="w.bin", size_threshold=0, convert_attribute=True)
    with pytest.raises(InputError, match="external data"):
        import_model("m.onnx", tomatoes(20), "y", preprocess="none")
    with pytest.raises(ONNX_ERRORS):  # as from inside a calibration file
        open_session((tmp_path / "m.onnx").read_bytes())


MIXES_ROWS = by_hand(
    [("CumSum", "view0 axis", "run", {}), ("MatMul", "run w", "outputs", {})], axis=0, w=np.ones((128, 1), np.float32)
)
ONE_ROW_ONLY = by_hand(
    [("Reshape", "view0 to", "row", {}), ("MatMul", "row w", "outputs", {})], to=[1, 128], w=np.ones((128, 1), "f")
)


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (b"brix,900,910\n", {}, "not an ONNX model"),
        (b"", {}, "not an ONNX model"),
        (summing(), {"preprocess": STEPS}, "takes 128 values a spectrum"),
        (summing(), {"preprocess": "msc"}, "reference spectrum"),
        (summing(), {"output": "brix"}, "--output: outputs"),
        (summing(2), {}, "gives 2 numbers"),
        (summing(2), {"classes": ["a", "b"]}, "not probabilities"),
        (by_hand([("Brix", "view0", "outputs", {})]), {}, "Brix"),
        (MIXES_ROWS, {}, "what each gives alone"),
        (ONE_ROW_ONLY, {}, "free batch size"),
    ],
)
def test_a_model_that_does_not_fit_is_refused_with_the_cause(tomatoes, tmp_path, model, options, cause):
    (tmp_path / "m.onnx").write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    with pytest.raises(InputError, match=cause):
        import_model(tmp_path / "m.onnx", tomatoes(20), "y", **{"preprocess": "none"} | options)
