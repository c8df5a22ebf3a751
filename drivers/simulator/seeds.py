"""Simulated maize kernels on a belt under a simulated line-scan camera. It has no clock.

Band positions are the usual ones of water, starch, oil and protein. Their strengths are chosen, not measured.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ..cups import Timetable, Witness, steady
from ..sensor import SCAN, Descriptor, Scans
from .bands import absorptivities

TRAITS = ("moisture_pct", "vigor")
VIGOR_CLASSES = ("high", "low")
FULL_SCALE_COUNTS = 4095
HALF_LENGTH_PX, HALF_WIDTH_PX = 10.0, 7.5
REACH_PX = 14  # from a seed's centre to beyond its edge
STRIP_LINES = 16  # laid out at once
CANVAS_LINES = STRIP_LINES + 8 * REACH_PX
BLOCK_LINES = 4
PALETTE = 1 << 13  # spectra kept: the belt's, the dust's, and the latest seeds'
TOUCHING_SHARE, DUST_PER_PIXEL, DEAD_SHARE, GLINT_SHARE = 0.04, 3e-4, 2e-4, 0.05

_WATER_PER_PCT = ((970, 30, 1.2e-3), (1190, 40, 1.8e-3), (1440, 48, 9.0e-3))
_STARCH = ((995, 32, 0.03), (1205, 38, 0.11), (1470, 60, 0.2), (1570, 70, 0.14))
_OIL_PER_PCT = ((930, 14, 1.0e-3), (1210, 18, 5.0e-3), (1395, 18, 2.0e-3), (1720, 22, 8.0e-3))
_PROTEIN_PER_PCT = ((1020, 22, 6.0e-4), (1185, 20, 9.0e-4), (1510, 28, 2.5e-3))
_AGEING = ((1130, 24, 1.2e-3), (1360, 18, 1.0e-3), (1660, 24, 1.8e-3))  # oxidised lipid


class SeedCamera:
    """The camera's own traits, which follow from its size alone, as one camera serves the lab and the line."""

    def __init__(self, pixels: int, bands: int) -> None:
        random = np.random.default_rng(0)
        self.axis_nm = np.linspace(935.0, 1720.0, bands)
        across, along = np.linspace(-1, 1, pixels), np.linspace(-1, 1, bands)[:, None]
        self.dark = (200 + 8 * random.standard_normal((bands, pixels))).astype(np.float32)
        span = 3400 * np.exp(-0.5 * along**2 - 0.25 * across**2) * (1 + 0.02 * random.standard_normal((bands, pixels)))
        self.span = np.where(random.random((bands, pixels)) < DEAD_SHARE, 0, span).astype(np.float32)
        self.noise = (6 * random.standard_normal(bands * pixels + (1 << 16))).astype(np.float32)
        self.descriptor = Descriptor(
            axis=tuple(self.axis_nm),
            axis_unit="nm",
            signal="counts",
            live=True,
            pixels=pixels,
            exposure_ms=1.2,
            saturation=FULL_SCALE_COUNTS,
            references=np.array([self.dark, self.dark + self.span]),
        )

    def warm_up(self) -> None:
        """Compiles the kernels, which a belt that is already due to move cannot wait for."""
        SeedBelt(self, 0, 0.4, steady(0, 1)).take(0)


