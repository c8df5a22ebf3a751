"""A line spread over two network namespaces, joined by a cable that the test can pull."""

import re
import subprocess
from pathlib import Path

import msgpack
import numpy as np
import pytest
import zmq

from sortline.calibrations.errors import InputError
from sortline.service import wire
from sortline.service.client import Client
from sortline.service.control import ask
from sortline.service.linefile.reading import read_line
from sortline.service.sockets import Encrypted, close_all, endpoint, open_socket
from sortline.service.stages.far_clock import FarClock
from sortline.service.supervisor import Supervisor
from tests.lines import SORTLINE, assert_sound, merged, metric
from tests.peers import program, wait_for
from tests.peers.namespace import in_namespace

NEAR, FAR = "10.77.0.1", "10.77.0.2"
SPREAD = {
    "belt": {"tracking": "encoder", "mm_per_count": 0.25},
    "sensors": {
        "nir": {"driver_host": FAR, "lanes": 2},
        "near": {"kind": "simulator", "worker_host": FAR, "bands": 128, "scans_per_item": 3},
    },
    "outlets": {"A": {"distance_mm": 1500}, "B": {"distance_mm": 1800}},
    "actuators": {"gates": {"kind": "soft-plc", "host": NEAR, "pulse_timer_ms": None}},
    "simulation": {"speeds": [(0, 1), (1, 0.6), (2, 1)], "first_count": 2**32 - 60_000},
    "network": {"host": NEAR, "keys": "keys"},
}


def far_host(folder):
    """The words that run a command there. It has its own network, and another boot, so another clock."""
    (folder / "boot_id").write_text("another boot\n")
    script = 'mount --bind "$0" /proc/sys/kernel/random/boot_id && echo && exec sleep 600'
    host = subprocess.Popen(
        ["unshare", "--net", "--mount", "sh", "-c", script, folder / "boot_id"], stdout=subprocess.PIPE
    )
    host.stdout.readline()
    there = [program("nsenter"), f"--target={host.pid}", "--net", "--mount"]
    for prefix, commands in (
        (
            [],
            [
                f"link add near type veth peer name far netns {host.pid}",
                f"address add {NEAR}/24 dev near",
                "link set near up",
            ],
        ),
        (there, [f"address add {FAR}/24 dev far", "link set far up", "link set lo up"]),
    ):
        for command in commands:
            subprocess.run([*prefix, program("ip"), *command.split()], check=True)
    return there


def key(path, name):
    return re.search(rf'{name}-key = "(.{{40}})"', path.read_text())[1]


def stranger(kind, address, server_key=None):
    """With the line's public key and a pair of its own, or with no encryption at all."""
    socket = zmq.Context.instance().socket(kind)
    socket.linger = 0
    if server_key:
        socket.curve_publickey, socket.curve_secretkey = zmq.curve_keypair()
        socket.curve_serverkey = server_key.encode()
    socket.connect(address)
    return socket


