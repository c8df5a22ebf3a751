"""Turns a worker's glimpse into what the page draws."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image

from ..control import Reply
from ..linefile.sensors import CameraKeys
from ..wire import ITEM
from .glimpse import MOST_MARKS, SPECTRA

GAMMA = 0.7  # lifts the dark belt enough to tell it from lost lines


def pictures(glimpse: Reply, camera: CameraKeys | None) -> Reply:
    if not glimpse:
        return {"error": "The sensor has sent nothing yet"}
    spectra = np.frombuffer(glimpse["spectra"], np.float32).reshape(-1, len(glimpse["axis"]))[-SPECTRA:]
    return {key: glimpse[key] for key in ("axis", "axis_unit", "signal", "grades")} | {
        "spectra": [[float(f"{value:.4g}") if np.isfinite(value) else None for value in row] for row in spectra],
        "spectra_grades": list(glimpse["spectra_grades"][-SPECTRA:]),
        "belt": _belt(glimpse["belt"], camera) if camera and glimpse["belt"] else None,
    }


def _belt(belt: dict[str, Any], camera: CameraKeys) -> Reply:
    """The newest line is at the left, so the belt runs to the right. Marks are shares of the picture's sides."""
    numbers, stamps_ns = (np.frombuffer(belt[key], np.int64) for key in ("numbers", "stamps_ns"))
    lines = np.frombuffer(belt["counts"], belt["dtype"]).reshape(len(numbers), -1).astype(np.float32)
    if belt["references"]:
        dark, white = np.frombuffer(belt["references"], np.float32).reshape(2, -1)
        lines = np.divide(lines - dark, white - dark, out=np.zeros_like(lines), where=white > dark)
    newest = numbers.max()
    slots = (newest - np.arange(len(numbers))) % len(numbers)
    seen = numbers[slots] == newest - np.arange(len(numbers))  # the rest were lost, and stay black
    lines = np.nan_to_num(lines[slots], nan=0, posinf=0, neginf=0) * seen[:, None]
    brightest = 1.0 if belt["references"] else float(lines.max()) or 1.0
    picture = io.BytesIO()
    levels = (255 * (lines.T / brightest).clip(0, 1) ** GAMMA).astype(np.uint8)
    Image.fromarray(levels).save(picture, "JPEG", quality=85)

    length_mm, width_mm = len(numbers) * camera.mm_per_line, lines.shape[1] * belt["pixel_step"] * camera.mm_per_pixel
    ages_ns, items = stamps_ns[slots[0]] - stamps_ns[slots[seen]], np.frombuffer(belt["items"], ITEM)[-MOST_MARKS:]
    along = np.interp(stamps_ns[slots[0]] - items["stamp_ns"], ages_ns, np.flatnonzero(seen), right=np.nan)
    marks = np.column_stack(
        [
            (along + 0.5) / len(numbers),
            ((items["left_mm"] + items["right_mm"]) / 2 - camera.left_mm) / width_mm,
            items["length_mm"] / length_mm,
            (items["right_mm"] - items["left_mm"]) / width_mm,
            items["grade"],
        ]
    )
    return {
        "jpeg": base64.b64encode(picture.getvalue()).decode(),
        "band": belt["band"],
        "length_mm": length_mm,
        "width_mm": width_mm,
        "marks": marks[np.isfinite(along)].round(4).tolist(),
    }
