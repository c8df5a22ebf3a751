import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from sortline.calibrations.axis import Axis
from sortline.calibrations.errors import InputError
from sortline.calibrations.tables import files, read_table

CLEAN = "id,brix,950,952.5,955\n007,12.5,0.5,1.234,-0.25\n008,,0.75,0.5,0.625\n"
SPECTRA = [[0.5, 1.234, -0.25], [0.75, 0.5, 0.625]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def save_and_read(text, encoding="utf-8"):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "t.csv")

    return save_and_read


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_real_tables_agree_with_pandas(data):
    paths = sorted((data / "spectra").glob("*.csv"))
    assert len(paths) >= 11
    for path in paths:
        table, frame = read_table(path), pd.read_csv(path)
        names = [name for name in frame if name[0].isdigit() or name.startswith("band_")]
        expected = frame[names[::-1] if "cm-1" in names[0] else names]
        assert_allclose(table.spectra, expected, rtol=1e-12)
        assert list(table.columns) == [name for name in frame if name not in names]
        assert table.spectra.flags.c_contiguous


@pytest.mark.parametrize(
    ("saved", "lab", "clean", "clean_lab"),
    [
        ("grapes_semicolons.csv", "Sugar content (g/l)", "grape_sugar.csv", "sugar_g_l"),
        ("tomato_micronir.csv", "brix", "tomato_pulp_brix.csv", "ssc_brix"),
        ("mango_workbook.xlsx", "Vit C (mg/100g)", "mango_vitamin_c.csv", "vitc_mg_100g"),
    ],
)
def test_as_saved_equals_its_clean_twin(data, saved, lab, clean, clean_lab):
    table, twin = read_table(data / "as-saved" / saved), read_table(data / "spectra" / clean)
    assert table.axis == twin.axis
    assert_allclose(table.spectra, twin.spectra, rtol=1e-6)
    assert_allclose(table.numbers(lab), twin.numbers(clean_lab), rtol=1e-6)


def test_zero_padded_ends_are_kept(data):
    table = read_table(data / "as-saved" / "mango_f750_zero_padded.csv")
    assert table.spectra.shape == (26, 306)
    assert table.numbers("DM")[0] == 16.79250559


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        GERMAN,
        GERMAN.replace(";", "\t"),
        "sep=;\n" + GERMAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",,\n", 1),
        CLEAN.replace("25\n", "25,\n"),
        CLEAN.replace("-", "\u2212"),
        "Harvest 2024; block 7\n,,,,\n\n" + CLEAN.replace("\n", "\n\n") + ",,,,\n",
        CLEAN.replace("\n008", "\nid,brix,950,952.5,955\n008"),
        "".join('"' + line.replace(";", '","') + '"\n' for line in GERMAN.splitlines()),
        "955,952.5,950,id,brix\n-0.25,1.234,0.5,007,12.5\n0.625,0.5,0.75,008,NA\n",
    ],
)
def test_spellings_of_one_table(read, text):
    table = read(text)
    assert table.axis == Axis([950, 952.5, 955])
    assert_array_equal(table.spectra, SPECTRA)
    assert list(table.columns) == ["id", "brix"]
    assert table.columns["id"] == ["007", "008"]
    assert_array_equal(table.numbers("brix"), [12.5, np.nan])


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("糖度", "utf-8"), ("糖度", "utf-16"), ("糖度", "utf-16-le"), ("糖度", "gbk"), ("°Brix", "cp1252")],
)
def test_encodings(read, name, encoding):
    assert read(CLEAN.replace("brix", name), encoding).numbers(name)[0] == 12.5


@pytest.mark.parametrize(
    ("pattern", "values", "axis"),
    [
        *[
            (pattern, [950, 951, 952], Axis([950, 951, 952]))
            for pattern in ["{} nm", "{}nm", "X{}", "x.{}", "wl_{}", "波长{}", "{} (nm)", "Band {}", "nm_{}"]
        ],
        *[
            (pattern, [1497, 1498, 1499], Axis([1497, 1498, 1499], "cm-1"))
            for pattern in ["{} cm-1", "{} cm⁻¹", "X{}.cm.1", "{}_cm-1", "{} 1/cm", "wavenumber_{}"]
        ],
        ("{} µm", [0.95, 1.001, 1.1], Axis([950, 1001, 1100])),
        ("{}", [0, 1, 2], Axis([0, 1, 2], "index")),
        ("V{}", [1, 2, 3], Axis([1, 2, 3], "index")),
        ("band_00{}", [7, 8, 9], Axis([7, 8, 9], "index")),
    ],
)
def test_band_names(read, pattern, values, axis):
    table = read(f"id,{','.join(map(pattern.format, values))}\na,0.5,0.7,0.6\n")
    assert table.axis == axis
    assert table.spectra.tolist() == [[0.5, 0.7, 0.6]]


@pytest.mark.parametrize("gap", " \xa0\u202f'\u2019")
def test_a_gap_between_thousands_does_not_cut_the_spectrum_short(read, gap):
    table = read(f"id;985;990;995;1{gap}000;1{gap}005,5\na;0,5;0,7;0,6;0,4;0,3\n")
    assert table.axis == Axis([985, 990, 995, 1000, 1005.5])


@pytest.mark.parametrize(
    "names", ["vitc_mg_100g,L*", "rep1,rep2,rep3,rep4", "2023", "2022,2023,2024", "y2023", "x1,x2"]
)
def test_numbered_descriptive_columns_are_not_bands(read, names):
    cells = ",".join("5" for _ in names.split(","))
    for text in (f"{names},950,952,954\n{cells},1,3,2\n", f"950,952,954,{names}\n1,3,2,{cells}\n"):
        table = read(text)
        assert list(table.columns) == names.split(",")
        assert table.spectra.tolist() == [[1, 3, 2]]


