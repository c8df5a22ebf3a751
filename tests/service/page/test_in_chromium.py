"""An operator's work on the page, in a real browser, against the two running demos."""

import base64
import csv
import io
import re
import signal
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from sortline.calibrations.archive import save
from sortline.calibrations.tables import read_table
from sortline.calibrations.training import calibrate
from sortline.service import changing
from sortline.service.client import Client
from sortline.service.linefile.reading import read_line
from tests.lines import SORTLINE
from tests.peers import program, wait_for

FLAGS = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
PATIENCE_MS = 120_000
LOT = '=1+1 <img src=x onerror="document.title=1"> Müller/../"7"'
expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def running_demo(kind, folder):
    log = folder / "printed.txt"
    with log.open("w") as printed:
        command = [SORTLINE, "demo", kind, "--items", "1000000", "--keep", folder / "demo"]
        process = subprocess.Popen(command, stdout=printed, stderr=printed)

    def announced():
        assert process.poll() is None, log.read_text()
        return re.search(r"The operator's page: (http://127.0.0.1:\d+/)#secret=(\S+)\n", log.read_text())

    try:
        address, secret = wait_for(announced, 400).groups()
        line = read_line(folder / "demo/line.toml")
        yield SimpleNamespace(process=process, log=log, address=address, secret=secret, line=line)
    finally:
        process.terminate()
        process.wait()


@pytest.fixture(scope="module")
def fruit(tmp_path_factory):
    with running_demo("fruit", tmp_path_factory.mktemp("fruit")) as demo:
        yield demo


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=[*FLAGS.split(), "--disable-sync"])


