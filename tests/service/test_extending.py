"""The examples of docs/extending.md, taken from the page and run in one line."""

import re
import socket
import socketserver
import subprocess
import sys
import threading
import time
import tomllib
from contextlib import ExitStack
from pathlib import Path

from sortline.service.client import Client
from sortline.service.folders import run_dir
from sortline.service.linefile.reading import read_line
from sortline.service.supervisor import Supervisor
from tests.lines import FRUIT
from tests.peers import wait_for
from tests.watching import hears, outcomes

PAGE = (Path(__file__).parents[2] / "docs" / "extending.md").read_text()


def install(folder):
    """Lays out the package as an installer would, and gives the line file's tables."""
    for code, name in re.findall(r"```python\n(# (\S+)\n.*?)```", PAGE, re.DOTALL):
        (folder / name).write_text(code)
    package, tables = map(tomllib.loads, re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL))
    (info := folder / "acme-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
    groups = package["project"]["entry-points"].items()
    (info / "entry_points.txt").write_text("".join(f"[{group}]\nacme = {own['acme']}\n" for group, own in groups))
    return tables


class RelayBoard(socketserver.StreamRequestHandler):
    def handle(self):
        for text in self.rfile:
            self.server.heard.append(text.decode().strip())
            self.wfile.write(b"ok\n")


def test_the_three_examples_sort_together(line_file, tmp_path, monkeypatch, calibration, tomatoes):
    tables, spectra = install(tmp_path), tomatoes(150).spectra.astype("<f4")
    estimates = calibration.predict(spectra)["ssc"]
    spectrum, estimate = spectra[estimates.argsort()[30]], sorted(estimates)[30]  # of grade plain, for outlet B
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with ExitStack() as stack:
        board = stack.enter_context(socketserver.ThreadingTCPServer(("127.0.0.1", 0), RelayBoard))
        board.heard, board.daemon_threads = [], True
        threading.Thread(target=board.serve_forever, args=[0.02], daemon=True).start()
        stack.callback(board.shutdown)
        instrument = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.bind(("127.0.0.1", 0))
            address = probe.getsockname()
        tables["sensors"]["left"]["options"]["port"] = address[1]
        tables["actuators"]["gates"]["options"]["port"] = board.server_address[1]
        line = read_line(line_file(FRUIT | tables, health_ms=2000))
        client = stack.enter_context(Client(line.path))
        with Supervisor(line, console=False):
            command = [sys.executable, tmp_path / "driver.py", run_dir(line), "right"]
            driver = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, text=True))
            fired = {}

            def both_fired():
                time.sleep(0.1)  # a cup's time
                instrument.sendto(spectrum.tobytes(), address)
                print(*spectrum.tolist(), sep=",", file=driver.stdin, flush=True)
                fired.update({item["lane"]: item for item in outcomes(client) if item["outcome"] == "fired"})
                return len(fired) == 2 and "healthy" in board.heard

            wait_for(both_fired)
            wait_for(lambda: hears(client, "the spectrometer is silent"))
    assert all(abs(item["estimates"]["ssc"] - estimate) < 1e-3 for item in fired.values())
    assert {text for text in board.heard if text.endswith(" on")} == {"2 on", "3 on"}
    assert board.heard[0] == board.heard[-1] == "all off"
