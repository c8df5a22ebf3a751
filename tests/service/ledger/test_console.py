"""The console as a process, beside a running line."""

import json
import resource
import subprocess

import numpy as np

from sortline.drivers.rows import joined
from sortline.service.client import Client
from sortline.service.control import ask
from sortline.service.ledger.lots import lots
from sortline.service.linefile.reading import read_line
from sortline.service.supervisor import Supervisor
from tests.ledgers import column, query
from tests.lines import metric
from tests.peers import wait_for


def test_the_ledger_has_each_item_once_through_a_kill_and_a_full_disk(line_file, sortline):
    path = line_file(console={"port": 0})
    line, blocks = read_line(path), []

    def sort_on(lot, items=20):
        def seen():
            while client.wait(0):
                blocks.extend(filter(None, [client.receive(0)]))
            return sum(len(block.rows) for block in blocks if block.legend["lot"] == lot)

        wanted = seen() + items
        wait_for(lambda: seen() >= wanted)

    def limit_files(size):
        resource.prlimit(supervisor.processes["console"].pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with Client(path) as client:
        with Supervisor(line, subprocess.DEVNULL) as supervisor:
            sortline("ctl", path, "spectra", "on")
            wait_for(lambda: lots(line) and ask(line, "console", "status")["spectra"])
            supervisor.processes["console"].kill()
            supervisor.processes["console"].wait()
            supervisor.check()
            sortline("ctl", path, "lot", "unseen")
            sort_on("unseen")
            sortline("ctl", path, "lot", "last")
            assert "started again" in supervisor.revive_console() and not supervisor.revive_console()
            wait_for(lambda: len(lots(line)) == 3)
            limit_files(0)
            assert "not being written" in wait_for(lambda: ask(line, "console", "status")["problem"])
            assert metric(line, "console", "sortline_ledger_up") == 0
            sort_on("last")
            limit_files(resource.RLIM_INFINITY)
            wait_for(lambda: metric(line, "console", "sortline_ledger_up"))
        sort_on("last", 0)
    assert not client.lost and not query(line, "SELECT * FROM gaps")
    assert query(line, "SELECT closed FROM position") == [(1,)]
    for lot in "", "unseen", "last":
        own = [block for block in blocks if block.legend["lot"] == lot]
        for name in "item", "lane", "status", "grade", "outlet", "outcome":
            np.testing.assert_array_equal(column(line, name, lot), joined([block.rows for block in own])[name])
        np.testing.assert_array_equal(
            column(line, "estimate:vitc", lot), np.concatenate([block.results[:, 1, 0] for block in own])
        )
    changes = json.loads(sortline("changes", path, "--json").out)["changes"]
    assert [change["what"] for change in changes] == ["first start", "spectra are kept", "lot unseen", "lot last"]
    assert changes[2]["source"].startswith("sortline ctl by ")
    regraded = json.loads(sortline("regrade", path, "last", "--calibration", "tomato.cal", "--json").out)
    assert regraded["items"] > 0 and not regraded["moves"]
