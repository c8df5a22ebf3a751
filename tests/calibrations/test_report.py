from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from sortline.calibrations import archive
from sortline.calibrations.axis import Axis
from sortline.calibrations.errors import InputError
from sortline.calibrations.report import calibration_report, save, validation_report
from sortline.calibrations.report.influence import influence
from sortline.calibrations.tables import Table
from sortline.calibrations.training import calibrate
from sortline.calibrations.upkeep import validate


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href", "xlink:href")]

    def handle_data(self, data):
        self.texts.append(data.strip())


@pytest.mark.filterwarnings("error")
def test_users_text_stays_text_and_nothing_is_fetched(tomatoes):
    name, source = r"糖度 $\no$<script>", "<iframe src=x>.csv"

    def table(seed):
        base = tomatoes(40, seed)
        return Table(base.spectra, base.axis, {name: base.numbers("ssc")}, source)

    calibration = calibrate(table(0), name, preprocess="snv", units=["$<i>$"])
    for html in calibration_report(calibration, source), validation_report(validate(calibration, table(1)), source):
        page = Page(html)
        assert not {"script", "iframe", "i"} & set(page.tags)
        assert {name, source, f"Measured {name} ($<i>$)"} <= set(page.texts)
        assert all(link.startswith(("#", "data:")) for link in page.links)


def test_a_saved_file_gives_the_same_report_and_it_names_the_bad_rows(tomatoes, tmp_path):
    table = tomatoes(80)
    table.spectra[3], table.columns["ssc"][20] = np.nan, 70
    table.spectra[50, 60] += 0.3
    calibration = calibrate(table, "ssc", preprocess="snv")
    archive.save(calibration, tmp_path / "a.cal")
    texts = Page(calibration_report(archive.load(tmp_path / "a.cal"))).texts
    assert texts == Page(calibration_report(calibration)).texts
    assert "unfit for sorting" in texts
    assert texts.index("Rows worth a second look") < texts.index("the table, row 21")
    assert texts.index("The furthest spectra") < texts.index("the table, row 51")


def test_the_confusion_matrix_has_a_row_for_each_true_class_in_natural_order(tomatoes):
    table = tomatoes(90)
    hours = [{"green": "8", "pink": "96", "red": "192"}[label] for label in table.labels("ripeness")]
    calibration = calibrate(replace(table, columns={"hours": hours}), "hours", classes=True, preprocess="snv")
    texts = list(filter(None, Page(calibration_report(calibration)).texts))
    at, (measured, called, _) = texts.index("Right"), calibration.evidence.held_out[0]
    assert texts[at - 3 : at] == ["8", "96", "192"]
    assert texts[at + 6 : at + 10] == ["96", *(str(np.sum((measured == 2) & (called == own))) for own in (1, 2, 0))]


def test_the_bands_that_matter_are_found_and_a_large_table_keeps_the_page_small():
    spectra = np.random.default_rng(0).random((20_000, 40))
    table = Table(spectra, Axis(np.arange(900, 940)), {"y": spectra[:, 12] + 0.5 * spectra[:, 30]})
    calibration = calibrate(table, "y", preprocess="none", components=4, crop=(910, 935))
    np.testing.assert_allclose(influence(calibration)[0], np.eye(26)[2] + 0.5 * np.eye(26)[20], atol=0.08)
    assert len(calibration_report(calibration)) < 1_500_000
    assert np.ptp(calibration.evidence.held_out[0].measured) == np.ptp(table.numbers("y"))


def test_a_report_replaces_only_a_report(calibration, tmp_path):
    for title in "first", "second":
        save(calibration_report(calibration, title), tmp_path / "a.html")
    assert "<h1>second</h1>" in (tmp_path / "a.html").read_text()
    (tmp_path / "own.html").write_text("<!doctype html>precious")
    with pytest.raises(InputError, match="not a sortline report"):
        save("", tmp_path / "own.html")
