"""Puts a camera into the state that its settings ask for, and reads back what it took."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import SetupError
from ..sensor import Descriptor
from .aravis import call
from .control import Control
from .settings import GigeSettings

BITS = {"Mono8": 8, "Mono10": 10, "Mono12": 12, "Mono14": 14, "Mono16": 16}
TOLERANCE = 0.02  # cameras round exposure and rate to their own clocks


class Setup(NamedTuple):
    descriptor: Descriptor
    shape: tuple[int, int]  # of a frame
    dtype: np.dtype[Any]
    rows: NDArray[np.intp]  # of the frame, to keep
    lines_per_s: float | None  # None when triggered
    fingerprint: str


def set_up(
    control: Control, settings: GigeSettings, wavelengths_nm: NDArray[np.float64] | None, trigger: bool
) -> Setup:
    call("arv_camera_stop_acquisition", control.camera)  # a crashed driver leaves it running
    # A camera keeps its last region, so start from the whole sensor. Some lock these two, or lack them.
    with suppress(SetupError):
        control.apply("OffsetY=0")
    for feature in ("ExposureAuto=Off", "GainAuto=Off", "AcquisitionMode=Continuous"):
        with suppress(SetupError):
            control.apply(feature)
    for feature in settings.features:
        control.apply(feature)
    if "Height" not in (feature.partition("=")[0].strip() for feature in settings.features):
        with suppress(SetupError):
            control.apply(f"Height={control.bounds('Height')[1]}")
    axis, rows = _select_bands(control, settings, wavelengths_nm)
    exposure_ms, lines_per_s = _set_timing(control, settings, trigger)
    if settings.packet_bytes:
        call("arv_camera_gv_set_packet_size", control.camera, settings.packet_bytes)
    pixel_format, shape = control.text("PixelFormat"), (control.integer("Height"), control.integer("Width"))
    if pixel_format not in BITS:
        raise SetupError(f'it sends {pixel_format}: add "PixelFormat=" and one of {", ".join(BITS)} to features')
    descriptor = Descriptor(
        axis=tuple(axis.tolist()),
        axis_unit="index" if wavelengths_nm is None else "nm",
        signal="counts",
        live=True,
        pixels=shape[1],
        exposure_ms=exposure_ms,
        saturation=settings.saturation or 2 ** BITS[pixel_format] - 1,
    )
    dtype = np.dtype("<u2" if BITS[pixel_format] > 8 else "u1")
    return Setup(descriptor, shape, dtype, rows, lines_per_s, _fingerprint(control, settings))


def _select_bands(
    control: Control, settings: GigeSettings, wavelengths_nm: NDArray[np.float64] | None
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    height = control.integer("Height")
    axis = np.arange(height, dtype=np.float64) if wavelengths_nm is None else wavelengths_nm
    if len(axis) != height:
        raise SetupError(
            f"{settings.wavelengths} lists {len(axis)} wavelengths, and a frame has {height} rows:"
            " use the file for this binning and region"
        )
    kept = np.full(height, not settings.bands_nm)
    for region in settings.bands_nm:
        inside = (min(region) <= axis) & (axis <= max(region))
        if not inside.any():
            raise SetupError(f"bands_nm {list(region)} holds no band: it sees {axis.min():g} to {axis.max():g} nm")
        kept |= inside
    rows = np.flatnonzero(kept)
    if len(rows) < 3:
        raise SetupError(f"a spectrum needs 3 bands or more, and these settings leave {len(rows)}")
    if not settings.bands_nm:
        return axis, rows
    # Fewer rows let the camera run faster. One that refuses sends them all, and they are cut here.
    top = 0
    with suppress(SetupError):
        origin, (least, _, step) = control.integer("OffsetY"), control.bounds("Height")
        first = int(rows[0] - rows[0] % control.bounds("OffsetY")[2])
        wanted = least + -(-max(int(rows[-1]) + 1 - first - least, 0) // step) * step
        if first + wanted <= height:
            control.apply(f"Height={wanted}")
            try:
                control.apply(f"OffsetY={origin + first}")
            except SetupError:
                control.apply(f"Height={height}")
            top = control.integer("OffsetY") - origin
    if not top <= rows[0] <= rows[-1] < top + control.integer("Height"):
        raise SetupError("it took another region than bands_nm asks for: set Height and OffsetY in features instead")
    return axis[rows], rows - top


def _set_timing(control: Control, settings: GigeSettings, trigger: bool) -> tuple[float, float | None]:
    camera = control.camera
    if not trigger:
        call("arv_camera_clear_triggers", camera)
    # The exposure limits the rate and the rate the exposure, so one of the two orders works.
    if settings.exposure_ms:
        with suppress(SetupError):
            call("arv_camera_set_exposure_time", camera, 1e3 * settings.exposure_ms)
    if settings.lines_per_s:
        call("arv_camera_set_frame_rate", camera, settings.lines_per_s)
    if trigger:
        call("arv_camera_set_trigger", camera, settings.encoder_trigger)
    if settings.exposure_ms:
        call("arv_camera_set_exposure_time", camera, 1e3 * settings.exposure_ms)
    exposure_ms = call("arv_camera_get_exposure_time", camera) / 1e3
    lines_per_s = None if trigger else call("arv_camera_get_frame_rate", camera)
    for key, asked, taken in (
        ("exposure_ms", settings.exposure_ms, exposure_ms),
        ("lines_per_s", settings.lines_per_s, lines_per_s),
    ):
        if asked and taken is not None and abs(taken / asked - 1) > TOLERANCE:
            raise SetupError(f"{key} is {asked:g}, and the nearest that the camera allows is {taken:g}")
    return exposure_ms, lines_per_s


def _fingerprint(control: Control, settings: GigeSettings) -> str:
    parts: list[object] = [control.text("PixelFormat"), settings.features]
    for name in ("DeviceID", "DeviceSerialNumber"):
        with suppress(SetupError):
            parts.append(control.text(name))
    with suppress(SetupError):
        parts.append(control.integer("OffsetX"))
    with suppress(SetupError):
        parts.append(call("arv_camera_get_gain", control.camera))
    return repr(parts)
