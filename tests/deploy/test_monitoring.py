"""The rules, the dashboard and their docs, against Prometheus's own tools and a running simulated line."""

import json
import math
import re
import subprocess
import urllib.parse
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import yaml
from prometheus_client import CollectorRegistry

from sortline.service import wire
from sortline.service.folders import run_dir
from sortline.service.linefile.line import MAX_GRADES
from sortline.service.linefile.reading import read_line
from sortline.service.processes.metrics import ItemCounts
from sortline.service.supervisor import Supervisor
from tests.lines import scrape, sortline
from tests.peers import program, wait_for

PROJECT = Path(__file__).parents[2]
CONFIG, RULES = PROJECT / "deploy/prometheus/prometheus.yml", PROJECT / "deploy/prometheus/sortline.rules.yml"
RULE_TESTS = Path(__file__).with_name("alerts.test.yml")
DOCS = (PROJECT / "docs/monitoring.md").read_text()
ALL_RULES = [rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]]


def promtool(*arguments, **options):
    ran = subprocess.run([program("promtool"), *arguments], capture_output=True, text=True, **options)
    assert ran.returncode == 0, ran.stdout + ran.stderr


@contextmanager
def prometheus(line, folder):
    """With the shipped configuration, pointed at a trial's targets and in a hurry. Gives a function that asks it."""
    config = yaml.safe_load(CONFIG.read_text()) | {"rule_files": [str(RULES)], "global": {"evaluation_interval": "1s"}}
    targets = [{"files": [f"{run_dir(line)}/*.metrics.json"]}]
    config["scrape_configs"][0].update(scrape_interval="1s", file_sd_configs=targets)
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    command = [program("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=samples"]
    with (log := folder / "prometheus.log").open("w") as file:
        server = subprocess.Popen([*command, "--web.listen-address=127.0.0.1:0"], cwd=folder, stderr=file)

    def ask(path, **parameters):
        url = f"http://{address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
            return json.load(reply)["data"]

    try:
        wait_for(lambda: "Server is ready" in log.read_text())
        address = wait_for(lambda: re.search(r"address=(127.0.0.1:[1-9]\d*)", log.read_text()))[1]
        yield ask
    finally:
        server.kill()
        server.wait()


def test_each_alert_fires_for_its_fault_alone_and_has_a_remedy():
    promtool("check", "config", CONFIG)
    promtool("test", "rules", RULE_TESTS)
    alerts = {rule["alert"] for rule in ALL_RULES if "alert" in rule}
    cases = [case for test in yaml.safe_load(RULE_TESTS.read_text())["tests"] for case in test["alert_rule_test"]]
    assert {case["alertname"] for case in cases if case["exp_alerts"]} == alerts
    assert set(re.findall(r"^\| `(Sortline\w+)` \|[^|]+\| \w[^|]+\|$", DOCS, re.MULTILINE)) == alerts


def test_a_running_line_gives_data_to_every_panel_and_rule_and_the_docs_list_its_metrics(line_file, tmp_path):
    line = read_line(line_file(console={"port": 0}))
    dashboard = json.loads((PROJECT / "deploy/grafana/sortline.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    with Supervisor(line) as supervisor:
        with prometheus(line, tmp_path) as ask:

            def values(query):
                query = query.replace("$line", line.name).replace("$__rate_interval", "1m")
                return [float(series["value"][1]) for series in ask("query", query=query)["result"]]

            assert sortline("ctl", line.path, "lot", "LOT-4711").returncode == 0
            for query in queries + [rule["record"] for rule in ALL_RULES if "record" in rule]:
                wait_for(lambda query=query: any(map(math.isfinite, values(query))))
            wait_for(lambda: values('up{job="sortline"}') == [1] * len(supervisor.processes))
            assert ask("label/line/values") == [line.name]
            # What an alert reads must be there before its fault is.
            for rule in ALL_RULES:
                for selector in re.findall(r"\b(?:sortline|process)_\w+(?:\{.*?\})?(?![\w:])", rule["expr"]):
                    assert values(selector), selector
            assert all(rule["health"] != "err" for group in ask("rules")["groups"] for rule in group["rules"])
        pages = [scrape(line, process) for process in supervisor.processes]
    for page in pages:
        promtool("check", "metrics", input=page)
        assert "LOT-4711" not in page
    served = set(re.findall(r"^# TYPE (sortline_\w+)", "".join(pages), re.MULTILINE))
    assert set(re.findall(r"^\| `(sortline_\w+)", DOCS, re.MULTILINE)) == served


def test_grade_labels_stay_bounded_however_often_the_rules_change():
    registry, rows = CollectorRegistry(), np.zeros(2, wire.ITEM)
    counts = ItemCounts("sink", ["nir"], registry)
    for number in range(2 * MAX_GRADES):
        counts.add("nir", rows, ["kept", f"grade {number}"])
    graded = {
        sample.labels["grade"]: sample.value for sample in next(registry.collect()).samples if "total" in sample.name
    }
    assert (len(graded), graded["kept"], graded[f"grade {number}"]) == (MAX_GRADES, 4 * MAX_GRADES, 0)
