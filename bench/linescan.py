"""The segmenter against NumPy and against reading the bytes once, and a whole seed line against bare ZeroMQ."""

import contextlib
import tempfile
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from spectral.io import envi

from sortline.calibrations.imaging.segmenter import Segmenter
from sortline.drivers.envi import open_cube
from sortline.drivers.simulator.seeds import SeedCamera
from sortline.service.demo.seeds import calibrate_seeds, lab_table
from sortline.service.devices.samples import correction_of, cube_sample, learn
from sortline.service.linefile.sensors import SegmentingKeys

from .hops import through_two_hops
from .running import highest_rate, run_line
from .seed_scenes import Scene, belt_lines, learned, read_once, with_numpy
from .timing import seconds_per_call

PIXELS, BANDS, LINES, NUMPY_LINES, COVERAGE = 640, 224, 1024, 256, 0.25
CAMERA_RATE, MM, LATENCY_S, THROUGHPUT_S, MEMORY_S = 670, 0.5, 6, 2, 8
ROLES = {"driver", "worker", "sink"}
OTHER_CAMERAS = ((320, 168), (640, 224), (1024, 448))
OTHER_SCENE_VALUES = 100_000_000


def lines_per_second(scene: Scene, rounds: int, **peers) -> dict[str, float]:
    """Ours splits touching seeds and leaves out saturated pixels. A peer is (call, lines)."""
    segmenter = Segmenter(scene.settings, correction_of(scene.descriptor), scene.descriptor.saturation)
    blocks, words = scene.blocks(), scene.lines.reshape(-1).view(np.uint64)
    contenders = {
        "ours": (lambda: [segmenter.push(block) for block in blocks], len(scene.lines)),
        "read": (partial(read_once, words), len(scene.lines)),
    } | peers
    times_s = seconds_per_call({name: call for name, (call, _) in contenders.items()}, rounds, turn_s=0.02)
    return {name: lines / times_s[name] for name, (_, lines) in contenders.items()}


def check_agreement(scene: Scene) -> None:
    scene = scene._replace(
        descriptor=scene.descriptor.model_copy(update={"saturation": None}),
        settings=replace(scene.settings, usual_area=None),
    )
    (rows, ours), (places, theirs) = scene.objects(), with_numpy(scene)
    our_places = np.column_stack([rows["first"], rows["left"], rows["area"]])
    our_order, their_order = np.lexsort(our_places.T), np.lexsort(places.T)
    np.testing.assert_array_equal(our_places[our_order], places[their_order])
    np.testing.assert_allclose(ours[our_order], theirs[their_order], rtol=1e-4)


