"""Keeps a calibration right through the season. Nothing here changes a calibration: it gives a new one."""

from .correcting import correct
from .cutting import cutoff
from .selecting import select
from .transferring import transfer
from .validating import validate

__all__ = ["correct", "cutoff", "select", "transfer", "validate"]
