"""Finds the foreground of each line, and joins it across lines into 4-connected blobs."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..compiling import helper
from ..status import Status
from .instructions import CACHE_LINE_BYTES, pointer, prefetch

Rows = NDArray[np.void]
EIGHT_ONES = 0x0101010101010101
# `inside` is a pixel of its last line, or -1 if it was too long to keep. Lines and pixels are inclusive.
BLOB = np.dtype([(name, "i8") for name in ("first", "last", "left", "right", "area", "inside", "status")])


@helper
def _fetch(line_address: int, bands: NDArray[np.int64], band_bytes: int) -> None:
    for band in bands:
        for byte in range(0, band_bytes, CACHE_LINE_BYTES):
            prefetch(line_address + band * band_bytes + byte)


@helper
def _mark(
    line: NDArray[Any],
    bands: NDArray[np.int64],
    weights: NDArray[np.float32],
    thresholds: NDArray[np.float32],
    stand_ins: NDArray[np.int64],
    scores: NDArray[np.float32],
    mask: NDArray[np.uint8],
) -> None:
    scores[:] = 0
    for at, band in enumerate(bands):
        values, own = line[band], weights[at]
        for pixel in range(scores.size):
            scores[pixel] += own[pixel] * np.float32(values[pixel])
    for pixel in range(scores.size):
        mask[pixel] = scores[pixel] > thresholds[pixel]
    for at in range(stand_ins.shape[0]):  # a dead column would cut every seed in two
        mask[stand_ins[at, 0]] = mask[stand_ins[at, 1]]


@helper
def _find_edges(mask: NDArray[np.uint8], edges: NDArray[np.int64]) -> int:
    """Lists where each run starts and stops, and returns the count of both. It steps over eight like pixels at once."""
    count, before = np.uint64(0), np.uint8(0)
    words = pointer(mask.ctypes.data, edges)
    for first in range(0, mask.size, 8):
        if first + 8 <= mask.size and words[first // 8] == np.int64(before) * EIGHT_ONES:
            continue
        for pixel in range(np.uint64(first), np.uint64(min(first + 8, mask.size))):  # without branches
            edges[count] = pixel
            count, before = count + np.uint64(mask[pixel] ^ before), mask[pixel]
    edges[count] = mask.size
    return int(count + before)


@helper
def _root(parents: NDArray[np.int64], at: int) -> int:
    while parents[at] != at:
        parents[at] = parents[parents[at]]
        at = parents[at]
    return at


@helper
def _join(blobs: Rows, parents: NDArray[np.int64], one: int, other: int) -> None:
    one, other = _root(parents, one), _root(parents, other)
    if one != other:
        parents[other] = one
        kept, gone = blobs[one], blobs[other]
        kept["first"], kept["left"] = min(kept["first"], gone["first"]), min(kept["left"], gone["left"])
        kept["right"], kept["area"] = max(kept["right"], gone["right"]), kept["area"] + gone["area"]
        kept["status"] = max(kept["status"], gone["status"])
        if gone["inside"] < 0:
            kept["inside"] = -1


@njit(cache=True, nogil=True)
def find_blobs(
    lines: NDArray[Any],
    first_line: int,
    first_status: int,
    bands: NDArray[np.int64],
    weights: NDArray[np.float32],
    thresholds: NDArray[np.float32],
    stand_ins: NDArray[np.int64],
    least_area: int,
    max_lines: int,
    masks: NDArray[np.uint8],
    addresses: NDArray[np.int64],
    blobs: Rows,
    runs: NDArray[np.int64],
    counts: NDArray[np.int64],
    ended: Rows,
) -> int:
    """Adds consecutive lines, and returns how many blobs they ended. Blobs on the first line get `first_status`.

    The state is `masks` and `addresses` (rings over recent lines), `blobs` (those still open), `runs` (start, stop and
    blob of each run of the latest line), and `counts` (open blobs, runs, and the first line that is still needed).
    """
    pixels, found = lines.shape[2], 0
    _fetch(lines.ctypes.data, bands, pixels * lines.itemsize)
    scores, edges, new_runs = np.empty(pixels, np.float32), np.empty(pixels + 2, np.int64), np.empty_like(runs)
    parents, numbers, kept = np.empty(blobs.size, np.int64), np.empty(blobs.size, np.int64), np.empty_like(blobs)
    for at in range(lines.shape[0]):
        line, old_blobs, old_runs = first_line + at, counts[0], counts[1]
        mask = masks[line % masks.shape[0]]
        addresses[line % addresses.size] = lines[at].ctypes.data
        if at + 1 < lines.shape[0]:
            _fetch(lines[at + 1].ctypes.data, bands, pixels * lines.itemsize)
        _mark(lines[at], bands, weights, thresholds, stand_ins, scores, mask)
        for number in range(old_blobs):
            parents[number], numbers[number] = number, -1
        count = above = 0
        for edge in range(0, _find_edges(mask, edges), 2):
            start, pixel, number = edges[edge], edges[edge + 1], old_blobs + count
            blob = blobs[number]
            blob["first"], blob["last"], blob["left"], blob["right"] = line, line, start, pixel - 1
            blob["area"], blob["inside"], blob["status"] = pixel - start, start, first_status if at == 0 else 0
            if start == 0 or pixel == pixels:
                blob["status"] = Status.CUT.value
            parents[number], numbers[number] = number, -1
            new_runs[count, 0], new_runs[count, 1] = start, pixel
            count += 1
            while above < old_runs and runs[above, 1] <= start:
                above += 1
            for touching in range(above, old_runs):
                if runs[touching, 0] >= pixel:
                    break
                _join(blobs, parents, number, runs[touching, 2])
        still_open = 0
        for run in range(count):
            root = _root(parents, old_blobs + run)
            if numbers[root] < 0:
                numbers[root], kept[still_open] = still_open, blobs[root]
                still_open += 1
            runs[run, 0], runs[run, 1], runs[run, 2] = new_runs[run, 0], new_runs[run, 1], numbers[root]
        for number in range(old_blobs):
            if parents[number] == number and blobs[number]["area"] >= least_area:
                ended[found] = blobs[number]
                found += 1
        counts[0], counts[1], counts[2] = still_open, count, line + 1
        for number in range(still_open):
            blobs[number] = kept[number]
            blob = blobs[number]
            if line - blob["first"] >= max_lines:  # its first line is about to be forgotten
                blob["inside"], blob["status"] = -1, Status.CUT.value
                ended[found] = blob
                found += 1
                blob["first"], blob["area"] = line + 1, 0
            if blob["inside"] >= 0:
                counts[2] = min(counts[2], blob["first"])
    return found
