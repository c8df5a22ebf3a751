"""From a real device library, through the real processes, to coils on libmodbus."""

import numpy as np

from sortline.drivers.actuator import Outcome
from sortline.drivers.cups import steady
from sortline.drivers.simulator.seeds import SeedBelt, SeedCamera
from sortline.drivers.simulator.tomato import Tomatoes
from sortline.service.client import Client
from sortline.service.linefile.reading import read_line
from sortline.service.supervisor import Supervisor
from tests.lines import FRUIT, merged
from tests.peers import wait_for
from tests.peers.fake_camera import fake_camera
from tests.peers.fake_spectrometer import FakeHdx
from tests.peers.namespace import in_namespace
from tests.peers.reading import write_cube
from tests.seeds import BANDS, PIXELS, seed_line
from tests.watching import blocks, hears

QUICK = {"warm_up_s": 0, "reference_scans": 5, "settle_ms": 100}
HEALTH_COIL, LINES_A_SECOND = 100, 150


def module(device):
    keys = {"kind": "modbus", "host": "127.0.0.1", "port": device.port, "timeout_ms": 1000, "watchdog_ms": 2000}
    return {"module": keys | {"health_coil": HEALTH_COIL, "heartbeat_coil": HEALTH_COIL + 1}}


def last_levels(device):
    return {coil: level for _, coil, level in device.writes()}


def was_on(writes, coil, stamp_ns):
    return [0, *(level for when_ns, own, level in writes if own == coil and when_ns <= stamp_ns)][-1]


def seed_cube(folder):
    """Gives each seed's pixel and moisture."""
    camera, laid, lines = SeedCamera(PIXELS, BANDS), [], []
    belt = SeedBelt(
        camera, 3, 0.1, steady(0, 1), 12, lambda _, __, truth, at: laid.extend(zip(at, truth[:, 0], strict=True))
    )
    while (line := belt.next_ns()) is not None:
        lines.append(belt.take(line).values)
    dark, white = camera.descriptor.references.round().astype(np.uint16)[:, None]
    for prefix, values in {"": np.concatenate(lines), "DARKREF_": dark, "WHITEREF_": white}.items():
        write_cube(folder / f"{prefix}belt.hdr", values, wavelength=camera.axis_nm.tolist(), wavelength_units="nm")
    return np.array(laid)


@in_namespace
def test_a_cube_from_a_gige_camera_is_graded_and_ejected(line_file, tmp_path, libmodbus, sortline):
    laid = seed_cube(tmp_path)
    references = QUICK | {
        "dark": {"features": ["MotorShutter_PulseFwd=200"], "features_after": ["MotorShutter_PulseRev=200"]},
        "white": {"features": ["WhiteTile=1"], "features_after": ["WhiteTile=0"]},
    }
    camera = {"kind": "gige", "address": "127.0.0.1", "encoder_trigger": "Line0", "wavelengths": "belt.hdr"}
    camera |= {"saturation": 4095, "silence_ms": 2000, "references": references}
    camera["camera"] = {"mm_per_line": 0.5, "mm_per_pixel": 0.5, "sample": "belt.hdr"}
    wet = float(np.median(laid[:, 1]))
    document = seed_line(tmp_path) | {
        "health_ms": 2000,
        "belt": {"speed_m_s": LINES_A_SECOND / 2000, "tracking": "camera"},
        "sensors": {"camera": camera},
        "actuators": module(libmodbus),
        "grades": [
            {"name": "dry", "outlet": "accept", "when": {"moisture_pct": {"below": wet}}},
            {"name": "wet", "outlet": "reject", "when": {"moisture_pct": {"min": wet}}},
        ],
    }
    line = read_line(line_file(document, outlets={"reject": {"distance_mm": 70, "dwell_ms": 100, "coils": 0}}))
    assert "is sound" in sortline("check", line.path).out
    with (
        fake_camera(tmp_path / "belt.hdr", LINES_A_SECOND),
        Client(line.path) as client,
        Supervisor(line, console=False),
    ):
        wait_for(lambda: hears(client, None))
        assert "white reference taken" in sortline("reference", line.path, "white").out  # the line count leaps
        seen = []

        def enough():
            for block in blocks(client):
                seen.extend((row, estimates[0, 0]) for row, estimates in zip(block.rows, block.results, strict=True))
            seen[:] = [(row, value) for row, value in seen if not row["status"] and row["position"] > 3 * 2**16]
            return all(sum(row["outcome"] == each for row, _ in seen) >= 4 for each in (Outcome.FIRED, Outcome.PASSED))

        wait_for(enough)
    writes = libmodbus.writes()
    for row, moisture_pct in seen:
        across_mm = (row["left_mm"] + row["right_mm"]) / 2
        assert (np.abs(laid - (2 * across_mm - 0.5, moisture_pct)) < (1.5, 1.2)).all(axis=1).any()
        assert (row["outcome"] == Outcome.PASSED) == (moisture_pct < wet)
        if row["outcome"] == Outcome.FIRED:  # the fake's rate wavers on a busy host, so its time is only rough
            nozzle, scanned_ns = round((across_mm - 2) / 4), row["scanned_ns"]
            # By the writes themselves, since the stop cuts the last pulse short.
            assert any(own == nozzle and on and 6e8 < when_ns - scanned_ns < 3e9 for when_ns, own, on in writes)
    assert (HEALTH_COIL, 1) in {write[1:] for write in writes} and not any(last_levels(libmodbus).values())


