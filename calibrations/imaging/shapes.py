"""Judges each blob's shape: splits touching objects at their necks, marks doubles, and trims edges."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..compiling import helper
from ..status import Status

Rows = NDArray[np.void]
Image = NDArray[np.int32]
# `line` and `pixel` are its centroid. Its pixels to average are `masks[mask_at:]`, as its box of lines x pixels, or
# there are none and `mask_at` is -1.
OBJECT = np.dtype(
    [
        *[(name, "i8") for name in ("first", "last", "left", "right", "area", "status", "mask_at")],
        *[("line", "f8"), ("pixel", "f8")],
    ]
)
SUSPECT_AREA = 1.25  # times the usual area; a smaller blob is taken for one object
DOUBLE_AREA = 1.7
NECK_SHARE = 0.8  # a neck is narrower than this share of the smaller body
LEAST_BODY_SHARE = 0.4  # of the radius of a disc of the usual area
STRAIGHT, DIAGONAL = 5, 7  # steps of the chamfer distance


@helper
def _fill(blob: np.void, masks: NDArray[np.uint8], width: int, image: Image, stack: Image) -> None:
    """Copies the blob, without its neighbours, into a flat image of its box with a border of one pixel."""
    area = 0
    for row in range(blob["last"] - blob["first"] + 1):
        mask = masks[(blob["first"] + row) % masks.shape[0]][blob["left"] : blob["right"] + 1]
        own = image[(row + 1) * width + 1 :]
        for at in range(mask.size):
            own[at] = mask[at]
            area += mask[at]
    if area == blob["area"]:
        return
    stack[0], size = image.size - 2 * width + 1 + blob["inside"] - blob["left"], 1
    image[stack[0]] = 2
    while size:
        size -= 1
        here = stack[size]
        for there in (here - 1, here + 1, here - width, here + width):
            if image[there] == 1:
                image[there], stack[size] = 2, there
                size += 1
    for at in range(image.size):
        image[at] >>= 1


@helper
def _sweep(image: Image, width: int, depths: Image) -> None:
    """Carries depths to each pixel from the four neighbours before it."""
    for row in range(1, image.size // width - 1):
        above, own = image[(row - 1) * width :], image[row * width :]
        depths_above, own_depths = depths[(row - 1) * width :], depths[row * width :]
        for at in range(width - 2):
            part = own[at + 1]
            if part:
                own_depths[at + 1] = min(
                    own_depths[at + 1],
                    STRAIGHT + own_depths[at] * (own[at] == part),
                    STRAIGHT + depths_above[at + 1] * (above[at + 1] == part),
                    DIAGONAL + depths_above[at] * (above[at] == part),
                    DIAGONAL + depths_above[at + 2] * (above[at + 2] == part),
                )


@njit(cache=True)
def _depths(image: Image, width: int) -> Image:
    """Each pixel's chamfer distance from the nearest pixel that is not of its own part."""
    depths = np.where(image > 0, np.int32(1 << 30), np.int32(0))
    _sweep(image, width, depths)
    _sweep(image[::-1], width, depths[::-1])
    return depths


@njit(cache=True)
def _deepest_first(depths: Image) -> NDArray[np.int64]:
    """The pixels that have a depth, by a counting sort."""
    counts = np.bincount(depths)
    order, places = np.empty(depths.size - counts[0], np.int64), depths.size - np.cumsum(counts)
    for here, depth in enumerate(depths):
        if depth:
            order[places[depth]] = here
            places[depth] += 1
    return order


@helper
def _join_body(bodies: NDArray[np.int64], depths: Image, here: int, width: int, least_depth: float) -> None:
    """A pixel joins its deepest neighbour's body. Two bodies that meet in it merge, unless it is a neck."""
    own, deepest, bodies[here] = here, -1, here
    for step in (-1, 1, -width, width, -width - 1, -width + 1, width - 1, width + 1):
        other = bodies[here + step]
        if other < 0:
            continue
        if other != own:
            other = _top(bodies, other)
            if own != here and own != other:
                larger, smaller = (own, other) if depths[own] >= depths[other] else (other, own)
                if depths[smaller] < least_depth or depths[here] >= NECK_SHARE * depths[smaller]:
                    bodies[smaller] = own = other = larger
        if depths[here + step] > deepest:
            own, deepest = other, depths[here + step]
    bodies[here] = own


@njit(cache=True)
def _split(image: Image, width: int, least_depth: float) -> int:
    """A watershed on the depth: bodies grow from their middles, and merge unless they meet at a neck.

    Numbers the parts from 1 in the image, and returns their count.
    """
    depths = _depths(image, width)
    inside = _deepest_first(depths)
    bodies = np.full(image.size, -1, np.int64)  # each pixel points towards the deepest pixel of its body
    for here in inside:
        _join_body(bodies, depths, here, width, least_depth)
    count = 0
    for here in inside:
        if bodies[here] == here:
            count += 1
            image[here] = count
    for here in inside:
        image[here] = image[_top(bodies, int(here))]
    return count


@helper
def _top(bodies: NDArray[np.int64], at: int) -> int:
    while bodies[at] != at:
        bodies[at] = bodies[bodies[at]]
        at = bodies[at]
    return at


