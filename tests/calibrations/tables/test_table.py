import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sortline.calibrations.axis import Axis
from sortline.calibrations.errors import InputError
from sortline.calibrations.tables import Table

AXIS = Axis([950, 952, 954])


def table_of(cells):
    return Table(np.ones((len(cells), 3)), AXIS, {"Brix": cells})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones(3), AXIS), "shape"),
        ((np.ones((3, 2)), AXIS), "shape"),
        (([["a", "b", "c"]], AXIS), "must be numbers"),
        ((np.ones((2, 3)), [950, 952, 954]), "must be an Axis"),
        ((np.ones((2, 3)), AXIS, {"brix": [1]}), "column 'brix'"),
        ((np.ones((2, 3)), AXIS, {"brix": np.ones((2, 2))}), "column 'brix'"),
    ],
)
def test_wrong_shapes(arguments, message):
    with pytest.raises(InputError, match=message):
        Table(*arguments)


def test_find():
    table = Table(np.ones((1, 3)), AXIS, {"Brix": [1], "No": [2], "No ": [3], "": [4]})
    assert [table.find(name) for name in (" brix ", "no (2)", "unnamed")] == ["Brix", "No (2)", "unnamed"]
    with pytest.raises(InputError, match=r"'No \(1\)' or 'No \(2\)'"):
        table.find("No")
    with pytest.raises(InputError, match="no column 'acid': choose from 'Brix'"):
        table.find("acid")


def test_numbers():
    cells = ["12,5", "1,234", "1.234,5", " n/a ", "", None, 3, np.float32(0.5)]
    assert_array_equal(table_of(cells).numbers("brix"), [12.5, 1.234, 1234.5, np.nan, np.nan, np.nan, 3, 0.5])


@pytest.mark.parametrize("cell", ["<0.5", "12 Bx", "1,234", "1_0", "inf", np.inf])
def test_text_is_no_lab_value(cell):
    with pytest.raises(InputError, match=f"row 2, column 'Brix': '{cell}'"):
        table_of(["1", cell]).numbers("brix")


def test_labels():
    assert table_of([" a ", "NA", None, np.nan, 7, "none"]).labels("brix").tolist() == ["a", "", "", "", "7", "none"]


def test_an_accent_has_one_spelling():
    assert table_of(["Pe\u0302che", "Pêche"]).labels("brix").tolist() == ["Pêche", "Pêche"]


def test_take_goes_by_position():
    table = table_of(pd.Series([10.0, 11.0, 12.0], index=[2, 1, 0]))
    assert table.take([2, 0]).numbers("brix").tolist() == [12, 10]
    assert table.take([False, True, False]).numbers("brix").tolist() == [11]
    assert len(table.take([])) == 0
