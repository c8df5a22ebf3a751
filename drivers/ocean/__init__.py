"""Ocean spectrometers, through seabreeze. The library is loaded only when a spectrometer is read."""

from .sensor import OceanSpectrometer
from .settings import OceanSettings

__all__ = ["OceanSettings", "OceanSpectrometer"]