@helper
def _measure(image: Image, width: int, part: int, blob: np.void, found: np.void) -> None:
    area = line_sum = pixel_sum = bottom = right = 0
    top = left = image.size
    for row in range(1, image.size // width - 1):
        own, count = image[row * width : (row + 1) * width], 0
        for column in range(1, width - 1):
            inside = own[column] == part  # without branches, which an outline would mispredict
            count, pixel_sum = count + inside, pixel_sum + inside * column
            left, right = min(left, column if inside else width), max(right, column * inside)
        if count:
            area, line_sum, top, bottom = area + count, line_sum + count * row, min(top, row), row
    line, pixel = blob["first"] - 1, blob["left"] - 1
    found["first"], found["last"], found["left"], found["right"] = (
        line + top,
        line + bottom,
        pixel + left,
        pixel + right,
    )
    found["area"], found["line"], found["pixel"] = area, line + line_sum / area, pixel + pixel_sum / area


@helper
def _keep(
    image: Image, depths: Image, width: int, part: int, least_depth: int, rows: int, columns: int, mask: NDArray[Any]
) -> None:
    for row in range(rows):
        own, own_depths, out = image[row * width :], depths[row * width :], mask[row * columns :]
        for column in range(columns):
            out[column] = (own[column] == part) & (own_depths[column] >= least_depth)


@helper
def _take_whole(blob: np.void, masks: NDArray[np.uint8], found: np.void, kept: NDArray[np.uint8]) -> bool:
    """Most blobs are one object, alone in their box. Measures it and keeps its mask in one pass, if this is one."""
    columns = blob["right"] - blob["left"] + 1
    area = line_sum = pixel_sum = 0
    for row in range(blob["last"] - blob["first"] + 1):
        mask, out, count = masks[(blob["first"] + row) % masks.shape[0]][blob["left"] :], kept[row * columns :], 0
        for column in range(np.uint64(columns)):
            out[column] = mask[column]
            count, pixel_sum = count + mask[column], pixel_sum + mask[column] * np.int64(column + np.uint64(1))
        area, line_sum = area + count, line_sum + count * (row + 1)
    found["first"], found["last"], found["area"] = blob["first"], blob["last"], area
    found["left"], found["right"], found["status"] = blob["left"], blob["right"], blob["status"]
    found["line"], found["pixel"] = blob["first"] - 1 + line_sum / area, blob["left"] - 1 + pixel_sum / area
    return bool(area == blob["area"])


@njit(cache=True, nogil=True)
def shape_blobs(blobs: Rows, masks: NDArray[np.uint8], usual_area: float, trim: int) -> tuple[Rows, NDArray[np.uint8]]:
    """The objects, and their masks one after another. `usual_area` is infinite where it is not known."""
    objects, kept = np.zeros(2 * blobs.size, OBJECT), np.empty(1024 * blobs.size, np.uint8)
    count = used = 0
    for blob in blobs:
        box = (blob["last"] - blob["first"] + 1) * (blob["right"] - blob["left"] + 1)
        plain = blob["inside"] >= 0 and blob["area"] <= SUSPECT_AREA * usual_area and not trim
        has_room = count < objects.size and used + box <= kept.size
        if plain and has_room and _take_whole(blob, masks, objects[count], kept[used:]):
            objects[count]["mask_at"] = used
            count, used = count + 1, used + box
            continue
        width, parts = blob["right"] - blob["left"] + 3, 1
        image = depths = np.zeros(width * (blob["last"] - blob["first"] + 3) * (blob["inside"] >= 0), np.int32)
        if image.size:
            _fill(blob, masks, width, image, np.empty(blob["area"], np.int32))
            if blob["area"] > SUSPECT_AREA * usual_area and blob["status"] == Status.OK:
                parts = _split(image, width, STRAIGHT * LEAST_BODY_SHARE * np.sqrt(usual_area / np.pi))
            if trim:
                depths = _depths(image, width)
        if count + parts > objects.size:
            objects = _grown(objects, count + parts)
        for part in range(1, parts + 1):
            found = objects[count]
            count += 1
            found["status"], found["mask_at"] = blob["status"], -1
            if not image.size:
                found["first"], found["last"], found["area"] = (
                    min(blob["first"], blob["last"]),
                    blob["last"],
                    blob["area"],
                )
                found["left"], found["right"] = blob["left"], blob["right"]
                found["line"], found["pixel"] = (found["first"] + blob["last"]) / 2, (blob["left"] + blob["right"]) / 2
                continue
            _measure(image, width, part, blob, found)
            if found["area"] > DOUBLE_AREA * usual_area:
                found["status"] = found["status"] or Status.DOUBLE.value
            # An object too thin to trim keeps its deepest pixels.
            least_depth = min(STRAIGHT * trim + 1, depths[image == part].max()) if trim else 0
            rows, columns = found["last"] - found["first"] + 1, found["right"] - found["left"] + 1
            if used + rows * columns > kept.size:
                kept = _grown(kept, used + rows * columns)
            found["mask_at"] = used
            corner = (found["first"] - blob["first"] + 1) * width + found["left"] - blob["left"] + 1
            _keep(image[corner:], depths[corner:], width, part, least_depth, rows, columns, kept[used:])
            used += rows * columns
    return objects[:count], kept


@njit(cache=True)
def _grown(array: NDArray[Any], size: int) -> NDArray[Any]:
    larger = np.empty(2 * size, array.dtype)
    for at in range(array.size):
        larger[at] = array[at]
    return larger