class SeedBelt:
    """Seeds lie at random over `coverage` of the belt, embryo up or down, a few touching, with dust between.

    The witness is told each seed's place across the belt in pixels.
    """

    traits: tuple[str, ...] = TRAITS

    def __init__(
        self,
        camera: SeedCamera,
        seed: int,
        coverage: float,
        timetable: Timetable,
        items: int | None = None,
        witness: Witness | None = None,
        run_on_lines: int = 0,  # after the last seed, for a line that tracks the belt by its camera
    ) -> None:
        self._run_on_lines = 2 * REACH_PX + run_on_lines
        self._camera, self._random, self._witness = camera, np.random.default_rng(seed), witness
        self._timetable, self._items_left = timetable, np.inf if items is None else items
        self.descriptor = camera.descriptor
        bands, self._pixels = camera.dark.shape
        self._seeds_a_strip = coverage * STRIP_LINES * self._pixels / (np.pi * HALF_LENGTH_PX * HALF_WIDTH_PX)
        self._absorptivities = absorptivities(
            camera.axis_nm, _WATER_PER_PCT, _STARCH, _OIL_PER_PCT, _PROTEIN_PER_PCT, _AGEING
        )
        self._palette = np.empty((PALETTE, bands), np.float32)
        self._palette[0], self._palette[1] = 0.05, 0.35
        self._owners = np.zeros((CANVAS_LINES, self._pixels), np.uint16)  # rows of the palette
        self._shades = np.ones((CANVAS_LINES, self._pixels), np.float32)
        self._line = self._seeds = self._last_seed_line = 0
        self._lay_strip()

    def next_ns(self) -> int | None:
        ended = not self._items_left and self._line > self._last_seed_line + self._run_on_lines
        return None if ended else int(self._stamps_ns[self._line % STRIP_LINES])

    def take(self, now_ns: int) -> Scans:
        at = self._line % STRIP_LINES
        count = max(1, int(self._stamps_ns[at : at + BLOCK_LINES].searchsorted(now_ns, "right")))
        rows, camera = np.zeros(count, SCAN), self._camera
        rows["item"] = rows["position"] = self._line + np.arange(count)  # as if an encoder triggered it
        rows["stamp_ns"] = self._stamps_ns[at : at + count]
        lines = np.empty((count, *camera.dark.shape), np.uint16)
        for row, line in enumerate(lines, at):
            noise = camera.noise[self._random.integers(1 << 16) :]
            _expose(self._owners[row], self._shades[row], self._palette, camera.dark, camera.span, noise, line)
        self._line += count
        if self._line % STRIP_LINES == 0:
            for canvas, blank in (self._owners, 0), (self._shades, 1):
                canvas[:-STRIP_LINES], canvas[-STRIP_LINES:] = canvas[STRIP_LINES:], blank
            self._lay_strip()
        return Scans(rows, lines)

    def _lay_strip(self) -> None:
        random, laid = self._random, []
        self._stamps_ns = self._timetable(self._line + np.arange(STRIP_LINES))
        for _ in range(random.poisson(self._seeds_a_strip)):
            for _ in range(20):
                place = random.uniform((4 * REACH_PX, 0), (4 * REACH_PX + STRIP_LINES, self._pixels))
                if seeds := self._lay(place, None):
                    laid += seeds + (
                        self._lay(place, random.uniform(0, 2 * np.pi)) if random.random() < TOUCHING_SHARE else []
                    )
                    break
        for _ in range(random.poisson(DUST_PER_PIXEL * STRIP_LINES * self._pixels)):
            row, pixel = random.integers((STRIP_LINES, self._pixels))
            speck = self._owners[row : row + random.integers(1, 3), pixel : pixel + random.integers(1, 3)]
            speck[speck == 0] = 1
        if laid and self._witness:
            row, pixel, *truth = np.array(laid).T
            stamps_ns = self._timetable((self._line + row).round().astype(np.int64))
            order = stamps_ns.argsort()
            self._witness(np.zeros(len(laid), np.intp), stamps_ns[order], np.array(truth).T[order], pixel[order])

    def _lay(self, place: NDArray[np.float64], slide_from: float | None) -> list[tuple[float, ...]]:
        """Lays a seed clear of all others, or slides one in until it touches. Gives its truth, if it fits."""
        random, owner = self._random, 2 + self._seeds % (PALETTE - 2)
        size, turn = np.clip(random.normal(1, 0.06), 0.85, 1.15), random.uniform(0, np.pi)
        places, margin = [place], 2.5
        if slide_from is not None:
            direction = np.array([np.cos(slide_from), np.sin(slide_from)])
            places, margin = [place + distance * direction for distance in range(12, 2 * REACH_PX)], -1.0
        glint = random.random() < GLINT_SHARE
        for row, pixel in places if self._items_left else ():
            if _stamp(self._owners, self._shades, row, pixel, size, turn, margin, owner, glint):
                break
        else:
            return []
        moisture_pct, aged, embryo_up = (
            np.clip(random.normal(12.3, 1.4), 8, 18),
            random.random() < 0.12,
            random.random() < 0.5,
        )
        oil_pct, protein_pct = random.normal((4 + 3 * embryo_up, 9), (0.5, 1.0))
        amounts = np.array(
            [
                moisture_pct + random.normal(0, 0.2),
                random.normal(1, 0.03),
                oil_pct,
                protein_pct,
                random.normal(4 * aged, 0.8),
            ]
        )
        path, offset = random.normal((1 - 0.08 * embryo_up, 0.22), (0.04, 0.03))
        self._palette[owner] = 10 ** -(path * amounts @ self._absorptivities + offset)
        self._seeds, self._items_left, self._last_seed_line = (
            self._seeds + 1,
            self._items_left - 1,
            self._line + CANVAS_LINES - 2 * REACH_PX,
        )
        return [(row, pixel, moisture_pct, aged)]


@njit(cache=True)
def _stamp(
    owners: NDArray[np.uint16],
    shades: NDArray[np.float32],
    row: float,
    pixel: float,
    size: float,
    turn: float,
    margin: float,
    owner: int,
    glint: bool,
) -> bool:
    """Draws a domed ellipse, unless another seed lies within the margin of it or it would hang over the belt's edge."""
    if not REACH_PX <= pixel < owners.shape[1] - REACH_PX - 1:
        return False
    for drawing, grown in ((False, margin), (True, 0.0)):
        for y in range(int(row) - REACH_PX, int(row) + REACH_PX + 2):
            for x in range(int(pixel) - REACH_PX, int(pixel) + REACH_PX + 2):
                along = ((y - row) * np.cos(turn) + (x - pixel) * np.sin(turn)) / (size * HALF_LENGTH_PX + grown)
                across = ((x - pixel) * np.cos(turn) - (y - row) * np.sin(turn)) / (size * HALF_WIDTH_PX + grown)
                radius_squared = along**2 + across**2
                if radius_squared < 1 and drawing:
                    owners[y, x], shades[y, x] = (
                        owner,
                        4.0 if glint and radius_squared < 0.03 else 1 - 0.3 * radius_squared,
                    )
                elif radius_squared < 1 and owners[y, x] > 1:
                    return False
    return True


@njit(cache=True, nogil=True, fastmath=True)
def _expose(
    owners: NDArray[np.uint16],
    shades: NDArray[np.float32],
    palette: NDArray[np.float32],
    dark: NDArray[np.float32],
    span: NDArray[np.float32],
    noise: NDArray[np.float32],
    line: NDArray[np.uint16],
) -> None:
    on_belt, reflectance = np.flatnonzero(owners), np.empty(owners.size, np.float32)
    for band in range(line.shape[0]):
        reflectance[:] = palette[0, band]
        for covered in on_belt:
            reflectance[covered] = palette[owners[covered], band] * shades[covered]
        own_dark, own_span, own_noise, out = dark[band], span[band], noise[band * owners.size :], line[band]
        for pixel in range(owners.size):
            counts = own_dark[pixel] + own_span[pixel] * reflectance[pixel] + own_noise[pixel] + np.float32(0.5)
            out[pixel] = np.int32(min(counts, np.float32(FULL_SCALE_COUNTS)))
