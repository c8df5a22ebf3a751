"""A reader written from docs/calibration-file.md alone."""

import json

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sortline.calibrations import archive
from sortline.calibrations.runtime import open_session
from sortline.calibrations.training import calibrate


def filtered(x, a):
    w, h = len(a), len(a) // 2
    return np.concatenate([a[:h] @ x[:w], sliding_window_view(x, w) @ a[h], a[h + 1 :] @ x[-w:]])


STEPS = {
    "crop": lambda x, a: x[int(a[0]) : int(a[1])],
    "absorbance": lambda x, a: -np.log10(np.maximum(x, 1e-6)),
    "snv": lambda x, a: (x - x.mean()) / x.std(),
    "msc": lambda x, a: (x - x.mean()) / np.polyfit(a, x, 1)[0] + a.mean(),
    "filter": filtered,
    "detrend": lambda x, a: x - a.T @ (a @ x),
    "center": lambda x, a: x - a,
}


def test_the_documented_format_is_enough_to_read_a_calibration(tomatoes, tmp_path):
    steps = "crop:1400:1750,absorbance,msc,savgol:9:2:1,detrend,snv"
    calibration = calibrate(tomatoes(60), "ssc", preprocess=steps)
    archive.save(calibration, tmp_path / "a.cal")
    x = spectrum = tomatoes(1, seed=1).spectra[0].astype(np.float32).astype(float)
    with np.load(tmp_path / "a.cal") as file:
        manifest = json.loads(file["manifest.json"])
        for at, step in enumerate(manifest["views"][0]["steps"]):
            x = STEPS[step](x, file[f"view0/step{at}"])
        scores = file["view0/basis"] @ x
        distances = np.sum(scores**2 / file["view0/variances"]), x @ x - scores @ scores
        (outputs,) = open_session(file["model.onnx"]).run(["outputs"], {"view0": x[None].astype(manifest["precision"])})
    expected = calibration.predict(spectrum)
    np.testing.assert_allclose(outputs[0], expected["ssc"], atol=manifest["traits"][0]["tolerance"])
    np.testing.assert_allclose(distances, expected.distances[0, 0], rtol=0.01)
