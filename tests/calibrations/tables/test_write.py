import csv
import io

import numpy as np

from sortline.calibrations.tables import write_csv


def written(columns):
    file = io.StringIO()
    write_csv(columns, file)
    return list(csv.reader(io.StringIO(file.getvalue(), newline="")))


def test_floats_are_shortest_for_their_dtype():
    columns = {"a": np.array([0.1, np.nan], np.float32), "b": np.array([1 / 3, -2]), "c": [np.float32(-0.1), None]}
    assert written(columns) == [["a", "b", "c"], ["0.1", "0.3333333333333333", "-0.1"], ["", "-2.0", ""]]


def test_formulas_stay_text_and_negative_numbers_stay_numbers():
    formulas, plain = ["=1+1", " @SUM(A1)", "-1+2", "+A1", "\t1"], ["-1.5", "-1,5", "-2e-3", "007", 'a,"b"']
    rows = written({"=name": [*formulas, *plain, "a\r=1"]})
    assert [cell for (cell,) in rows] == ["'=name", *("'" + text for text in formulas), *plain, "a\n=1"]


def test_long_columns_keep_every_row():
    assert written({"n": np.arange(10_000)})[1:] == [[str(n)] for n in range(10_000)]
