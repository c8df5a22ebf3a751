"""Training. No line process imports this."""

from .calibrate import calibrate
from .importing import import_model
from .models import classifier, regressor
from .preprocessing import Preprocess
from .selectors import selector

__all__ = ["Preprocess", "calibrate", "classifier", "import_model", "regressor", "selector"]
