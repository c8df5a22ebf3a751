import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from sortline.calibrations.archive import save
from sortline.calibrations.training import calibrate
from tests.lines import FRUIT, merged, write_line
from tests.peers import LibmodbusDevice
from tests.tomatoes import tomato_table

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
threadpool_limits(1)  # tests run side by side
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real spectra, which lies outside the project."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data in ../shared/data is absent")
    return folder


@pytest.fixture(scope="session")
def tomatoes():
    """Makes tables of simulated tomatoes."""
    return tomato_table


@pytest.fixture(scope="session")
def calibration():
    return calibrate(
        tomato_table(150), ["ssc", "vitc"], signal="absorbance", method="pls", preprocess="snv,savgol:9:2:1"
    )


@pytest.fixture
def line_file(calibration, tmp_path):
    """Writes a line file: the fruit line, or another, with changes."""
    save(calibration, tmp_path / "tomato.cal")
    run_dir = tempfile.mkdtemp()  # pytest's own folders are too deep for a socket's path

    def write(base=FRUIT, **changes):
        own = {"calibrations": ["tomato.cal"], "network": {"run_dir": run_dir}}
        return write_line(tmp_path, merged(merged(own, base), changes))

    yield write
    shutil.rmtree(run_dir)


@pytest.fixture
def libmodbus(tmp_path):
    device = LibmodbusDevice(tmp_path)
    yield device
    device.stop()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skipped test fails in CI: {report.longrepr}"
    return report