def test_missing_bands_keep_their_row_and_line(read):
    table = read('title\nid,950,952,954\n"two\nlines",1,,NA\n\nb,,,\n')
    assert_array_equal(table.spectra, [[1, np.nan, np.nan], [np.nan] * 3])
    assert [table.place(0), table.take([1]).place(0)] == ["t.csv, line 3", "t.csv, line 6"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("id,950,952,954\n", "no rows below"),
        (CLEAN + "009,11,0.5", "line 4 has 3 cells"),
        (CLEAN + "009,11,5,0.5,0.6,0.7\n", "line 4 has 6 cells"),
        ("id,950,952,954,note\na,1,3,2,\nb,c,1,3,2,\nd,1,3,2,\n", "line 3 has 6 cells"),
        ("id,950,952,954\nrow,a,1,3,2\n", "line 2 has 5 cells"),
        (CLEAN + '"009,11,0.5,0.6,0.7\n', "line 4: a quote"),
        (CLEAN + "Total,12.5,1.25,1.734,0.375\n", "line 4: 'Total'"),
        (CLEAN.replace("0.75", "sat"), "line 3, band '950': 'sat' is not a number"),
        (CLEAN.replace("0.75", "inf"), "'inf' is not a number"),
        (CLEAN.replace("955", "950"), "'950' is repeated"),
        (CLEAN.replace("955", "951"), "'951' is out of order"),
        ("id,,950,952,954\na,0.5,0.1,0.3,0.2\n", "column 2 may be a band"),
        ("ca. 948,950,952,954\n1,1,3,2\n", "'ca. 948' seems to be a band"),
        ("950,952,954,id,1100,1102,1104\n1,3,2,a,1,3,2\n", "two separate blocks"),
        ("950,952,954,95b,958\n1,3,2,1,3\n", "two separate blocks"),
        ("a,0.1,0.2,0.3\nb,0.2,0.3,0.4\n", "neither wavelengths"),
        ("a,1200,1300,1400\nb,1210,1290,1420\n", "much like the row below"),
        ("wavelength,1,2,3\n950,.1,.2,.3\n952,.1,.2,.3\n954,.1,.2,.3\n", "transpose"),
        ("id,1,2,3\nbrix,9,8,7\n" + "".join(f"{nm},.1,.2,.3\n" for nm in range(950, 970, 2)), "transpose"),
        ("nm,S1,S2,S3\n950,.1,.2,.3\n952,.1,.2,.3\n", "a row a sample"),
        ("id,V1,V2,V3\n,950,952,954\na,.1,.3,.2\n", "second header"),
        ("950\t952\t954\n1,234\t2,345\t1,999\n", "'1,234' could be 1234 or 1.234"),
        ("950;952;954\n987;1.234;1.100\n", "'1.234' could be 1234"),
        ("950;952;954\n987,5;1.234;999\n", "'1.234' could be 1234"),
    ],
)
def test_refusals_name_file_and_cause(read, text, message):
    with pytest.raises(InputError, match=r"t\.csv") as refusal:
        read(text)
    assert message in str(refusal.value)


def test_unreadable_files(tmp_path):
    (tmp_path / "cut.xlsx").write_bytes(b"PK\x03\x04 cut short")
    (tmp_path / "noise.csv").write_bytes(np.random.default_rng(0).bytes(5000))
    for path in (tmp_path / "absent.csv", tmp_path, tmp_path / "cut.xlsx", tmp_path / "noise.csv"):
        with pytest.raises(InputError, match=path.name):
            read_table(path)


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS"])
def test_limits(read, monkeypatch, limit):
    monkeypatch.setattr(files, limit, 2)
    with pytest.raises(InputError, match="split it"):
        read(CLEAN)


def test_sheets(tmp_path):
    scans = [[], [], [None, "id", 950, 952, 954], [None, 7, 0.1, 0.3, 0.2]]
    table = read_table(workbook(tmp_path / "one.xlsx", Notes=[["id", "brix"], [7, 12]], Scans=scans))
    assert (table.columns, table.spectra.tolist()) == ({"id": ["7"]}, [[0.1, 0.3, 0.2]])
    assert table.place(0) == "one.xlsx#Scans, line 4"

    path = workbook(tmp_path / "two.xlsx", May=scans, June=[[*range(950, 970), 950], [1] * 21])
    with pytest.raises(InputError, match=r"two\.xlsx#May' or 'two\.xlsx#June"):
        read_table(path)
    assert read_table(f"{path}#may").spectra.tolist() == [[0.1, 0.3, 0.2]]
    with pytest.raises(InputError, match="no sheet 'July'"):
        read_table(f"{path}#July")


@given(
    spectra=arrays(np.float64, st.tuples(st.integers(1, 5), st.just(6)), elements=st.floats(-99, 99) | st.just(np.nan)),
    label=st.text('abc ,;"\n糖é', max_size=4),
    dialect=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", ",,"]),
    order=st.sampled_from([1, -1]),
)
def test_round_trip(tmp_path_factory, spectra, label, dialect, order):
    def spell(values):
        return [repr(value).replace(".", dialect[1]) for value in values[::order].tolist()]

    axis = Axis(950 + 2.5 * np.arange(6))
    text = io.StringIO()
    writer = csv.writer(text, delimiter=dialect[0])
    writer.writerows([["id", *spell(axis.values)], *(["s" + label, *spell(row)] for row in spectra)])
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    path.write_bytes(text.getvalue().encode())
    table = read_table(path)
    assert table.axis == axis
    assert_array_equal(table.spectra, spectra)
    assert table.columns == {"id": ["s" + label] * len(spectra)}
