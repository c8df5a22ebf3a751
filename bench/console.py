"""The line with its console and without, and a lot's report at two sizes."""

import shutil
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import tomli_w

from sortline.calibrations.archive import save
from sortline.calibrations.tables.write import band_names, write_csv
from sortline.service import wire
from sortline.service.ledger import log
from sortline.service.ledger.batch import Batch
from sortline.service.ledger.lots import lot_csv, lot_report_html, lots
from sortline.service.ledger.reading import chunks_of
from sortline.service.ledger.regrade import regrade
from sortline.service.ledger.store import ledger_path, open_to_write, opened
from sortline.service.linefile.line import Line
from sortline.service.linefile.reading import read_line

from .line import line_file
from .point_model import fitted
from .running import Run, highest_rate, run_line

BANDS, LANES, RUN_S = 256, 10, 4
LOWEST_RATE, HIGHEST_RATE, STEPS = 25_000, 1_000_000, 7  # faster, the cups would be nearer than a line file allows
MOST_LAG_S = 2  # from the last decision until it is committed: 0.6 s to its gate, and up to 1 s to the next commit
LOT_RATE, LOT_ITEMS = 30_000, 1_000_000


def run() -> dict[str, float]:
    calibration, _, spectra = fitted(2000, BANDS)
    with tempfile.TemporaryDirectory() as name:
        folder, runs = Path(name), []
        save(calibration, folder / "ssc.cal")
        with (folder / "spectra.csv").open("w") as file:
            write_csv(dict(zip(band_names(calibration.axis), spectra.T, strict=True)), file)
        (folder / "line.toml").write_text(tomli_w.dumps(_document(LOWEST_RATE)))
        line = read_line(folder / "line.toml")
        rate = highest_rate(partial(_keeps_up_with_ledger, line, runs), LOWEST_RATE, HIGHEST_RATE, STEPS)
        bare_rate = highest_rate(
            lambda rate: run_line(folder, _document(rate)).kept_up(int(rate * RUN_S)), LOWEST_RATE, HIGHEST_RATE, STEPS
        )
        return {
            "items_per_second": rate,
            "throughput_with_ledger": rate / bare_rate,
            **_lot_figures(line, max(runs, key=lambda run: len(run.rows))),
            "items_per_second_without_console": bare_rate,
            "console_mb": max(run.peak_mb["console"] for run in runs),  # overload included
        }


def _document(rate: float) -> dict:
    return line_file(rate, int(rate * RUN_S), LANES) | {"console": {"port": 0}}


def _keeps_up_with_ledger(line: Line, runs: list[Run], rate: float) -> bool:
    """The ledger too must keep pace: catching up after the run does not count."""
    items, over = int(rate * RUN_S), threading.Event()
    shutil.rmtree(ledger_path(line).parent)

    def lag_s() -> float:
        while True:
            is_last = over.wait(0.1)
            if (found := lots(line)) and found[0].items == items:
                return time.time() - found[0].last_unix_ns / 1e9
            if is_last:
                return np.inf

    with ThreadPoolExecutor(1) as watcher:
        lag = watcher.submit(lag_s)
        try:
            runs.append(run := run_line(line.path.parent, _document(rate), console=True))
        finally:
            over.set()
    if not run.kept_up(items) or lag.result() > MOST_LAG_S:
        return False
    with opened(line) as database:
        chunks = [chunk.columns for chunk in chunks_of(database, "")]
        assert not log.gaps(database, 1)
    for name, sent in ("item", run.rows["item"]), ("lane", run.rows["lane"]), ("estimate:ssc", run.results[:, 0, 0]):
        np.testing.assert_array_equal(np.concatenate([chunk[name] for chunk in chunks]), sent)
    return True


def _lot_figures(line: Line, run: Run) -> dict[str, float]:
    """Each lot is a real run's items over and over, committed as the console would at 30,000 a second."""
    with opened(line) as database:
        legend = next(chunks_of(database, "")).legend
    shutil.rmtree(ledger_path(line).parent)
    sizes, unix_ns = {"small": LOT_ITEMS, "large": 10 * LOT_ITEMS}, time.time_ns()
    with closing(open_to_write(line)) as database:
        for lot, items in sizes.items():
            for first in range(0, items, LOT_RATE):
                places = np.arange(first, min(first + LOT_RATE, items))
                rows, results = (part.take(places, axis=0, mode="wrap") for part in (run.rows, run.results))
                rows["item"], unix_ns = places // LANES, unix_ns + 10**9
                header = {"sensor": "nir", "legend": legend | {"lot": lot}, "unix_ns": unix_ns}
                Batch(blocks=[wire.Message(wire.OUTCOMES, header, rows, results)]).commit(database)
    assert {lot.name: lot.items for lot in lots(line)} == sizes
    report_s = np.median([[_seconds(lot_report_html, line, lot) for lot in sizes] for _ in range(21)], axis=0)
    return {
        "report_time_at_10x": float(report_s[1] / report_s[0]),
        "report_ms": 1e3 * float(report_s[1]),
        "csv_items_per_second": LOT_ITEMS / _seconds(lambda: sum(map(len, lot_csv(line, "small")))),
        "regraded_items_per_second": sizes["large"] / _seconds(regrade, line, "large", line.grades),
        "bytes_an_item": ledger_path(line).stat().st_size / sum(sizes.values()),
    }


def _seconds(work, *arguments) -> float:
    start_s = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start_s