def other_cameras() -> dict[str, float]:
    figures = {}
    for pixels, bands in OTHER_CAMERAS:
        camera = SeedCamera(pixels, bands)
        settings = learned(camera)
        for belt, coverage in ("sparse", 0.01), ("crowded", 0.4):
            lines = belt_lines(camera, coverage, OTHER_SCENE_VALUES // (pixels * bands), seed=3)
            for dtype in np.uint8, np.uint16, np.float32:
                rates = lines_per_second(Scene(lines, camera.descriptor, settings).in_type(dtype), rounds=5)
                name = f"{pixels}x{bands}_{dtype.__name__}_{belt}"
                figures |= {f"{name}_lines_s": rates["ours"], f"{name}_of_read": rates["ours"] / rates["read"]}
    return figures


def line_file(rate: float, rounds: int) -> dict:
    """The cube goes round and round. Wet and low-vigor seeds get their pulses, on outputs that lead nowhere."""
    speed_m_s, camera = rate * MM / 1000, {"mm_per_line": MM, "mm_per_pixel": MM}
    nozzles = {"count": PIXELS // 8, "first_mm": 4 * MM, "pitch_mm": 8 * MM, "max_open": 60, "max_duty": 0.8}
    return {
        "calibrations": ["moisture_pct.cal", "vigor.cal"],
        "default_outlet": "reject",
        "unactuated_outlet": "accept",
        "belt": {"speed_m_s": speed_m_s},
        "sensors": {"camera": {"kind": "cube", "cube": "belt.hdr", "lines": rounds * LINES, "camera": camera}},
        "grades": [
            {"name": "sound", "outlet": "accept", "when": {"moisture_pct": {"below": 14}, "vigor": ["high"]}},
            {"name": "poor", "outlet": "reject", "when": {"moisture_pct": {"below": 14}, "vigor": ["low"]}},
            {"name": "poor", "outlet": "reject", "when": {"moisture_pct": {"min": 14}}},
        ],
        "outlets": {"reject": {"distance_mm": 30 + 400 * speed_m_s, "dwell_ms": 2, "nozzles": nozzles}},
        "actuators": {"ejector": {"kind": "none"}},
    }


def save_scene(folder: Path, scene: Scene) -> Scene:
    """Returns it with the settings that the worker will learn."""
    dark, white = scene.descriptor.references[:, None]
    for name, lines in ("belt", scene.lines), ("DARKREF_belt", dark), ("WHITEREF_belt", white):
        lines.tofile(folder / f"{name}.raw")
        header = dict(zip(("lines", "bands", "samples"), lines.shape, strict=True))
        header |= {"interleave": "bil", "data type": envi.dtype_to_envi[lines.dtype.char], "bit depth": 12}
        envi.write_envi_header(folder / f"{name}.hdr", header | {"wavelength": list(map(float, scene.descriptor.axis))})
    return scene._replace(settings=learn(SegmentingKeys(), *cube_sample(open_cube(folder / "belt.hdr"))))


def latencies(folder: Path, scene: Scene) -> dict[str, float]:
    """A seed that touches a later one is decided with it, and any seed's end shows only on the line after it."""
    rounds = round(LATENCY_S * CAMERA_RATE / LINES)
    segmenter, alone = Segmenter(scene.settings, correction_of(scene.descriptor)), []
    for number in range(rounds * LINES):
        alone += (segmenter.push(scene.lines[number % LINES][None]).rows["last"] == number - 1).tolist()
    run = run_line(folder, line_file(CAMERA_RATE, rounds))
    lost = len(scene.objects(rounds).rows) - len(run.rows)
    times_ms = run.rows["latency_us"][: len(alone)] / 1e3
    figures = {"seeds_lost_at_670": lost, "share_waiting_for_a_touching_seed": 1 - np.mean(alone)}
    for name, own_ms in ({"latency": times_ms} | ({} if lost else {"lone_latency": times_ms[alone]})).items():
        figures |= {f"{name}_p{rank}_ms": float(np.percentile(own_ms, rank)) for rank in (50, 99)}
    return figures | {"line_period_ms": 1000 / CAMERA_RATE}


def memory(folder: Path, rate: float) -> dict[str, float]:
    """Growth is the processes' resident memory in a run's last quarter over that in its second."""
    totals, done = [], threading.Event()

    def watch() -> None:
        while not done.wait(0.25):
            with contextlib.suppress(psutil.Error):
                own = [child for child in psutil.Process().children() if ROLES.intersection(child.cmdline())]
                totals.extend([sum(child.memory_info().rss for child in own)] * (len(own) == len(ROLES)))

    (watcher := threading.Thread(target=watch)).start()
    try:
        run = run_line(folder, line_file(rate, round(MEMORY_S * rate / LINES)))
    finally:
        done.set()
        watcher.join()
    _, second, _, last = map(np.median, np.array_split(totals, 4))
    return {"memory_growth": float(last / second), "largest_process_mb": max(run.peak_mb.values())}


def run() -> dict[str, float]:
    camera = SeedCamera(PIXELS, BANDS)
    scene = Scene(belt_lines(camera, COVERAGE, LINES, seed=2), camera.descriptor, learned(camera))
    part = scene._replace(lines=scene.lines[:NUMPY_LINES])
    check_agreement(part)
    rates = lines_per_second(scene, rounds=15, numpy=(partial(with_numpy, part), NUMPY_LINES))
    with tempfile.TemporaryDirectory() as name:
        folder, blocks = Path(name), scene.blocks()[:64]
        calibrate_seeds(folder, lab_table(camera, 400, seed=0))
        scene = save_scene(folder, scene)
        bare_rate = len(blocks[0]) * through_two_hops(blocks, 4000)[0]

        def keeps_up(rate: float) -> bool:
            rounds = max(1, round(THROUGHPUT_S * rate / LINES))
            return run_line(folder, line_file(rate, rounds)).kept_up(len(scene.objects(rounds).rows))

        rate = highest_rate(keeps_up, 0.3 * bare_rate, 1.3 * bare_rate, steps=4)
        whole_line = latencies(folder, scene) | memory(folder, max(CAMERA_RATE, 0.7 * rate))
    return {
        "vs_numpy": rates["ours"] / rates["numpy"],
        "share_of_memory_read": rates["ours"] / rates["read"],
        "share_of_transport": rate / bare_rate,
        "covered_share": float(scene.objects().rows["area"].sum() / (LINES * PIXELS)),
        "segmenter_lines_s": rates["ours"],
        "numpy_lines_s": rates["numpy"],
        "memory_read_lines_s": rates["read"],
        "whole_line_lines_s": rate,
        "bare_zeromq_lines_s": bare_rate,
        **whole_line,
        **other_cameras(),
    }
