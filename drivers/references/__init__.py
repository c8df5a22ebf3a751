"""Dark and white references for a live sensor, taken while the line runs."""

from .sensor import Referenced, State
from .settings import Kind, Presenter, ReferenceSettings

__all__ = ["Kind", "Presenter", "ReferenceSettings", "Referenced", "State"]
