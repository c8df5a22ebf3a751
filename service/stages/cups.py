"""Assembles point scans into items: corrected, screened and averaged, with empty cups left out."""

import math
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from sortline.calibrations.status import Status
from sortline.drivers.sensor import Descriptor, ScanFlag

from ..linefile.sensors import SensorKeys
from ..wire import ITEM, MAX_ROWS, BadMessageError
from .items import Items

Rows = NDArray[np.void]
Spectra = NDArray[np.float32]
MAX_MISSING_CUPS = 4096  # of one lane in one gap. Earlier ones are long past every gate
_EMPTY = 255

_LANE = np.dtype(
    [
        *[("item", "i8"), ("scans", "i8"), ("empty_scans", "i8"), ("status", "i8"), ("open", "i8")],
        *[("first_ns", "i8"), ("last_ns", "i8"), ("first_position", "f8"), ("last_position", "f8")],
    ]
)
_SETTINGS = np.dtype(
    [
        *[("scans_per_item", "i8"), ("first_lane", "i8"), ("first_band", "i8"), ("stop_band", "i8")],
        *[("saturation", "f4"), ("dark_below", "f4"), ("empty_below", "f4"), ("raw", "i4"), ("empty_cups", "i8")],
    ]
)


class CupAssembler:
    """Gives reflectance where the sensor has references, unless `raw` asks for its counts."""

    def __init__(self, descriptor: Descriptor, keys: SensorKeys, first_lane: int, bands_read: slice, raw: bool) -> None:
        self._lanes = np.zeros(descriptor.lanes, _LANE)
        self._sums = np.zeros((descriptor.lanes, len(descriptor.axis)), np.float32)
        self._fruits = np.zeros_like(self._sums)  # a recent fruit's reflectance, on each lane
        saturation = np.inf if descriptor.saturation is None else descriptor.saturation
        settings = descriptor.scans_per_item, first_lane, bands_read.start, bands_read.stop
        self._settings = np.array([(*settings, saturation, keys.dark_below, keys.empty_below, raw, 0)], _SETTINGS)
        self.use_references(descriptor.references)

    def use_references(self, references: NDArray[Any] | None) -> None:
        self._dark: Spectra
        self._gain: Spectra
        self._dark = self._gain = np.empty((0, 0), np.float32)
        if references is not None:
            dark, white = references.astype(np.float32)
            self._dark, self._gain = dark, (1 / np.where(white > dark, white - dark, np.nan)).astype(np.float32)

    def use_bands(self, bands_read: slice) -> None:
        self._settings["first_band"], self._settings["stop_band"] = bands_read.start, bands_read.stop

    def take_empty_cups(self) -> int:
        count, self._settings["empty_cups"] = int(self._settings["empty_cups"][0]), 0
        return count

    def push(self, scans: Rows, values: NDArray[Any]) -> list[Items]:
        if values.shape[1:] != self._sums.shape[1:]:
            raise BadMessageError("malformed", f"scans of shape {values.shape[1:]} for {self._sums.shape[1]} bands")
        seen, missing = _count_cups(scans, self._lanes)
        if seen < 0:
            raise BadMessageError("malformed", "a scan's lane, number or stamp is out of range")
        items, spectra = np.zeros(seen, ITEM), np.empty((seen, values.shape[1]), np.float32)
        lost = np.zeros(min(missing, MAX_ROWS), ITEM) if missing else items[:0]
        count = _assemble(
            scans, values.astype(np.float32, copy=False), self._dark, self._gain, self._settings, self._lanes,
            self._sums, self._fruits, items, spectra, lost,
        )  # fmt: skip
        return [Items(lost, None), Items(items[:count], spectra[:count])]

    shed = push  # assembling costs little, and keeps the count of items

    def flush(self, before_ns: int) -> list[Items]:
        items = np.zeros(len(self._lanes), ITEM)
        return [Items(items[: _flush(before_ns, self._settings, self._lanes, items)], None)]


@njit(cache=True)
def _count_cups(scans: Rows, lanes: Rows) -> tuple[int, int]:
    """The most items that these scans can finish, and the cups that they skip. -1 if a scan is not valid."""
    seen, missing, items = 0, 0, np.empty(lanes.size, np.int64)
    for at, lane in enumerate(lanes):
        items[at] = lane["item"] if lane["scans"] else 1 << 62
        seen += lane["open"]
    for scan in scans:
        if scan["lane"] >= lanes.size or not (0 <= scan["item"] < 1 << 62 and 0 <= scan["stamp_ns"] < 1 << 62):
            return -1, 0
        seen += scan["item"] != items[scan["lane"]] or scan["scan"] == 0
        missing += min(max(scan["item"] - items[scan["lane"]] - 1, 0), MAX_MISSING_CUPS)
        items[scan["lane"]] = scan["item"]
    return seen, missing


@njit(cache=True, fastmath={"reassoc", "contract"})
def _screen(values: Spectra, dark: Spectra, gain: Spectra, settings: np.void) -> int:
    """The status of one scan, or _EMPTY."""
    spread = clipped = level = np.float32(0)
    first, saturation = values[0], settings["saturation"]
    for band in range(values.size):
        spread += abs(values[band] - first)
        clipped += np.float32(values[band] >= saturation)
    if not math.isfinite(spread):
        return Status.NOT_FINITE.value
    if clipped:
        return Status.SATURATED.value
    if spread == 0:
        return Status.FLAT.value
    if dark.size:
        for band in range(values.size):
            level += (values[band] - dark[band]) * gain[band]
        if level < settings["dark_below"] * values.size:
            return Status.DARK.value
        if level < settings["empty_below"] * values.size:
            return _EMPTY
    return Status.OK.value


