"""Each object's mean spectrum, read from the camera's own buffers once its shape is known. The belt is never read.

Counts are summed down each column first, so an element is corrected once an object and not once a line.
"""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..compiling import helper
from ..status import Status
from .instructions import CACHE_LINE_BYTES, LINES_AT_ONCE, TILE, add_tiles, pointer, prefetch

Rows = NDArray[np.void]
Floats = NDArray[np.float32]
MOST_SATURATED_SHARE = 0.5
GLINT_BAND_STEP = 16
BANDS_AHEAD = 22


@helper
def _sum_tile(
    rows: int,
    places: NDArray[np.int64],
    scratch: NDArray[np.int64],
    masks: NDArray[np.uint8],
    like: NDArray[Any],
    pixels: int,
    left: int,
    saturation: np.float32,
    sums: Floats,
    counts: Floats,
) -> None:
    """Sums down the columns of one tile, over the lines at these addresses."""
    bands, band_bytes = sums.shape[0], pixels * like.itemsize
    lines, ahead = scratch[0], scratch[1]
    for band in range(min(bands, BANDS_AHEAD)):
        for row in range(min(rows, LINES_AT_ONCE)):
            start = places[row] + left * like.itemsize + band * band_bytes
            prefetch(start)
            prefetch(start + TILE * like.itemsize - 1)
    sums[:] = counts[:] = 0
    for row in range(rows):
        for at in range(TILE):
            counts[at] += masks[row, at]
    masks[rows : rows + LINES_AT_ONCE] = 0  # the last group is filled up with lines that add nothing
    places[rows : rows + 2 * LINES_AT_ONCE] = places[rows - 1]
    whole = max(0, bands - (left + TILE - 1) // pixels)  # in later bands, a tile would read past the end of the line
    early = max(0, whole - BANDS_AHEAD)
    for first in range(0, rows, LINES_AT_ONCE):
        # The processor cannot foresee reads so far apart, so each band is fetched while earlier ones are summed.
        for at in range(LINES_AT_ONCE):
            lines[at] = places[first + at] + left * like.itemsize
            ahead[at] = lines[at] + BANDS_AHEAD * band_bytes
        add_tiles(sums[:early], lines, masks[first:], like, band_bytes, ahead, saturation)
        for at in range(LINES_AT_ONCE):
            lines[at] += early * band_bytes
            ahead[at] = places[first + LINES_AT_ONCE + at] + left * like.itemsize
        add_tiles(sums[early:whole], lines, masks[first:], like, band_bytes, ahead, saturation)
    for band in range(whole, bands):
        for row in range(rows):
            for at in range(min(TILE, pixels - left)):
                value = pointer(places[row], like)[band * pixels + left + at]
                if masks[row, at]:
                    sums[band, at] += value if value < saturation else np.nan


@helper
def _drop_saturated(
    places: NDArray[np.int64],
    masks: NDArray[np.uint8],
    like: NDArray[Any],
    left: int,
    gain: Floats,
    bands: tuple[int, int, int],
    saturation: np.float32,
    sums: Floats,
) -> int:
    """A glint leaves out its whole pixel: keeping its dimmer bands would bend the spectrum. Returns how many went."""
    pixels, dropped = gain.shape[1] - TILE, 0
    for band in range(bands[0], bands[1], bands[2]):
        for at in range(TILE):
            if not np.isfinite(sums[band, at]) and gain[band, left + at]:
                for row in range(places.size):
                    line, place = pointer(places[row], like), band * pixels + left + at
                    if masks[row, at] and not abs(np.float32(line[place])) < saturation:
                        masks[row, at] = 0
                        dropped += 1
    return dropped


@helper
def _correct(
    sums: Floats, counts: Floats, left: int, dark: Floats, gain: Floats, totals: Floats, weights: Floats
) -> None:
    """Counts from the object's own edge, so that no rounding depends on where a block lies in memory."""
    for band in range(totals.size):
        own_sums, own_dark, own_gain = sums[band * TILE :], dark[band][left:], gain[band][left:]
        for byte in range(0, 4 * TILE + 1, CACHE_LINE_BYTES):
            prefetch(own_dark.ctypes.data + 16 * dark.strides[0] + byte)
            prefetch(own_gain.ctypes.data + 16 * gain.strides[0] + byte)
        total = weight = np.float32(0)
        for at in range(TILE):
            live, summed = (own_gain[at] != 0) & (counts[at] != 0), own_sums[at]
            total += ((summed if live else np.float32(0)) - counts[at] * own_dark[at]) * own_gain[at]
            weight += counts[at] * np.float32(live)
        totals[band], weights[band] = total, weight


@helper
def _lines_in_tile(
    found: np.void,
    masks: NDArray[np.uint8],
    addresses: NDArray[np.int64],
    left: int,
    shift: int,
    places: NDArray[np.int64],
    tile_masks: NDArray[np.uint8],
) -> int:
    """Lists the address and mask of each line on which the object reaches into the tile, and returns their count."""
    columns, rows = found["right"] - found["left"] + 1, 0
    for row in range(found["last"] - found["first"] + 1):
        start, mask, any_set = found["mask_at"] + row * columns + left - found["left"], tile_masks[rows], 0
        mask[:] = 0
        own, out = masks[start:], mask[shift:]
        for at in range(min(TILE, found["right"] + 1 - left)):
            out[at] = own[at]
            any_set |= own[at]
        places[rows] = addresses[(found["first"] + row) % addresses.size]
        rows += any_set
    return rows


@njit(cache=True, nogil=True, error_model="numpy")
def mean_spectra(
    objects: Rows,
    masks: NDArray[np.uint8],
    addresses: NDArray[np.int64],
    like: NDArray[Any],
    dark: Floats,
    gain: Floats,
    bands_read: tuple[int, int],
    saturation: np.float32,
    spectra: Floats,
) -> None:
    """`addresses` is a ring with each recent line's place in memory, as (bands, pixels) values of `like`'s type.

    `dark` and `gain` are padded with a tile of zeros after each band.
    """
    bands, pixels = gain.shape[0], gain.shape[1] - TILE
    room = np.empty((bands + 1) * TILE + 16, np.float32)
    flat_sums = room[-np.int64(room.ctypes.data) % 64 // 4 :]
    sums, line_values = flat_sums[: bands * TILE].reshape(bands, TILE), min(TILE, CACHE_LINE_BYTES // like.itemsize)
    counts, weights = np.zeros(2 * TILE, np.float32), np.empty(bands, np.float32)
    tile_totals, tile_weights = np.empty(bands, np.float32), np.empty(bands, np.float32)
    most_rows, scratch = addresses.size + 2 * LINES_AT_ONCE, np.empty((2, LINES_AT_ONCE), np.int64)
    places, tile_masks = np.empty(most_rows, np.int64), np.empty((most_rows, TILE), np.uint8)
    for number, found in enumerate(objects):
        spectrum = spectra[number]
        spectrum[:] = weights[:] = used = dropped = 0
        for left in range(found["left"], found["right"] + 1 if found["mask_at"] >= 0 else 0, TILE):
            # Where the tile can start on a cache line and still hold all, it reads one line fewer.
            shift = (addresses[found["last"] % addresses.size] // like.itemsize + left) % line_values
            shift *= shift <= left and shift + found["right"] - left < TILE
            rows, start = _lines_in_tile(found, masks, addresses, left, shift, places, tile_masks), left - shift
            # Few tiles have a saturated pixel, and only those are read again. A few bands show most glints.
            for attempt in range(3 if rows else 0):
                _sum_tile(rows, places, scratch, tile_masks, like, pixels, start, saturation, sums, counts)
                _correct(flat_sums[shift:], counts[shift:], left, dark, gain, tile_totals, tile_weights)
                if np.isfinite(tile_totals[bands_read[0] : bands_read[1]].sum()):
                    spectrum += tile_totals
                    weights += tile_weights
                    used += int(counts.sum())
                    break
                searched = bands_read[0], bands_read[1], 1 if attempt else GLINT_BAND_STEP
                dropped += _drop_saturated(places[:rows], tile_masks, like, start, gain, searched, saturation, sums)
        spectrum /= weights
        if dropped > MOST_SATURATED_SHARE * (used + dropped):
            found["status"] = found["status"] or Status.SATURATED.value
