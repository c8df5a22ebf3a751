"""How late the real sink process calls its actuator, while grades arrive at random moments."""

import multiprocessing
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import tomli_w
import zmq

from sortline.drivers.actuator import Outcome
from sortline.service import wire
from sortline.service.client import Client
from sortline.service.linefile.reading import read_line
from sortline.service.sequence import Numbering
from sortline.service.sockets import grades_endpoint, open_socket, send
from sortline.service.supervisor import Supervisor

LANES, CUPS_A_SECOND = 4, 40
ITEMS_A_SECOND = LANES * CUPS_A_SECOND


def acknowledge_coils(listener: socket.socket) -> None:
    """The least that a Modbus module does: it confirms each write."""
    while True:
        with listener.accept()[0] as link, suppress(OSError):
            while request := link.recv(512):
                link.sendall(request[:4] + b"\0\6" + request[6:12])


def sleep_overshoots_us(seconds: float) -> list[float]:
    overshoots = []
    for wait_s in np.random.default_rng(0).exponential(1 / ITEMS_A_SECOND, int(seconds * ITEMS_A_SECOND)).tolist():
        start_ns = time.monotonic_ns()
        time.sleep(wait_s)
        overshoots.append((time.monotonic_ns() - start_ns) / 1e3 - wait_s * 1e6)
    return overshoots


def firing_errors_us(folder: Path, seconds: float, modbus: bool, in_cups: bool, seed: int) -> np.ndarray:
    """For each item; infinite if it was not fired. Out of cups, items lie at random, as seeds do."""
    with ExitStack() as stack:
        actuator = {"kind": "none"}
        if modbus:
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            device = multiprocessing.get_context("spawn").Process(target=acknowledge_coils, args=[listener])
            device.start()
            stack.callback(device.kill)
            actuator = {"kind": "modbus", "host": "127.0.0.1", "port": listener.getsockname()[1]}
            actuator |= {"watchdog_ms": 200, "health_coil": 100, "heartbeat_coil": 101}
        line = _line(folder, actuator)
        client, supervisor = stack.enter_context(Client(line.path)), Supervisor(line, subprocess.DEVNULL)
        stack.push(supervisor)
        supervisor.start("sink")
        while not client.health or any("actuator" in problem for problem in client.health["problems"]):
            client.receive(1)
        out = stack.enter_context(open_socket(zmq.PUSH, grades_endpoint(line), bind=False, queue=1000))
        count, rows = _send_grades(out, line, seconds, in_cups, np.random.default_rng(seed)), []
        while len(rows) < count:
            supervisor.check()
            if block := client.receive(1):
                rows += block.rows[["outcome", "error_us"]].tolist()
    return np.array(
        [error if outcome == Outcome.FIRED else np.inf for outcome, error in rows if outcome != Outcome.REPEAT]
    )


def _line(folder: Path, actuator: dict):
    document = {
        "default_outlet": "end",
        "unactuated_outlet": "end",
        "belt": {"speed_m_s": 1, "cup_pitch_mm": 1000 / CUPS_A_SECOND},
        "sensors": {"nir": {"kind": "external", "lanes": LANES}},
        "grades": [{"name": "any", "outlet": "A"}],
        "outlets": {
            "A": {"distance_mm": 400, "dwell_ms": 18, "coils": 0},
            "B": {"distance_mm": 600, "dwell_ms": 18, "coils": LANES},
        },
        "actuators": {"gates": actuator},
        "network": {"run_dir": "run", "metrics_port": 0},
    }
    (folder / "line.toml").write_text(tomli_w.dumps(document))
    return read_line(folder / "line.toml")


def _send_grades(out, line, seconds: float, in_cups: bool, random) -> int:
    """Each comes up to a cup's time after its scan, so that grades arrive at every moment between two pulses."""
    count, period_ns, numbering = int(seconds * ITEMS_A_SECOND), 10**9 // CUPS_A_SECOND, Numbering()
    rows = np.zeros(count, wire.ITEM)
    cups, lanes = np.divmod(np.arange(count), LANES)
    places = cups + (0 if in_cups else random.random(count))
    rows["stamp_ns"] = rows["scanned_ns"] = time.monotonic_ns() + 10**8 + (places * period_ns).astype(np.int64)
    rows["lane"], rows["outlet"] = 1 + lanes, random.integers(1, 3, count)
    arrivals_ns = rows["stamp_ns"] + random.integers(period_ns, size=count)
    legend, results = {"traits": [], "grades": ["any"], "outlets": line.outlet_names}, np.zeros((1, 0, 2), np.float32)
    for at in arrivals_ns.argsort():
        time.sleep(max(0, arrivals_ns[at] - time.monotonic_ns()) / 1e9)
        header = {"sensor": "nir", "clock": wire.clock_id(), "legend": legend, "sent_ns": time.monotonic_ns()}
        send(out, wire.encode(wire.GRADES, numbering.block(1) | header, rows[at : at + 1].tobytes(), results))
    return count
