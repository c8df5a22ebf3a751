import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sortline.calibrations.archive import fingerprint, load, save
from sortline.calibrations.errors import InputError
from sortline.calibrations.training import calibrate


@pytest.fixture(scope="module")
def saved(calibration, tmp_path_factory):
    path = tmp_path_factory.mktemp("archive") / "tomato.cal"
    save(calibration, path)
    return path


def rewritten(path, name, change):
    """A copy that is a sound zip, with one member changed."""
    copy = path.with_name("changed.cal")
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(copy, "w") as new:
        for member in old.namelist():
            new.writestr(member, change(old.read(member)) if member == name else old.read(member))
    return copy


def in_array(change):
    def rewrite(content):
        np.save(buffer := io.BytesIO(), change(np.load(io.BytesIO(content))))
        return buffer.getvalue()

    return rewrite


def in_manifest(**changes):
    return lambda content: json.dumps(json.loads(content) | changes)


def test_a_saved_calibration_loads_whole(calibration, saved, tomatoes):
    loaded, spectra = load(saved), tomatoes(20, seed=4).spectra
    assert (loaded.traits, loaded.axis, loaded.signal) == (calibration.traits, calibration.axis, "absorbance")
    assert fingerprint(loaded) == fingerprint(calibration)
    np.testing.assert_array_equal(loaded.predict(spectra).results, calibration.predict(spectra).results)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("manifest.json", in_manifest(format_version=99), "version 99.*upgrade"),
        ("manifest.json", in_manifest(signal="light"), "manifest.json, signal"),
        ("manifest.json", lambda content: b"[]", "manifest.json"),
        ("model.onnx", lambda content: content[:-40], "damaged"),
        ("view0/step1.npy", in_array(lambda taps: taps * 1.1), "ssc is off by"),
        ("view0/step2.npy", in_array(lambda mean: mean[:-1]), "does not fit 128 bands"),
        ("view0/basis.npy", in_array(lambda basis: basis[:, 1:]), "outlier basis"),
        ("view0/variances.npy", in_array(lambda variances: variances * 2), "outlier distances"),
        ("view0/basis.npy", in_array(lambda basis: basis.astype(object)), "allow_pickle"),
        ("checks/spectra.npy", in_array(lambda spectra: spectra[:0]), "differ in number"),
    ],
)
def test_a_changed_part_is_refused_with_its_cause(saved, name, change, cause):
    with pytest.raises(InputError, match=f"changed.cal.*{cause}"):
        load(rewritten(saved, name, change))


def test_another_calibrations_model_is_caught_by_the_check_spectra(saved, tomatoes):
    other = calibrate(tomatoes(40, seed=5), ["ssc", "vitc"], preprocess="snv,savgol:9:2:1")
    with pytest.raises(InputError, match="off by"):
        load(rewritten(saved, "model.onnx", lambda content: other.model))


@given(st.data())
def test_a_flipped_byte_or_a_cut_is_refused_or_harmless(calibration, saved, data):
    content = bytearray(saved.read_bytes())
    at = data.draw(st.integers(0, len(content) - 1) | st.integers(len(content) - 700, len(content) - 1))
    if data.draw(st.booleans()):
        del content[at:]
    else:
        content[at] ^= data.draw(st.integers(1, 255))
    damaged = saved.with_name("damaged.cal")
    damaged.write_bytes(content)
    try:
        loaded = load(damaged)
    except InputError as error:
        assert "damaged.cal" in str(error)
    else:
        assert fingerprint(loaded) == fingerprint(calibration)


def test_saving_never_replaces_a_table(calibration, tmp_path):
    table = tmp_path / "lab.csv"
    table.write_text("precious")
    with pytest.raises(InputError, match=r"not a \.cal file"):
        save(calibration, table)
    assert table.read_text() == "precious"
