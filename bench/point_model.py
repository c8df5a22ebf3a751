"""The model of the point and line benchmarks, both as a calibration and as a scikit-learn pipeline."""

import numpy as np
from chemotools.derivative import SavitzkyGolay
from chemotools.scatter import StandardNormalVariate
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.pipeline import Pipeline, make_pipeline

from sortline.calibrations.axis import Axis
from sortline.calibrations.calibration import Calibration
from sortline.calibrations.tables import Table
from sortline.calibrations.training import calibrate
from sortline.drivers.simulator.tomato import Tomatoes

BANDS, WINDOW, COMPONENTS = 1024, 15, 10


def fitted(new_count: int, bands: int = BANDS) -> tuple[Calibration, Pipeline, np.ndarray]:
    """Both, trained on the same simulated tomatoes, and float32 spectra of new ones on which they agree."""
    tomatoes = Tomatoes(seed=int(np.random.default_rng().integers(2**31)), bands=bands)
    spectra, values = tomatoes.lab_samples(300)
    table = Table(spectra, Axis(tomatoes.axis_nm), {"ssc": values[:, 0]})
    calibration = calibrate(
        table, "ssc", signal="absorbance", preprocess=f"snv,savgol:{WINDOW}:2:1", components=COMPONENTS
    )
    pipeline = make_pipeline(
        StandardNormalVariate(), SavitzkyGolay(WINDOW, 2, 1, mode="interp"), PLSRegression(COMPONENTS, scale=False)
    ).fit(spectra, values[:, 0])
    new = tomatoes.lab_samples(new_count)[0].astype(np.float32)
    np.testing.assert_allclose(calibration.predict(new)["ssc"], pipeline.predict(new), atol=1e-3)
    return calibration, pipeline, new


def fastest_peer(pipeline: Pipeline, spectra: np.ndarray) -> Pipeline:
    """The pipeline as it is timed: with chemotools' default edge mode, which spares it two polynomial fits a call."""
    return clone(pipeline).set_params(savitzkygolay__mode="nearest").fit(spectra, pipeline.predict(spectra))