@in_namespace
def test_a_line_on_two_hosts_shuts_out_strangers_and_survives_a_partition(line_file, sortline, tmp_path):
    reader = tmp_path / "read_grades"
    source = Path(__file__).parents[1] / "peers/read_grades.c"
    subprocess.run([program("gcc"), source, "-o", reader, "-lzmq", "-lmsgpackc"], check=True)
    there, line = far_host(tmp_path), read_line(line_file(**SPREAD))
    sortline("keys", line.path, "--client", "office")
    assert (tmp_path / "keys/line.key_secret").stat().st_mode & 0o077 == 0
    assert not list((tmp_path / "office").glob("line.key_secret"))
    for role, sensor in ("worker", "nir"), ("worker", "near"), ("driver", "nir"):
        subprocess.Popen([*there, SORTLINE, role, line.path, sensor])
    supervisor, items = Supervisor(line), {}

    def healthy():
        while client.wait(0):
            if block := client.receive(0):
                items.update({(item["lane"], item["item"]): item for item in block.items()})
        return client.health and client.health["healthy"]

    def fired(lane):
        return healthy() and sum(key[0] == lane and item["outcome"] == "fired" for key, item in items.items())

    try:
        supervisor.start("sink", "belt", "driver.near")
        with Client(f"tcp://{NEAR}:5570", keys=tmp_path / "office") as client:
            wait_for(lambda: min(fired(1) or 0, fired(3) or 0) > 5, 200)

            server_key, office = key(tmp_path / "office/line.key", "public"), tmp_path / "office/client.key_secret"
            control, grades = endpoint(line, "worker.nir", "control"), endpoint(line, "sink", "grades")
            listeners = [stranger(zmq.SUB, f"tcp://{NEAR}:5570", known) for known in (server_key, None)]
            askers, pushers = (
                [
                    *(stranger(kind, address, known) for known in (server_key, None)),
                    open_socket(kind, Encrypted(address, office.parent), bind=False, queue=9),  # it may only read
                ]
                for kind, address in ((zmq.REQ, control), (zmq.PUSH, grades))
            )
            for socket in listeners:
                socket.subscribe(b"")
            for asker, pusher in zip(askers, pushers, strict=True):
                asker.send(msgpack.packb({"verb": "status"}), zmq.NOBLOCK)
                pusher.send_multipart([wire.GRADES, b"not a header", b"", b""], zmq.NOBLOCK)

            pair = key(office, "public"), key(office, "secret")
            printed = subprocess.check_output(
                [*there, reader, f"tcp://{NEAR}:5570", server_key, *pair, "40"], timeout=99
            )
            read = {(int(lane), int(item)): rest for lane, item, *rest in map(str.split, printed.decode().splitlines())}
            wait_for(lambda: [healthy()] and read.keys() <= items.keys())
            for name, (estimate, grade) in read.items():
                assert grade == str(items[name]["grade"])
                assert float(estimate) == pytest.approx(
                    items[name]["estimates"]["ssc"] or np.nan, abs=1e-3, nan_ok=True
                )
            assert not any(socket.poll(0) for socket in listeners + askers)
            assert metric(line, "sink", "sortline_dropped_messages_total", reason="malformed") == 0
            sortline("ctl", line.path, "lot", "far away")
            assert ask(line, "worker.near", "status")["lot"] == "far away"

            subprocess.run(["ip", "link", "set", "near", "down"], check=True)
            wait_for(lambda: not ask(line, "belt", "health")["healthy"])
            lost = metric(line, "belt", "sortline_belt_items_total")
            wait_for(lambda: metric(line, "belt", "sortline_belt_items_total") > lost + 70)
            subprocess.run(["ip", "link", "set", "near", "up"], check=True)
            items.clear()
            wait_for(lambda: min(fired(1) or 0, fired(3) or 0) > 25)
    finally:
        supervisor.__exit__()
        close_all()
    assert_sound(score := supervisor.score, score["fed"])
    assert score["defaulted"]["line_down"] > 0 and score["as_graded"] > 50


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"network": {"keys": None}}, "traffic between hosts must be encrypted"),
        ({"network": {"host": None}}, "the key host is missing"),
        ({"network": {"host": "0.0.0.0"}}, "give the host's own address"),
        (
            {
                "belt": {"tracking": "time", "mm_per_count": None},
                "actuators": {"gates": {"kind": "simulator", "host": None}},
            },
            "sensors.nir.driver_host: its stamps are not on the sink's clock, so time cannot place its items",
        ),
    ],
)
def test_an_unsafe_spread_is_refused(line_file, changes, message):
    spread = merged(SPREAD, changes)
    with pytest.raises(InputError, match=message):
        read_line(line_file(**spread))


def test_a_far_worker_tells_a_backlog_from_another_clock():
    clock, header = FarClock(), {"clock": "far", "sent_ns": 5 * 10**9}
    assert clock.hear(header, 900 * 10**9) == header["sent_ns"]
    assert clock.hear(header | {"sent_ns": 6 * 10**9}, 902 * 10**9) == pytest.approx(7e9, abs=3e6)
