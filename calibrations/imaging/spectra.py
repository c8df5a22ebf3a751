"""Each object's mean spectrum, read from the camera's own buffers once its shape is known. The belt is never read.

Counts are summed down each column first, so an element is corrected once an object and not once a line.
"""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..compiling import helper
from ..status import Status
from .instructions import TILE, add_tiles, pointer

Rows = NDArray[np.void]
Floats = NDArray[np.float32]
MOST_SATURATED_SHARE = 0.5
GLINT_BAND_STEP = 16
LINES_AT_ONCE, BANDS_AHEAD = 5, 16  # more lines than this evict each other from the cache


@helper
def _sum_tile(
    places: NDArray[np.int64],
    masks: NDArray[np.uint8],
    like: NDArray[Any],
    pixels: int,
    left: int,
    saturation: np.float32,
    sums: Floats,
    counts: Floats,
) -> None:
    """Sums down the columns of one tile, over the lines at these addresses."""
    bands = sums.shape[0]
    sums[:] = counts[:] = 0
    for row in range(places.size):
        for at in range(TILE):
            counts[at] += masks[row, at]
    band_bytes, groups = pixels * like.itemsize, -(-places.size // LINES_AT_ONCE)
    for group in range(groups):
        first, stop = group * places.size // groups, (group + 1) * places.size // groups
        lines, own_masks = places[first:stop], masks[first:stop]
        for band in range(bands):
            # The processor cannot foresee reads so far apart, so each band is fetched while earlier ones are summed.
            start, ahead = band * pixels + left, BANDS_AHEAD * band_bytes
            if band + BANDS_AHEAD >= bands:  # by then, the next lines' first bands
                ahead = ahead - bands * band_bytes + places[stop] - places[first] if stop < places.size else 0
            if start + TILE <= bands * pixels:
                add_tiles(sums[band], lines, own_masks, like, start * like.itemsize, ahead, saturation)
                continue
            for row in range(first, stop):  # a whole tile would read past the end of the line
                for at in range(bands * pixels - start):
                    value = pointer(places[row], like)[start + at]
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
    for band in range(sums.shape[0]):
        own_sums, own_dark, own_gain = sums[band], dark[band][left:], gain[band][left:]
        total = weight = np.float32(0)
        for at in range(TILE):
            live, summed = own_gain[at] != 0, own_sums[at]
            total += ((summed if live else np.float32(0)) - counts[at] * own_dark[at]) * own_gain[at]
            weight += counts[at] * np.float32(live)
        totals[band], weights[band] = total, weight


@helper
def _lines_in_tile(
    found: np.void,
    masks: NDArray[np.uint8],
    addresses: NDArray[np.int64],
    left: int,
    places: NDArray[np.int64],
    tile_masks: NDArray[np.uint8],
) -> int:
    """Lists the address and mask of each line on which the object reaches into the tile, and returns their count."""
    columns, rows = found["right"] - found["left"] + 1, 0
    for row in range(found["last"] - found["first"] + 1):
        start, mask, any_set = found["mask_at"] + row * columns + left - found["left"], tile_masks[rows], 0
        mask[:] = 0
        own = masks[start:]
        for at in range(min(TILE, found["right"] + 1 - left)):
            mask[at] = own[at]
            any_set |= mask[at]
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
    room = np.empty(bands * TILE + 16, np.float32)
    sums = room[-np.int64(room.ctypes.data) % 64 // 4 :][: bands * TILE].reshape(bands, TILE)
    counts, weights = np.empty(TILE, np.float32), np.empty(bands, np.float32)
    tile_totals, tile_weights = np.empty(bands, np.float32), np.empty(bands, np.float32)
    places, tile_masks = np.empty(addresses.size, np.int64), np.empty((addresses.size, TILE), np.uint8)
    for number, found in enumerate(objects):
        spectrum = spectra[number]
        spectrum[:] = weights[:] = used = dropped = 0
        # Tiles start at the object, so that no rounding depends on where a block lies in memory.
        for left in range(found["left"], found["right"] + 1 if found["mask_at"] >= 0 else 0, TILE):
            rows = _lines_in_tile(found, masks, addresses, left, places, tile_masks)
            # Few tiles have a saturated pixel, and only those are read again. A few bands show most glints.
            for attempt in range(3 if rows else 0):
                _sum_tile(places[:rows], tile_masks, like, pixels, left, saturation, sums, counts)
                _correct(sums, counts, left, dark, gain, tile_totals, tile_weights)
                if np.isfinite(tile_totals[bands_read[0] : bands_read[1]].sum()):
                    spectrum += tile_totals
                    weights += tile_weights
                    used += int(counts.sum())
                    break
                searched = bands_read[0], bands_read[1], 1 if attempt else GLINT_BAND_STEP
                dropped += _drop_saturated(places[:rows], tile_masks, like, left, gain, searched, saturation, sums)
        spectrum /= weights
        if dropped > MOST_SATURATED_SHARE * (used + dropped):
            found["status"] = found["status"] or Status.SATURATED.value