@njit(cache=True, error_model="numpy")
def _is_dim_fruit(reflectance: Spectra, fruit: Spectra) -> bool:
    """Under a failing lamp a fruit is as dark as an empty cup, but it keeps the shape of its spectrum."""
    shape = fruit / fruit.mean()
    return bool(np.sum((reflectance / reflectance.mean() - shape) ** 2) < 0.25 * np.sum((shape - 1) ** 2))


@njit(cache=True)
def _close(lane: np.void, number: int, settings: np.void, items: Rows, count: int) -> int:
    """Writes the lane's item as row `count`, unless the cup was empty. Returns the new count."""
    lane["open"] = 0
    whole = lane["scans"] == settings["scans_per_item"]
    if whole and lane["empty_scans"] == lane["scans"]:
        settings["empty_cups"] += 1
        return count
    item = items[count]
    item["item"], item["lane"], item["scanned_ns"] = lane["item"], settings["first_lane"] + number, lane["last_ns"]
    item["stamp_ns"] = (lane["first_ns"] + lane["last_ns"]) // 2
    item["position"] = (lane["first_position"] + lane["last_position"]) / 2
    # A fruit that only some scans saw would be averaged with its cup.
    item["status"] = (lane["status"] or Status.DARK.value * (lane["empty_scans"] > 0)) if whole else Status.GAP.value
    return count + 1


@njit(cache=True)
def _flush(before_ns: int, settings: Rows, lanes: Rows, items: Rows) -> int:
    count = 0
    for number, lane in enumerate(lanes):
        if lane["open"] and lane["last_ns"] < before_ns:
            count = _close(lane, number, settings[0], items, count)
    return count


@njit(cache=True)
def _add_missing(lane: np.void, scan: np.void, number: int, items: Rows, count: int) -> int:
    """Cups whose every scan was lost still hold fruit. They lie evenly between their neighbours."""
    steps = scan["item"] - lane["item"]
    span_ns, span = lane["last_ns"] - lane["first_ns"], lane["last_position"] - lane["first_position"]
    for step in range(steps - min(steps - 1, MAX_MISSING_CUPS, items.size - count), steps):
        item, share = items[count], step / steps
        item["item"], item["lane"], item["status"] = lane["item"] + step, number, Status.GAP.value
        item["stamp_ns"] = lane["first_ns"] + span_ns // 2 + int(share * (scan["stamp_ns"] - lane["first_ns"]))
        item["scanned_ns"] = item["stamp_ns"]
        item["position"] = lane["first_position"] + span / 2 + share * (scan["position"] - lane["first_position"])
        count += 1
    return count


@njit(cache=True, nogil=True)
def _assemble(
    scans: Rows,
    values: Spectra,
    dark: Spectra,
    gain: Spectra,
    all_settings: Rows,
    lanes: Rows,
    sums: Spectra,
    fruits: Spectra,
    items: Rows,
    spectra: Spectra,
    lost: Rows,
) -> int:
    settings, count, lost_count, nothing = all_settings[0], 0, 0, values.ravel()[:0]
    first, stop, needed = settings["first_band"], settings["stop_band"], settings["scans_per_item"]
    for at, scan in enumerate(scans):
        number = scan["lane"]
        lane = lanes[number]
        again = scan["scan"] == 0 and scan["stamp_ns"] > lane["last_ns"]  # a new item, though its number is stuck
        if scan["item"] != lane["item"] or not lane["scans"] or again:
            if lane["open"]:
                spectra[count] = 0
                count = _close(lane, number, settings, items, count)
            if lane["scans"] and scan["item"] > lane["item"] + 1:
                lost_count = _add_missing(lane, scan, settings["first_lane"] + number, lost, lost_count)
            lane["item"], lane["open"], lane["scans"], lane["empty_scans"], lane["status"] = scan["item"], 1, 0, 0, 0
            lane["first_ns"], lane["first_position"] = scan["stamp_ns"], scan["position"]
        elif not lane["open"]:
            continue  # a straggler of an item that has gone
        own_dark, own_gain = (dark[number][first:stop], gain[number][first:stop]) if dark.size else (nothing, nothing)
        status = _screen(values[at][first:stop], own_dark, own_gain, settings)
        if dark.size and settings["empty_below"]:
            own, fruit = values[at][first:stop], fruits[number][first:stop]
            if status == _EMPTY and _is_dim_fruit((own - own_dark) * own_gain, fruit):
                status = Status.DARK.value
            elif status == Status.OK and (scan["item"] % 16 == 0 or not fruit[0]):
                fruit[:] = (own - own_dark) * own_gain
        if scan["flags"] & ScanFlag.SPOILED.value or scan["scan"] != lane["scans"]:
            status = Status.GAP.value
        elif scan["flags"] & ScanFlag.EMPTY.value or status == _EMPTY:
            status = Status.OK.value
            lane["empty_scans"] += 1
        lane["status"] = lane["status"] or status
        lane["scans"] += 1
        lane["last_ns"], lane["last_position"] = scan["stamp_ns"], scan["position"]
        spectrum, total = values[at], spectra[count] if lane["scans"] == needed else sums[number]
        if lane["scans"] == 1:
            for band in range(spectrum.size):
                total[band] = spectrum[band]
        else:
            for band in range(spectrum.size):
                total[band] = sums[number, band] + spectrum[band]
        if lane["scans"] == needed:
            if dark.size and not settings["raw"]:
                for band in range(total.size):
                    total[band] = (total[band] / np.float32(needed) - dark[number, band]) * gain[number, band]
            elif needed > 1:
                total /= np.float32(needed)
            count = _close(lane, number, settings, items, count)
    return count
