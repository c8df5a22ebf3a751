"""A picture of a scan with each object numbered, so that a lab can match its values to the rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from ..errors import InputError
from ..status import STATUS_NAMES
from .correction import Correction
from .settings import Segmenting

OBJECT_WIDTH = 60  # in the picture's pixels, which leaves room for a number
MAX_PIXELS = 80_000_000
SOUND, MARKED = "#4cd964", "#ff5a4d"


def numbered_picture(
    blocks: Iterable[NDArray[Any]],
    line_count: int,
    correction: Correction,
    settings: Segmenting,
    rows: NDArray[np.void],
    first_number: int,
) -> Image.Image:
    """Shows what the background rule sees. Lines run down the picture."""
    size = line_count * correction.gain.shape[1]
    if size > MAX_PIXELS:
        raise InputError(f"its picture would have over {MAX_PIXELS:,} pixels. Leave out --picture, or scan less")
    scale = max(1, min(round(OBJECT_WIDTH / (settings.usual_area or 1) ** 0.5), int((MAX_PIXELS / size) ** 0.5)))
    bands, weights = list(settings.background.bands), np.array(settings.background.weights, np.float32)
    dark, gain = correction.dark[bands], correction.gain[bands]
    scores = np.nan_to_num(np.vstack([weights @ ((block[:, bands] - dark) * gain) for block in blocks]), copy=False)
    low, high = np.quantile(scores[:: 1 + size // 1_000_000], [0.01, 0.999]).tolist()
    grey = (255 * ((scores - low) / (high - low or 1)).clip(0, 1) ** 0.7).astype(np.uint8)
    picture = Image.fromarray(grey).resize((scale * grey.shape[1], scale * len(grey))).convert("RGB")
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(OBJECT_WIDTH // 3)
    for number, row in enumerate(rows, first_number):
        box = scale * np.array([row["left"], row["first"], row["right"] + 1, row["last"] + 1])
        colour, label = (MARKED, f"{number}\n{STATUS_NAMES[row['status']]}") if row["status"] else (SOUND, str(number))
        pen.rectangle(box.tolist(), outline=colour)
        margin = OBJECT_WIDTH * (0.4 if row["status"] else 0)  # a cut object's label stays inside the picture
        centre = np.clip(
            scale * (np.array([row["pixel"], row["line"]]) + 0.5), margin, np.subtract(picture.size, margin)
        )
        pen.text(centre.tolist(), label, colour, font, "mm", align="center", stroke_width=2, stroke_fill="black")
    return picture
