"""One line, installed from a wheel under a real systemd. The tests share it, and each leaves it running."""

import json
import re
import subprocess

import pytest

from sortline.calibrations.archive import save
from sortline.service.keys import create_line_keys
from tests.lines import FRUIT, merged, write_line
from tests.peers import LibmodbusDevice, wait_for
from tests.peers.systemd import SORTLINE, booted

FOLDER = "/srv/lane 1, 100%n of $HOME ${USER}"
LINE = f"{FOLDER}/line.toml"
TARGET = "sortline-east.target"
PROCESSES = "sink", "console", "driver.nir", "worker.nir"
SINK, CONSOLE, DRIVER, WORKER = UNITS = [f"sortline-east.{process}.service" for process in PROCESSES]
PORT, HEALTH_COIL = 1502, 8
MODULE = {"kind": "modbus", "host": "127.0.0.1", "port": PORT, "health_coil": HEALTH_COIL, "heartbeat_coil": 9}
EAST = merged(
    FRUIT,
    {
        "name": "east",
        "calibrations": ["tomato.cal"],
        "actuators": {"gates": MODULE | {"timeout_ms": 1000}},
        "outlets": {"A": {"coils": 0}, "B": {"coils": 4}},
        "health_ms": 2000,
        "network": {"metrics_port": 9470},
        "console": {"port": 0},
    },
)
OPERATOR = "setpriv", "--reuid=4242", "--regid=4242", "--groups=sortline", "env", "USER=operator"
STRANGER = "setpriv", "--reuid=4243", "--regid=4243", "--clear-groups"


@pytest.fixture(scope="module")
def machine(tmp_path_factory, calibration):
    scratch = tmp_path_factory.mktemp("modbus")
    LibmodbusDevice(scratch).stop()  # it is started again inside
    with booted(tmp_path_factory.mktemp("machine")) as machine:
        machine.install_wheel()
        machine.path("/opt/modbus_server").write_bytes((scratch / "modbus_server").read_bytes())
        machine.path("/opt/modbus_server").chmod(0o755)
        device = subprocess.Popen([*machine.enter, "/opt/modbus_server", str(PORT)], stdout=subprocess.DEVNULL)
        machine.path(FOLDER).mkdir()
        save(calibration, machine.path(f"{FOLDER}/tomato.cal"))
        machine.path(f"{FOLDER}/tomato.cal").chmod(0o644)
        write_line(machine.path(FOLDER), EAST)
        assert f"systemctl start {TARGET}" in machine.run(SORTLINE, "install", LINE).stdout
        machine.run("systemctl", "start", "multi-user.target")  # as a boot does
        yield machine
    device.wait()


def coils(machine):
    read = machine.run("mbpoll", "-m", "tcp", "-p", PORT, "-t", 0, "-0", "-r", 0, "-c", 10, "-1", "-o", 10, "127.0.0.1")
    return [int(level) for level in re.findall(r"^\[\d+\]:\s+(\d)", read.stdout, re.MULTILINE)]


def wait_until_restarted(machine, unit, old_pid):
    wait_for(
        lambda: machine.show(unit, "MainPID") not in (old_pid, "0") and machine.show(unit, "SubState") == "running"
    )
    wait_for(lambda: coils(machine)[HEALTH_COIL])


def messages(machine, unit):
    return [entry["MESSAGE"] for entry in machine.journal(unit)]


def test_each_process_is_ready_and_unprivileged_and_only_the_sink_is_real_time(machine):
    uid = machine.run("id", "-u", "sortline").stdout.strip()
    for unit in UNITS:
        assert machine.show(unit, "SubState") == "running", "\n".join(messages(machine, unit))
        pid = machine.show(unit, "MainPID")
        status = machine.path(f"/proc/{pid}/status").read_text()
        assert uid != "0" and f"Uid:\t{uid}\t{uid}\t" in status
        assert "CapBnd:\t0000000000000000" in status and "Seccomp:\t2" in status
        policies = set(re.findall(r"SCHED_\w+", machine.run("chrt", "--all-tasks", "--pid", pid).stdout))
        assert policies == {"SCHED_FIFO" if unit == SINK else "SCHED_OTHER"}
    wait_for(lambda: coils(machine)[HEALTH_COIL])


def test_an_operator_reaches_the_line_and_nobody_else_does(machine):
    item = json.loads(machine.run(*OPERATOR, SORTLINE, "tail", LINE, "--items", 1, "--json").stdout)
    assert item["lane"] in range(1, 5)
    machine.run(*OPERATOR, SORTLINE, "ctl", LINE, "lot", "L17")
    assert "L17" in machine.path("/var/lib/sortline/east/program.nir.json").read_text()
    assert "join the group sortline" in machine.run(*STRANGER, SORTLINE, "tail", LINE, status=2).stderr
    assert f"Stop it with `systemctl stop {TARGET}`" in machine.run(SORTLINE, "run", LINE, status=2).stderr
    assert "its sink is running" in machine.run(SORTLINE, "off", LINE, status=2).stderr
    targets = json.loads(machine.run(*STRANGER, "cat", "/etc/sortline/targets/east.json").stdout)
    for target in targets:
        ready = f"process={target['labels']['process']} event=ready metrics=http://{target['targets'][0]}/metrics"
        assert f"level=info {ready}" in messages(machine, "sortline-east.*")


