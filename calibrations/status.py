"""Whether an item's estimates can be trusted, and if not, why."""

from enum import IntEnum


class Status(IntEnum):
    """The numbers travel on the wire: add new ones at the end. Anything but OK sends the item to the default outlet."""

    OK = 0
    OUTLIER = 1  # beyond the calibration's T² or Q limit; the estimate is kept
    NOT_FINITE = 2
    FLAT = 3
    SATURATED = 4
    DARK = 5
    GAP = 6  # some or all of its scans were lost
    STALE_REFERENCE = 7
    TOO_OLD = 8  # shed unread, because it could no longer reach any gate in time
    UNSUITABLE = 9  # the calibrations cannot read this sensor
    DOUBLE = 10  # touching objects that could not be split
    CUT = 11  # by the edge of the belt or of the scan, or too long to be one object


STATUS_NAMES = tuple(status.name.lower() for status in Status)
