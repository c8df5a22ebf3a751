"""Training. No line process imports this."""

from .calibrate import calibrate
from .preprocessing import Preprocess

__all__ = ["Preprocess", "calibrate"]