@pytest.fixture
def page(browser):
    """It fails on a script's error, a breach of the page's policy, or a request to another host."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 800}, has_touch=True) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda entry: "Content Security" in entry.text and faults.append(entry.text))
        context.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        yield context.new_page()
    assert not faults


def unlocked(page, demo):
    page.goto(f"{demo.address}#secret={demo.secret}")
    expect(page.locator("#pack-out .share").first).to_be_visible()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.tap()


def status(demo):
    return wait_for(lambda: "error" not in (found := changing.status(demo.line)["sensors"]["nir"]) and found)


def shows_colour(canvas, colour):
    pixels = np.array(Image.open(io.BytesIO(canvas.screenshot())).convert("RGB"), int)
    return (np.abs(pixels - list(bytes.fromhex(colour))).sum(axis=2) < 60).sum() > 30


def assert_fit_for_fingers(page):
    sizes = page.locator("button:visible, input:visible, select:visible, a:visible").evaluate_all(
        "all => all.map(each => each.getBoundingClientRect()).map(box => [box.width, box.height, box.bottom])"
    )
    assert np.min(sizes, axis=0)[:2].min() >= 48 and np.max(sizes, axis=0)[2] <= page.viewport_size["height"]
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


@contextmanager
def frozen(demo, role):
    (process,) = (child for child in psutil.Process(demo.process.pid).children() if role in child.cmdline())
    process.suspend()
    try:
        yield
    finally:
        process.resume()


def test_the_line_shows_at_a_glance(fruit, page):
    unlocked(page, fruit)
    assert page.url == fruit.address  # without the secret
    expect(page.locator("#state-word")).to_have_text("Sorting")
    expect(page.locator("#rate")).to_have_text(re.compile(r"^(8\d|9\d)$"))  # 100 cups a second, a tenth empty
    expect(page.locator("#pack-out .share")).to_contain_text(["premium", "sweet", "standard"])
    expect(page.locator("#lanes .good")).to_have_count(10)
    expect(page.locator("#histograms h2")).to_contain_text(["°Brix", "mg/100 g"])
    expect(page.locator("#latency-note")).to_contain_text("ms median")
    for chart, colour in ("#histograms canvas", "f9a03f"), ("#spectra", "b892ff"), ("#latency", "3ddc97"):
        wait_for(partial(shows_colour, page.locator(chart).first, colour))
    assert_fit_for_fingers(page)
    page.set_viewport_size({"width": 1920, "height": 1080})
    assert_fit_for_fingers(page)


def test_a_lot_needs_the_secret_and_its_name_stays_text(fruit, page):
    page.goto(fruit.address)
    press(page, "Start a lot")
    page.get_by_label("Lot name").fill(LOT)
    press(page, "Start")
    page.get_by_label("Secret", exact=True).fill("a guess")
    press(page, "Unlock")
    expect(page.get_by_text("That is not the secret")).to_be_visible()
    assert status(fruit)["lot"] == ""
    page.get_by_label("Secret", exact=True).fill(fruit.secret)
    press(page, "Unlock")
    expect(page.locator("#lot")).to_have_text(LOT)
    assert (status(fruit)["lot"], status(fruit)["source"]) == (LOT, f"the page at {fruit.address[:-1]}")

    wait_for(lambda: page.request.get(f"{fruit.address}api/lots?find=ller").json()["lots"])
    press(page, "Lot reports")
    row = page.locator(".panel", has_text=LOT)
    with page.expect_download() as download:
        row.get_by_text("CSV").tap()
    assert re.fullmatch(r"lot-[\w-]+Müller_7_\.csv", download.value.suggested_filename)
    assert Path(download.value.path()).read_bytes().startswith(b"\xef\xbb\xbftime,")
    rows = list(csv.DictReader(io.StringIO(Path(download.value.path()).read_text("utf-8-sig"))))
    assert {row["lot"] for row in rows} == {f"'{LOT}"}
    with page.expect_popup() as report:
        row.get_by_text("Report").tap()
    expect(report.value.locator("h1")).to_contain_text(LOT)
    assert page.locator("img").count() == report.value.locator("img[src=x]").count() == 0


def test_a_cut_point_moves_as_previewed(fruit, page):
    unlocked(page, fruit)
    press(page, "Cut points")
    page.get_by_label("New cut point").fill("1")
    press(page, "Raise")
    expect(page.locator("#preview tr", has_text="standard").locator("td").nth(2)).to_have_text("0.0%")
    assert_fit_for_fingers(page)
    assert status(fruit)["grades"][2]["when"] == {"ssc_brix": {"below": 7}}
    page.get_by_label("New cut point").fill("8.5")
    press(page, "Move the cut point")
    expect(page.locator("#toast")).to_have_text("ssc_brix is now cut at 8.5")
    rules, items = status(fruit)["rules"], []
    with Client(fruit.line.path) as client:
        for item in client:
            items += [item] * (item["rules"] == rules and item["status"] == "ok")
            if len(items) == 40:
                break
    assert all((item["grade"] == "standard") == (item["estimates"]["ssc_brix"] < 8.5) for item in items)

    press(page, "Cut points")
    page.get_by_label("New cut point").fill("6")
    expect(page.get_by_role("button", name="Move the cut point")).to_be_enabled()
    changing.change(fruit.line, "someone else", "reload")
    press(page, "Move the cut point")
    expect(page.locator(".problem")).to_contain_text("Someone changed the rules")
    assert status(fruit)["source"] == "someone else"


def test_a_shadow_is_compared_promoted_and_rolled_back(fruit, page, tmp_path):
    table = read_table(fruit.line.path.with_name("lab.csv"))
    table = replace(table, columns=table.columns | {"ssc_brix": table.numbers("ssc_brix") + 1})
    options = {"signal": "absorbance", "method": "pls", "preprocess": "snv"}
    save(calibrate(table, ["ssc_brix", "vitc_mg_100g"], **options), tmp_path / "<b>.cal")
    changing.change(fruit.line, "test", "shadow", files=changing.files_of([tmp_path / "<b>.cal"]))
    unlocked(page, fruit)
    sensor = lambda: page.request.get(f"{fruit.address}api/program").json()["sensors"][0]  # noqa: E731
    wait_for(lambda: (sensor()["comparison"] or {}).get("items", 0) > 50)
    press(page, "Calibration")
    expect(page.locator("dl")).to_contain_text(re.compile(r"ssc_brix reads (1|0\.9\d) °Brix higher"))
    press(page, "Promote the shadow")
    press(page, "Yes, promote the shadow")
    expect(page.locator("#toast")).to_have_text("Now sorting with <b>.cal")
    assert status(fruit)["calibrations"][0]["name"] == "<b>.cal"
    press(page, "Calibration")
    press(page, "Roll back")
    press(page, "Yes, roll back")
    expect(page.locator("#toast")).to_have_text("Now sorting with demo.cal")
    assert status(fruit)["calibrations"][0]["name"] == "demo.cal"


def test_a_refused_reference_shows_its_reason(fruit, page):
    unlocked(page, fruit)
    press(page, "References")
    press(page, "Take dark")
    expect(page.locator(".problem")).to_contain_text("Sensor nir refused the dark reference: only an instrument")
    assert_fit_for_fingers(page)


def test_another_site_changes_nothing_even_with_the_secret(fruit, page, tmp_path):
    attempt = """([address, secret]) => Promise.all(["cors", "no-cors"].map(mode => fetch(address + "api/change", {
        method: "POST", mode, headers: {Authorization: "Bearer " + secret}, body: '{"change": "lot", "lot": "theirs"}',
    }).then(reply => reply.ok, () => false)))"""
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}/")
        site.shutdown()
    assert page.evaluate(attempt, [fruit.address, fruit.secret]) == [False, False]
    assert status(fruit)["lot"] != "theirs"
    page.goto(fruit.address)
    assert page.evaluate(attempt, [fruit.address, fruit.secret]) == [True, False]


def test_faults_show_with_what_to_do_and_never_as_green(fruit, page):
    unlocked(page, fruit)
    state, alarms = page.locator("#state-word"), page.locator("#alarms")
    with frozen(fruit, "worker"):
        expect(alarms).to_contain_text("A sensor's grading has stopped.Stop the feed.")
        expect(state).to_have_text("Not sorting")
        expect(page.locator("#lanes .down")).to_have_count(10)
    expect(state).to_have_text("Sorting")
    with frozen(fruit, "console"):
        expect(state).to_have_text("No connection")
        expect(alarms).to_contain_text("This page has lost its console")
    expect(state).to_have_text("Sorting")

    fruit.process.send_signal(signal.SIGINT)
    assert fruit.process.wait() == 0
    printed = fruit.log.read_text()
    assert "landed as graded" in printed and printed.count(fruit.secret) == 1


def test_the_belt_picture_marks_the_seeds_where_they_lie(page, tmp_path):
    with running_demo("seeds", tmp_path) as seeds:
        unlocked(page, seeds)
        expect(page.locator("#histograms h2")).to_contain_text(["moisture_pct", "vigor"])
        keys = seeds.line.sensors["camera"]
        expect(page.locator("#belt-note")).to_contain_text(f"{keys.pixels * keys.camera.mm_per_pixel:g} mm wide")
        wait_for(partial(shows_colour, page.locator("#belt"), "4cc9f0"))

        def graded_belt():
            belt = page.request.get(f"{seeds.address}api/pictures?sensor=camera").json().get("belt")
            marks = np.array([mark for mark in belt["marks"] if mark[4] != 255] if belt else [])
            return len(marks) > 30 and (belt, marks)

        belt, marks = wait_for(graded_belt)
    picture = np.array(Image.open(io.BytesIO(base64.b64decode(belt["jpeg"]))))
    under_marks = picture[(marks[:, 1] * picture.shape[0]).astype(int), (marks[:, 0] * picture.shape[1]).astype(int)]
    assert picture.shape == (keys.pixels, 768) and np.mean(picture > 80) < 0.4
    assert np.mean(under_marks > 80) > 0.95
