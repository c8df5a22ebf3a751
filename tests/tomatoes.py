"""Simulated lab tables."""

import numpy as np

from sortline.calibrations.axis import Axis
from sortline.calibrations.tables import Table
from sortline.drivers.simulator.tomato import Tomatoes


def tomato_table(count, seed=0, bands=128):
    tomatoes = Tomatoes(seed, bands)
    spectra, values = tomatoes.lab_samples(count)
    ripeness = np.array(["green", "pink", "red"])[np.digitize(values[:, 0], [6.3, 7.7])]
    return Table(spectra, Axis(tomatoes.axis_nm), {"ssc": values[:, 0], "vitc": values[:, 1], "ripeness": ripeness})
