"""Real processes on real sockets. Items may be late on a slow machine, but never missorted or unaccounted."""

import csv
import io
import json
import os
import signal
import subprocess
import time
from functools import partial

import msgpack
import numpy as np
import psutil
import pytest
import zmq

from sortline.drivers.sensor import SCAN
from sortline.drivers.simulator.tomato import Tomatoes
from sortline.service import wire
from sortline.service.client import Client
from sortline.service.linefile.reading import read_line
from sortline.service.sockets import frames_endpoint, grades_endpoint, publish_endpoint
from sortline.service.supervisor import Supervisor
from tests.lines import SORTLINE, assert_sound, last_json, metric, scrape, sortline
from tests.peers import mbpoll, program, wait_for

DRY_RUN = {"gates": {"kind": "none", "pulse_timer_ms": None}}


def health(client):
    while client.wait(0):
        client.receive(0)
    return client.health or {"healthy": False, "problems": []}


def test_the_demo_sorts_simulated_tomatoes():
    score = last_json(sortline("demo", "--items", 200, "--json"))
    assert_sound(score, 200)
    assert {"A", "B", "C"} <= set(score["by_outlet"])


def test_real_grapes_stream_with_the_estimates_of_predict(data, tmp_path):
    table = data / "spectra/grape_sugar.csv"
    score = last_json(
        sortline(
            "demo", "fruit", "--data", table, "--target", "sugar_g_l", "--items", 300, "--json", "--keep", tmp_path
        )
    )
    assert_sound(score, 300)
    assert score["estimates_compared"] > 0 and score["max_difference_from_predict"] == 0
    assert 10 < score["streamed_rmse"] < 30

    predicted = list(
        csv.DictReader(io.StringIO(sortline("predict", tmp_path / "demo.cal", tmp_path / "streamed.csv").stdout))
    )
    line = read_line(tmp_path / "line.toml")
    with Supervisor(line):
        items = [json.loads(text) for text in sortline("tail", line.path, "--json", "--items", 40).stdout.splitlines()]
    assert len(items) == 40
    for item in items:
        row = predicted[(10 * item["item"] + item["lane"] - 1) % len(predicted)]
        assert item["status"] == "too_old" or (item["estimates"]["sugar_g_l"], item["status"]) == (
            float(row["sugar_g_l"]),
            row["status"],
        )


def test_a_replay_sends_each_row_once_and_spoiled_rows_keep_their_reason(line_file, tomatoes, tmp_path):
    table = tomatoes(30, seed=6)
    table.spectra[3, 7], table.spectra[8] = np.nan, 0.5
    np.savetxt(
        tmp_path / "rows.csv", table.spectra, delimiter=",", header=",".join(map(str, table.axis.values)), comments=""
    )
    replay = {"kind": "replay", "table": "rows.csv", "bands": None, "scans_per_item": None}
    far = {"distance_mm": 4000}
    summary = last_json(
        sortline("run", line_file(sensors={"nir": replay}, actuators=DRY_RUN, outlets={"A": far, "B": far}), "--json")
    )
    assert summary["items"] == 30
    assert summary["by_grade"]["no grade: not_finite"] == summary["by_grade"]["no grade: flat"] == 1


def test_metrics_are_served_and_health_follows_each_process(line_file):
    line = read_line(line_file())
    with Client(line.path) as client, Supervisor(line) as supervisor:
        wait_for(lambda: metric(line, "sink", "sortline_firing_error_seconds_count") > 5)
        for process in supervisor.processes:
            checked = subprocess.run(
                [program("promtool"), "check", "metrics"], input=scrape(line, process), text=True, capture_output=True
            )
            assert checked.returncode == 0, checked.stderr
        assert metric(line, "sink", "sortline_sink_graded_total", grade="plain") > 0
        assert metric(line, "worker.nir", "sortline_stage_seconds_count", stage="grading") > 0
        assert metric(line, "driver.nir", "sortline_driver_scans_total") > 0

        second = sortline("sink", line.path)
        assert second.returncode == 2 and "already runs its sink" in second.stderr

        for name in "driver.nir", "worker.nir":
            supervisor.processes[name].kill()
            supervisor.processes[name].wait()
            wait_for(lambda name=name: f"sensor nir: its {name[:6]} is silent" in health(client)["problems"])
            supervisor.start(name)
            wait_for(lambda: health(client)["healthy"])
        supervisor.processes["sink"].kill()
        supervisor.processes["sink"].wait()
        supervisor.start("sink")
        wait_for(
            lambda: (
                metric(line, "belt", "sortline_belt_items_total")
                and metric(line, "sink", "sortline_sink_outcomes_total") > 120
            )
        )
    assert_sound(supervisor.score, supervisor.score["fed"])
    assert supervisor.score["defaulted"]["line_down"] > 0


