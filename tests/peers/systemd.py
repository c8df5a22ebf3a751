"""A real systemd as process 1 of new namespaces, on an overlay of the root that vanishes with it."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from numba.core.caching import UserProvidedCacheLocator

from . import program, wait_for

PROJECT = Path(__file__).parents[2]
SYSTEM_PYTHON = f"/usr/bin/python3.{sys.version_info.minor}"  # the tests' own may lie in a home folder
SORTLINE = "/opt/sortline/bin/sortline"


@contextmanager
def booted(folder):
    hierarchies = [mount.mountpoint for mount in psutil.disk_partitions(all=True) if mount.fstype == "cgroup2"]
    if os.geteuid() or not hierarchies:
        pytest.skip("systemd in namespaces needs root, and a cgroup2 hierarchy")
    program("systemctl"), program(SYSTEM_PYTHON)
    own = Path("/proc/self/cgroup").read_text().split("0::/")[1].strip()
    cgroup = Path(tempfile.mkdtemp(prefix="sortline-test-", dir=Path(hierarchies[0], own)))
    cgroup.chmod(0o755)
    command = ["sh", "-c", 'echo $$ >"$0"/cgroup.procs && exec "$@"', cgroup, "setpriv", "--pdeathsig=KILL"]
    command += ["unshare", "--net", "--pid", "--mount", "--uts", "--ipc", "--cgroup", "--fork", "--kill-child"]
    command += ["sh", Path(__file__).with_name("systemd_boot.sh"), folder, sysconfig.get_path("purelib")]
    outer = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)

    def init():
        assert outer.poll() is None, "systemd did not start"
        return next((child for child in psutil.Process(outer.pid).children() if child.name() == "systemd"), None)

    try:
        machine = Machine(wait_for(init).pid)
        wait_for(lambda: machine.run("systemctl", "is-active", "systemd-journald", status=None).stdout == "active\n")
        yield machine
    finally:
        outer.kill()
        outer.wait()
        wait_for(lambda: "populated 0" in (cgroup / "cgroup.events").read_text())
        for child, _, _ in os.walk(cgroup, topdown=False):
            Path(child).rmdir()


class Machine:
    def __init__(self, pid):
        self.pid = pid
        self.enter = ["nsenter", f"--target={pid}", "--mount", "--pid", "--net", "--uts", "--ipc", "--root", "--wd"]

    def path(self, inside):
        return Path(f"/proc/{self.pid}/root{inside}")

    def run(self, *command, status=0):
        environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8", "OPENBLAS_NUM_THREADS": "1"}
        ran = subprocess.run(
            [*self.enter, *map(str, command)], capture_output=True, text=True, timeout=300, env=environment
        )
        assert status in (None, ran.returncode), ran.stdout + ran.stderr + self.run("journalctl", "-n60").stdout
        return ran

    def show(self, unit, name):
        return self.run("systemctl", "show", "--value", "--property", name, unit).stdout.strip()

    def journal(self, unit):
        return [json.loads(text) for text in self.run("journalctl", "-o", "json", "-u", unit).stdout.splitlines()]

    def install_wheel(self):
        """Into /opt/sortline, with the dependencies of the tests' own environment."""
        build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tempfile.mkdtemp()]
        subprocess.run(build, cwd=PROJECT, check=True, capture_output=True)
        (wheel,) = Path(build[-1]).iterdir()
        shutil.copy(wheel, self.path("/opt"))
        shutil.rmtree(wheel.parent)
        self.run(SYSTEM_PYTHON, "-m", "venv", "--without-pip", "/opt/sortline")
        packages = f"/opt/sortline/lib/{Path(SYSTEM_PYTHON).name}/site-packages"
        self.path(f"{packages}/dependencies.pth").write_text("/opt/dependencies\n")
        pip = ["/opt/sortline/bin/python", "-m", "pip", "install", "--no-index", "--no-deps", "--ignore-installed"]
        self.run(*pip, f"/opt/{wheel.name}")
        self._reuse_kernels(packages)

    def _reuse_kernels(self, packages):
        """Copies the checkout's numba cache to where root's commands and the service look. A miss only takes time."""
        for source in self.path(f"{packages}/sortline").rglob("*.py"):
            relative = source.relative_to(self.path(f"{packages}/sortline"))
            original, inside = PROJECT / relative, f"{packages}/sortline/{relative}"
            shutil.copystat(original, source)
            services = self.path(f"/var/cache/sortline/{UserProvidedCacheLocator.get_suitable_cache_subpath(inside)}")
            for kernel in original.with_name("__pycache__").glob(f"{original.stem}.*.nb?"):
                for cache in services, source.with_name("__pycache__"):
                    cache.mkdir(parents=True, exist_ok=True)
                    shutil.copy(kernel, cache)
