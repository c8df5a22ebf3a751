"""Programs from other authors that the tests talk to."""

import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed: see .ci/run")


def wait_for(condition, timeout_s=60):
    """The limit only ends a failing test: no test depends on being quicker than it."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


def mbpoll(port, table, first, count=1, write=()):
    """Reads or writes coils (table 0) or holding registers (table 4)."""
    command = [program("mbpoll"), "-m", "tcp", "-p", port, "-t", table, "-0", "-r", first, "-1", "-o", 10]
    command += ["127.0.0.1", *write] if write else ["-c", count, "127.0.0.1"]
    output = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout
    return [int(value) for value in re.findall(r"^\[\d+\]:\s+(\d+)", output, re.MULTILINE)]


class LibmodbusDevice:
    def __init__(self, folder):
        if not Path("/usr/include/modbus/modbus.h").exists():
            pytest.skip("libmodbus-dev is not installed: see .ci/run")
        self._program, self._log, self.port = folder / "modbus_server", folder / "modbus_server.log", 0
        source = Path(__file__).with_name("modbus_server.c")
        subprocess.run([program("gcc"), source, "-o", self._program, "-lmodbus"], check=True)
        self.start()

    def start(self):
        with self._log.open("w") as log:
            self.process = subprocess.Popen([self._program, str(self.port)], stdout=log)
        self.port = int(wait_for(self._log.read_text).split()[0])

    def stop(self):
        self.process.kill()
        self.process.wait()

    def writes(self):
        """(stamp in ns, coil, level) for each coil written."""
        return [tuple(map(int, line.split())) for line in self._log.read_text().split("\n")[1:-1]]
