"""Driver, worker and sink as processes, against a naive service and against two bare ZeroMQ hops."""

import tempfile
from pathlib import Path

import numpy as np

from sortline.calibrations.archive import save

from .hops import through_two_hops
from .point_model import fastest_peer, fitted
from .running import highest_rate, run_line

LATENCY_RATE, LATENCY_ITEMS, LATENCY_ROUNDS = 150, 450, 5
THROUGHPUT_LANES, THROUGHPUT_S = 10, 3


def line_file(rate: float, items: int, lanes: int) -> dict:
    """Every graded item gets a pulse, on outputs that lead nowhere."""
    return {
        "calibrations": ["ssc.cal"],
        "default_outlet": "end",
        "unactuated_outlet": "end",
        "belt": {"speed_m_s": 1, "cup_pitch_mm": 1000 * lanes / rate},
        "sensors": {
            "nir": {"kind": "replay", "table": "spectra.csv", "signal": "absorbance", "lanes": lanes, "items": items}
        },
        "grades": [
            {"name": "sweet", "outlet": "A", "when": {"ssc": {"min": 7}}},
            {"name": "plain", "outlet": "B", "when": {"ssc": {"below": 7}}},
        ],
        "outlets": {"A": {"distance_mm": 400, "dwell_ms": 40}, "B": {"distance_mm": 600, "dwell_ms": 40}},
        "actuators": {"gates": {"kind": "none"}},
    }


def run() -> dict[str, float]:
    calibration, pipeline, spectra = fitted(2000)
    expected, pipeline = pipeline.predict(spectra), fastest_peer(pipeline, spectra)
    peaks_mb, ours_s, bare_s = [], [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save(calibration, folder / "ssc.cal")
        np.savetxt(
            folder / "spectra.csv",
            spectra,
            "%.9g",
            ",",
            header=",".join(map(str, calibration.axis.values)),
            comments="",
        )
        for _ in range(LATENCY_ROUNDS):
            slow = run_line(folder, line_file(LATENCY_RATE, LATENCY_ITEMS, lanes=1))
            np.testing.assert_allclose(slow.results[:, 0, 0], expected[:LATENCY_ITEMS], atol=1e-3)
            peaks_mb.append(slow.peak_mb)
            ours_s.append(np.median(slow.rows["latency_us"][LATENCY_ITEMS // 10 :]) / 1e6)
            bare_s.append(through_two_hops(spectra, LATENCY_ITEMS, 1 / LATENCY_RATE)[1])

        def keeps_up(rate: float) -> bool:
            items = int(rate * THROUGHPUT_S)
            fast = run_line(folder, line_file(rate, items, THROUGHPUT_LANES))
            peaks_mb.append(fast.peak_mb)  # overload included
            return fast.kept_up(items)

        rate = highest_rate(keeps_up, 20_000, 900_000)
    naive_rate = through_two_hops(spectra, 10_000, pipeline=pipeline)[0]
    return {
        "throughput_vs_naive": rate / naive_rate,
        "latency_vs_zmq": float(np.median(ours_s) / np.median(bare_s)),
        "largest_process_mb": max(max(peaks.values()) for peaks in peaks_mb),
        "items_per_second": rate,
        "naive_items_per_second": naive_rate,
        "latency_us": 1e6 * float(np.median(ours_s)),
        "two_hops_us": 1e6 * float(np.median(bare_s)),
    } | {f"{name.split('.')[0]}_mb": max(peaks[name] for peaks in peaks_mb) for name in peaks_mb[0]}
