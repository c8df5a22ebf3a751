"""Reruns a test where only loopback exists, so that a device library's discovery packets go nowhere."""

import functools
import os
import subprocess
import sys
from pathlib import Path

from . import program

INSIDE = "SORTLINE_TEST_NAMESPACE"


def in_namespace(test=None, *, conftest=True):
    """Fixtures are also set up outside, so start devices in the test's body. Its processes end with it.

    A test that needs nothing from conftest.py starts seconds sooner with `conftest=False`.
    """
    if test is None:
        return functools.partial(in_namespace, conftest=conftest)

    @functools.wraps(test)
    def rerun(*arguments, **fixtures):
        if os.environ.get(INSIDE):
            return test(*arguments, **fixtures)
        node = os.environ["PYTEST_CURRENT_TEST"].removesuffix(" (call)")
        command = [program("unshare"), "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
        command += ["--map-root-user"] if os.geteuid() else []
        # The shell stays as process 1, to reap orphans.
        command += ["sh", "-c", '"$0" link set lo up && "$@"; exit $?', program("ip")]
        command += [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", node]
        command += [] if conftest else ["--noconftest", "-p", "no:hypothesispytest"]
        root, environment = Path(__file__).parents[2], os.environ | {INSIDE: "1"}
        ran = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True, timeout=300)
        assert ran.returncode == 0 and "1 passed" in ran.stdout, ran.stdout + ran.stderr

    return rerun