@in_namespace
def test_spectra_through_seabreeze_are_graded_and_ejected(line_file, libmodbus, sortline):
    tomatoes = Tomatoes(0, 128)
    dark, white = tomatoes.descriptor(0).references[:, 0]
    counts, truth, _ = tomatoes.take(np.zeros(40, np.intp), 0)
    plainest, sweetest = truth[:, 0].argsort()[[4, -5]]
    with FakeHdx(range_nm=(900, 1700)) as hdx:
        sensor = {"kind": "ocean", "address": "127.0.0.1", "port": hdx.port, "exposure_ms": 6, "trigger_mode": 1}
        document = FRUIT | {
            "sensors": {"nir": sensor | {"silence_ms": 2000, "references": QUICK}},
            "actuators": module(libmodbus),
            "grades": [
                {"name": "sweet", "outlet": "A", "when": {"ssc": {"min": 7}}},
                {"name": "plain", "outlet": "B", "when": {"ssc": {"below": 7}}},
            ],
        }
        slow = {"health_ms": 2000, "belt": {"cup_pitch_mm": 400}}
        outlets = {name: {"dwell_ms": 400, "coils": coil} for name, coil in {"A": 7, "B": 9}.items()}
        line = read_line(line_file(merged(document, slow), outlets=outlets))
        with Client(line.path) as client, Supervisor(line, console=False):
            wait_for(lambda: hears(client, "no valid dark or white reference"))
            assert "take the dark reference first" in sortline("reference", line.path, "white", status=1).err
            for kind, hdx.view in {"dark": dark, "white": white}.items():
                assert sortline("reference", line.path, kind, "nir").out == f"nir: {kind} reference taken.\n"
            assert "the line is sorting" in sortline("fire", line.path, "A", status=2).err
            wait_for(lambda: hears(client, None))
            for fruit, coil, distance_ms in (sweetest, 7, 600), (plainest, 9, 900):
                hdx.trigger(counts[fruit].mean(axis=0))
                (block,) = wait_for(lambda: blocks(client))
                (item,), at_gate_ns = block.items(), block.rows["stamp_ns"][0] + distance_ms * 10**6
                assert item["outcome"] == "fired" and abs(item["estimates"]["ssc"] - truth[fruit, 0]) < 1, item
                wait_for(lambda: not last_levels(libmodbus)[coil])  # noqa: B023
                assert [own for own in (7, 9) if was_on(libmodbus.writes(), own, at_gate_ns)] == [coil]
    assert not any(last_levels(libmodbus).values())
