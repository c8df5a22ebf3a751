"""Simulated tomatoes under a simulated spectrometer.

Absorption is the sum of Gaussian bands of water, sugar and ascorbic acid at their usual overtone positions. The
strengths are chosen so that PLS reaches errors like those of published tomato studies. They are not measurements, and
real vitamin C is far harder to see than this.
"""

import numpy as np
from numpy.typing import NDArray

from ..sensor import Descriptor
from .bands import absorptivities

Array = NDArray[np.float64]
TRAITS = ("ssc_brix", "vitc_mg_100g")
FULL_SCALE_COUNTS = 65535
REFERENCE_PERIOD_NS = 60 * 10**9

_WATER = ((970, 32, 0.16), (1190, 42, 0.26), (1450, 58, 0.72))
_WATER_PER_KELVIN = ((955, 18, 2.0e-4), (1412, 24, 1.2e-3), (1495, 35, -9.0e-4))
_SUGAR_PER_BRIX = ((912, 14, 3.0e-4), (1205, 22, 6.0e-4), (1435, 30, 7.0e-4), (1585, 42, 1.2e-3), (1690, 16, 7.0e-4))
_ASCORBIC_PER_MG = ((1000, 16, 3.0e-5), (1360, 15, 9.0e-5), (1457, 16, 1.0e-4), (1530, 22, 8.0e-5))
_ACIDS_AND_FIBRE = ((1130, 20, 8.0e-4), (1375, 25, 7.0e-4), (1560, 45, 1.2e-3), (1680, 20, 9.0e-4))


class Tomatoes:
    """Fruit drawn from a seed, and the raw counts that each lane's spectrometer reads from them."""

    traits: tuple[str, ...] = TRAITS

    def __init__(
        self, seed: int = 0, bands: int = 256, lanes: int = 1, scans_per_item: int = 3, empty_share: float = 0.0
    ) -> None:
        self._random = np.random.default_rng(seed)
        self._lanes, self._scans_per_item, self._empty_share = lanes, scans_per_item, empty_share
        self.axis_nm = np.linspace(900.0, 1700.0, bands)
        self._tilt = (self.axis_nm - 1300) / 400
        kinds = _WATER, _WATER_PER_KELVIN, _SUGAR_PER_BRIX, _ASCORBIC_PER_MG, _ACIDS_AND_FIBRE
        self._absorptivities = absorptivities(self.axis_nm, *kinds)
        self._dark = 1500 + 40 * self._random.standard_normal((lanes, bands))
        pixel_gains = 1 + 0.01 * self._random.standard_normal((lanes, bands))
        self._lamp_counts = 52000 * np.exp(-0.35 * self._tilt**2) * pixel_gains
        self._descriptor: Descriptor | None = None
        self._lit_ns = 0

    def descriptor(self, now_ns: int) -> Descriptor:
        """The same object until the references are taken again, once a minute."""
        if self._descriptor is None:
            self._lit_ns = now_ns
        elif now_ns - (self._descriptor.references_ns or 0) < REFERENCE_PERIOD_NS:
            return self._descriptor
        light = np.array([np.zeros_like(self._dark), self._lamp_counts * self._lamp_level(now_ns)])
        self._descriptor = Descriptor(
            axis=tuple(self.axis_nm),
            axis_unit="nm",
            signal="counts",
            live=True,
            lanes=self._lanes,
            scans_per_item=self._scans_per_item,
            exposure_ms=5.0,
            saturation=FULL_SCALE_COUNTS,
            references=(self._dark + light + self._noise(light) / 32).astype(np.float32),  # 1,024 scans each
            references_ns=now_ns,
        )
        return self._descriptor

    def take(self, lanes: NDArray[np.intp], now_ns: int) -> tuple[NDArray[np.uint16], Array, NDArray[np.bool_]]:
        """A cup on each lane given: counts (cups, scans, bands), true values (cups, traits), and which hold fruit."""
        random, cups = self._random, len(lanes)
        ripeness = random.standard_normal(cups)
        ssc_brix = np.clip(7 + 1.4 * ripeness, 3, 12)
        vitc_mg_100g = np.clip(25 + 1.8 * ripeness + random.normal(0, 4.6, cups), 8, 45)
        water = 1.05 - 0.01 * ssc_brix + random.normal(0, 0.004, cups)
        amounts = water, random.normal(0, 2.5, cups), ssc_brix, vitc_mg_100g, random.normal(3, 1, cups)
        # Each scan sees another side of the fruit, so its path and its scatter differ a little.
        per_fruit, per_scan = (
            random.standard_normal((3, cups, 1, 1)),
            random.standard_normal((3, cups, self._scans_per_item, 1)),
        )
        path, offset, slope = per_fruit + 0.3 * per_scan
        absorbed = (np.column_stack(amounts) @ self._absorptivities)[:, None]
        reflectance = 10 ** -((1 + 0.05 * path) * absorbed + 0.25 + 0.03 * offset + 0.01 * slope * self._tilt)
        occupied = random.random(cups) >= self._empty_share
        reflectance[~occupied] = 0.04  # the black cup
        light = reflectance * self._lamp_counts[lanes, None] * self._lamp_level(now_ns)
        counts = np.clip(self._dark[lanes, None] + light + self._noise(light), 0, FULL_SCALE_COUNTS)
        return counts.round().astype(np.uint16), np.column_stack([ssc_brix, vitc_mg_100g]), occupied

    def lab_samples(self, count: int) -> tuple[Array, Array]:
        """Absorbance (count, bands) as a bench instrument saves it, and lab values (count, traits) with lab error."""
        references = self.descriptor(0).references
        assert references is not None
        dark, white = references[:, 0]
        counts, truth, _ = self.take(np.zeros(count, np.intp), 0)
        absorbance = -np.log10((counts.mean(axis=1) - dark) / (white - dark))
        return absorbance, (truth + self._random.normal(0, (0.1, 0.6), truth.shape)).round(2)

    def _lamp_level(self, now_ns: int) -> Array:
        """The lamp wanders by half a percent every ten minutes, more at short wavelengths, and ages 0.1 % an hour."""
        lit_s = (now_ns - self._lit_ns) / 1e9
        return np.asarray(
            (1 + 0.005 * np.sin(lit_s * 2 * np.pi / 600) * (1 - 0.2 * self._tilt)) * 0.999 ** (lit_s / 3600)
        )

    def _noise(self, light: Array) -> Array:
        """Read noise, and shot noise at 100 electrons a count."""
        return np.asarray(np.sqrt(6**2 + light / 100) * self._random.standard_normal(light.shape))