def test_bad_messages_are_counted_and_dropped_and_the_line_goes_on(line_file):
    """This test is the driver, and a client that knows only docs/protocol.md."""
    line, context = (
        read_line(line_file(sensors={"nir": {"lanes": 1, "scans_per_item": 1}}, actuators=DRY_RUN)),
        zmq.Context(),
    )
    driver, pusher, listener = (context.socket(kind) for kind in (zmq.XPUB, zmq.PUSH, zmq.SUB))
    supervisor = Supervisor(line)
    try:
        driver.bind(frames_endpoint(line, "nir"))
        pusher.connect(grades_endpoint(line))
        listener.connect(publish_endpoint(line))
        listener.subscribe(b"outcomes")
        supervisor.start("sink", "worker.nir")
        driver.xpub_verbose = True
        newer = [b"frames", msgpack.packb({"v": 2}), b"", b""]
        bad = {
            "malformed": [b"frames", b"\xc1", b"", b""],
            "wrong_version": newer,
            "oversized": [*newer[:3], bytes(17 << 20)],
        }

        def counted(process, socket, reason):
            socket.send_multipart(bad[reason])
            time.sleep(0.1)
            return metric(line, process, "sortline_dropped_messages_total", reason=reason)

        for reason in bad:
            wait_for(partial(counted, "worker.nir", driver, reason))
            wait_for(partial(counted, "sink", pusher, reason))
        driver.send_multipart([*newer[:3], bytes(65 << 20)])  # libzmq hangs up on this one

        tomatoes = Tomatoes(0, 128, scans_per_item=1)
        fields, references = tomatoes.descriptor(time.monotonic_ns()).parts()
        sent = iter(range(10**6))

        def outcome():
            seq, now_ns = next(sent), time.monotonic_ns()
            header = {
                "run": 7,
                "setup": 1,
                "seq": seq,
                "first": seq,
                "sensor": "nir",
                "clock": wire.clock_id(),
                "sent_ns": now_ns,
            }
            rows, counts = (
                np.array([(seq, now_ns, np.nan, 0, 0, 0)], SCAN),
                tomatoes.take(np.zeros(1, int), now_ns)[0][0],
            )
            driver.send_multipart(wire.encode(wire.DESCRIPTOR, header | {"descriptor": fields}, array=references))
            driver.send_multipart(wire.encode(wire.FRAMES, header, rows.tobytes(), counts))
            parts = listener.poll(50) and listener.recv_multipart()
            return parts and parts[2][58] == 0 and parts

        _, header, row, results = wait_for(outcome)
        legend, (ssc, _, vitc, _) = msgpack.unpackb(header)["legend"], np.frombuffer(results, "<f4")
        assert (len(row), legend["traits"]) == (64, ["ssc", "vitc"])
        assert legend["grades"][row[59]] == ("premium" if ssc >= 7 and vitc >= 25 else "plain")
    finally:
        supervisor.__exit__()
        context.destroy(linger=0)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_a_trial_leaves_no_process_and_no_coil_on(line_file, libmodbus, stop):
    coils = {
        "kind": "modbus",
        "host": "127.0.0.1",
        "port": libmodbus.port,
        "health_coil": 8,
        "heartbeat_coil": 9,
        "timeout_ms": 1000,
    }
    outlets = {"A": {"coils": 0, "dwell_ms": 100}, "B": {"coils": [7, 6, 5, 4], "dwell_ms": 100}}
    path = line_file(actuators={"gates": coils | {"pulse_timer_ms": 100}}, outlets=outlets)
    trial = subprocess.Popen(
        [SORTLINE, "run", path], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, process_group=0
    )
    try:
        wait_for(lambda: {coil for _, coil, level in libmodbus.writes() if level} == set(range(10)), 200)
        children = psutil.Process(trial.pid).children()
    finally:
        os.killpg(trial.pid, stop)  # as a terminal does
    output = trial.communicate(timeout=60)[0]
    assert len(children) == 4
    if stop == signal.SIGINT:
        assert trial.returncode == 0 and "premium" in output
        assert not any(child.is_running() for child in children)
    else:
        wait_for(lambda: all(not child.is_running() or child.status() == psutil.STATUS_ZOMBIE for child in children))
    assert mbpoll(libmodbus.port, 0, 0, 10) == [0] * 10