def test_reload_takes_new_rules_without_a_restart_and_refuses_bad_ones(machine):
    pid = machine.show(WORKER, "MainPID")
    write_line(machine.path(FOLDER), EAST | {"grades": [{"name": "x", "outlet": "A", "when": {"no": {"min": 1}}}]})
    machine.run("systemctl", "reload", WORKER, status=1)
    write_line(machine.path(FOLDER), EAST | {"grades": [{"name": "everything", "outlet": "A"}]})
    machine.run("systemctl", "reload", TARGET)
    wait_for(lambda: "everything" in machine.run(SORTLINE, "tail", LINE, "--items", 8).stdout)
    assert machine.show(WORKER, "MainPID") == pid


def test_the_watchdog_restarts_a_frozen_sink_and_the_journal_tells_where_it_hung(machine):
    pid = machine.show(SINK, "MainPID")
    machine.run("systemctl", "kill", "--signal=STOP", SINK)
    wait_until_restarted(machine, SINK, pid)
    said = "\n".join(messages(machine, SINK))
    assert "Watchdog timeout" in said and 'processes/sink.py", line' in said


def test_killed_processes_come_back_alone_and_the_journal_has_priorities(machine):
    pids = {unit: machine.show(unit, "MainPID") for unit in UNITS}
    machine.run("systemctl", "kill", "--signal=KILL", CONSOLE, DRIVER, WORKER)
    for unit in CONSOLE, DRIVER, WORKER:
        wait_until_restarted(machine, unit, pids[unit])
    assert machine.show(SINK, "MainPID") == pids[SINK]

    def priorities():
        return {entry["MESSAGE"].split(" problems=")[0]: entry["PRIORITY"] for entry in machine.journal(SINK)}

    machine.run("systemctl", "stop", DRIVER)
    assert wait_for(lambda: priorities().get('level=error process=sink event="not sorting"')) == "3"
    assert priorities()["level=info process=sink event=sorting"] == "6"
    machine.run("systemctl", "start", DRIVER)


def test_coils_go_off_after_a_killed_sink_that_does_not_come_back(machine):
    drop_in = machine.path(f"/etc/systemd/system/{SINK}.d/stay-down.conf")
    drop_in.parent.mkdir()
    drop_in.write_text("[Service]\nRestart=no\n")
    machine.run("systemctl", "daemon-reload")
    wait_for(lambda: coils(machine)[HEALTH_COIL])
    machine.run("systemctl", "kill", "--signal=KILL", SINK)
    wait_for(lambda: machine.show(SINK, "ActiveState") == "failed")
    assert coils(machine) == [0] * 10

    # As a trial by root would leave it.
    machine.run("install", "--mode=600", "/dev/null", "/run/sortline/east/sink.lock")
    drop_in.unlink()
    machine.run("systemctl", "daemon-reload")
    machine.run("systemctl", "start", SINK)


def test_install_refuses_what_the_service_could_not_read_and_its_remedy_works(machine):
    machine.run("sh", "-c", 'mkdir -m 700 "/srv/my line" && cp "$0"/tomato.cal "/srv/my line"', FOLDER)
    west, line = EAST | {"name": "west", "network": {"metrics_port": 9480}}, "/srv/my line/line.toml"
    write_line(machine.path("/srv/my line"), west | {"network": {"metrics_port": 9471}, "state_dir": "/home/west"})
    refusal = machine.run(SORTLINE, "install", line, status=2).stderr
    assert "cannot see /home" in refusal and "the line east uses 127.0.0.1:9471" in refusal
    network = {"run_dir": "100%n $run", "host": "127.0.0.1", "keys": "keys"}
    write_line(machine.path("/srv/my line"), merged(west, {"network": network, "console": {"port": 0}}))
    create_line_keys(machine.path("/srv/my line/keys"))
    for closed in "/srv/my line", "/srv/my line/keys":
        refusal = machine.run(SORTLINE, "install", line, status=2).stderr
        assert f"cannot read {closed}." in refusal and not list(machine.path("/etc/systemd/system").glob("*west*"))
        machine.run("sh", "-c", re.search("Run: (.*)", refusal)[1])
    machine.run(SORTLINE, "install", line)
    machine.run("systemctl", "start", "sortline-west.console.service")  # which binds a TCP socket
    assert machine.path("/srv/my line/100%n $run/console.lock").exists()

    machine.run(SORTLINE, "install", line, "--remove")
    assert machine.show("sortline-west.console.service", "MainPID") == "0"
    assert not machine.run("find", "/etc/systemd", "/etc/tmpfiles.d", "/run/sortline", "-name", "*west*").stdout
    assert machine.path("/var/lib/sortline/west").exists()
    assert machine.show(SINK, "SubState") == "running"
