import json

import numpy as np
import pandas as pd
import pytest

from peerjax.tables import is_continuous, read_labels, write_csv


def column(cells, separator=";", name="x"):
    return f"{name}{separator}y\n" + "".join(f'"{cell}"{separator}a\n' for cell in cells)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "1,234", "12"], [1234.5, 1234, 12]),
        (["1.234,5", "1.234", "12"], [1234.5, 1234, 12]),
        (["1\u202f234,5", "1'234", "12,34,567"], [1234.5, 1234, 1234567]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1.5", "2,5"], [1.5, 2.5]),
        (["−1", "(2.5)", "3-", "+4", "１２"], [-1, -2.5, -3, 4, 12]),
        (["$1,200.50", "-$5", "7 USD", "3"], [1200.5, -5, 7, 3]),
        (["12.5%", "3 %", "0"], [0.125, 0.03, 0]),
        (["1e-3", "1,5E+2", "-inf"], [0.001, 150, -np.inf]),
        (["1", "?", "N/A", "#DIV/0!", "-", "", "null"], [1, *[np.nan] * 6]),
        (["TRUE", "false", ""], [1, 0, np.nan]),
    ],
)
def test_numbers(read, cells, values):
    table = read(column(cells))
    np.testing.assert_array_equal(table.frame["x"], values)
    assert not table.notes


def test_an_ambiguous_number_is_settled_by_evidence_or_refused(read):
    with pytest.raises(ValueError, match=r"'1.234' in column 'x' \(line 2\).*--decimal"):
        read(column(["1.234", "950"]))
    assert read(column(["1.234"]), decimal=",").frame["x"].iloc[0] == 1234
    assert read(column(["1.234"], ",")).frame["x"].iloc[0] == 1.234
    assert read("x;z\n1.234;0,5\n").frame["x"].iloc[0] == 1234
    assert read("x;z\n1,234;0,5\n").frame["x"].iloc[0] == 1.234
    table = read(column(["1,234"], ","))
    assert table.frame["x"].iloc[0] == 1234 and "--decimal=comma" in table.notes[0]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31 14:30", "2024-01-31T15:30:00+01:00", "31/01/2024 14:30", "1/31/24 2:30 PM"),
        *("31. Januar 2024 14:30", "Wed, 31 Jan 2024 14:30:00 GMT", "January 31st, 2024 at 2:30pm"),
        *("31-Jan-24 14:30:00.000", "2024年1月31日 14:30"),
    ],
)
def test_dates_with_times(read, cell):
    assert read(column([cell, ""])).frame["x"].tolist()[0] == pd.Timestamp("2024-01-31 14:30")


def test_an_ambiguous_date_is_settled_by_evidence_or_refused(read):
    february = pd.Timestamp("2024-02-01")
    with pytest.raises(ValueError, match=r"'01/02/2024' in column 'x' \(line 2\).*--date_order"):
        read(column(["01/02/2024"]))
    with pytest.raises(ValueError, match="--date_order"):
        read(column(["01/02/2024", "13/01/2024", "01/13/2024"]))
    assert read(column(["01/02/2024"]), date_order="dmy").frame["x"].iloc[0] == february
    assert read(column(["01.02.2024"])).frame["x"].iloc[0] == february
    assert read("x,z\n01/02/2024,25/12/2023\n").frame["x"].iloc[0] == february
    assert read(column([45323], name="visit date")).frame["visit date"].iloc[0] == february
    assert read(column(["1.2.3", "10-14", "May"])).schema["columns"]["x"]["kind"] == "text"


def test_a_stray_word_is_reported_and_the_column_stays_numbers(read):
    content = column([1, 2, "three", 4, 5])
    table = read(content)
    np.testing.assert_array_equal(table.frame["x"], [1, 2, np.nan, 4, 5])
    assert "'three' on line 4" in table.notes[0]
    assert read(content, text=("x",)).frame["x"].tolist() == ["1", "2", "three", "4", "5"]
    assert not read(content, missing=("three",)).notes
    assert read(column([2, 3, 4, "more"] * 5)).frame["x"].nunique() == 4
    coded = read(column([1, -999, 3]), missing=("-999",))
    assert coded.frame["x"].isna().sum() == 1
    assert read(column([-999]), like=coded.schema).frame["x"].isna().all()


def test_blanks_in_a_wide_table_are_missing_numbers(read):
    cells = np.full((200, 1001), "1.5", object)
    cells[101, :3] = ["NA", "#N/A", "?"]
    frame = read(pd.DataFrame(cells).add_prefix("x").to_csv(index=False)).frame
    assert frame.sum().iloc[:4].tolist() == [298.5, 298.5, 298.5, 300]


def test_ids_stay_as_written(read):
    table = read("id,serial,x\n007,12345678901234567890,1\n010,12345678901234567891,2\n")
    assert table.frame["id"].tolist() == table.written("id").tolist() == ["007", "010"]
    assert table.written("serial").tolist()[1] == "12345678901234567891"


def test_repeated_values_stay_as_written(read):
    table = read("y,zip,ok\n" + "+1,01,TRUE\n0.0,02,false\n" * 9, label="y", text=("zip",))
    assert [table.written(name).iloc[0] for name in table.names] == ["+1", "01", "TRUE"]
    assert table.frame["zip"].iloc[0] == "01"


def test_an_excerpt_gives_some_rows_as_written_in_any_order(read):
    table = read("x,kind,z\n1.50,a,+1\n\n2.00,b,\n3.25,a,3\n")
    found = table.excerpt(["z", "x", "kind"], pd.Index([5, 4, 2]))
    assert found.to_numpy().tolist() == [["3", "3.25", "a"], ["", "2.00", "b"], ["+1", "1.50", "a"]]
    assert table.excerpt(["x"], pd.Index([], dtype=int)).shape == (0, 1)


def test_a_later_file_is_read_like_the_first(read):
    first = read(
        "code;size;day;ok;y\nA1;0,5;25/12/2023;true;a\n01;1,5;01/02/2024;false;b\n", label="y"
    )
    like = json.loads(json.dumps(first.schema))
    later = read("OK;extra;Day ;size;CODE\nyes;?;03/04/2024;1,250;01\n0;;;2;a1\n", like=like).frame
    assert list(later) == ["code", "size", "day", "ok"]
    assert later.iloc[0].tolist() == ["01", 1.25, pd.Timestamp("2024-04-03"), 1]
    assert later["code"].iloc[1] == "A1"
    assert read("code,size,day,ok\n7,1.250,,\n", like=like).frame.iloc[0, :2].tolist() == [
        "7",
        1.25,
    ]
    assert read("01,2.5,2024-01-01,true\n", like=like).frame["size"].tolist() == [2.5]
    with pytest.raises(ValueError, match="lacks 2 required columns: 'size', 'day'"):
        read("code,ok\nA1,true\n", like=like)
    with pytest.raises(ValueError, match="'size' should hold numbers, but has 'big' on line 2"):
        read("code,size,day,ok\nA1,big,,true\n", like=like)


def test_files_without_headers_are_matched_around_the_label(read):
    like = read("a,1.5,10\nb,2.5,20\na,3.5,30\nb,4.5,40\n", label="1").schema
    assert read("5.5,50\n6.5,70\n", like=like).frame.loc[1].to_dict() == {
        "column2": 5.5,
        "column3": 50,
    }
    with pytest.raises(ValueError, match="matched by position"):
        read("5.5\n6.5\n", like=like)


@pytest.mark.parametrize(
    ("cells", "names", "codes"),
    [
        (["yes", " Yes", "yes.", "yes", "no"], ["no", "yes"], [1, 1, 1, 1, 0]),
        (["+1", "-1", "1", "+1"], ["-1", "+1"], [1, 0, 1, 1]),
        (["1.000000000000000000e+00", "0.0", " "], ["0.0", "1.000000000000000000e+00"], [1, 0, -1]),
        (["caf\u00e9", "cafe\u0301", "tea"], ["café", "tea"], [0, 0, 1]),
        (["None", "NA", "Mild"], ["Mild", "None"], [1, -1, 0]),
        (["1", "2", "unknown", "n/a", "-"], ["1", "2"], [0, 1, -1, -1, -1]),
        (["+", "-"], ["+", "-"], [0, 1]),
        (["yes", "YES"] * 9 + ["no"], ["YES", "no"], [0] * 18 + [1]),
        (["1.1", "1.10", "A+", "A-"], ["1.1", "1.10", "A+", "A-"], [0, 1, 2, 3]),
    ],
)
def test_labels(cells, names, codes):
    labels = read_labels(pd.Series(cells))
    assert (labels.names, labels.codes.tolist()) == (names, codes)


def test_label_options_and_notices():
    cells = pd.Series(["a", "A", "None"])
    assert read_labels(cells).notes == ["Spellings of one label were merged: 'A', 'a'."]
    assert read_labels(cells, missing=["none"], match_case=False).codes.tolist() == [0, 0, -1]
    assert read_labels(cells, match_case=True).names == ["A", "None", "a"]
    assert read_labels(pd.Series(["0.0", "1.0"])).find("1") == 1
    assert is_continuous(read_labels(pd.Series(np.linspace(0, 1, 50))))
    assert not is_continuous(read_labels(pd.Series([0.5, 1.0, 1.5] * 20)))


def test_text_cannot_become_a_formula(tmp_path):
    texts = ["=1+1", " @x", "-2+3", "\t=1", "a;=1", "-1", "+1.5e3", "a-b", "a;-1"]
    write_csv(tmp_path / "out.csv", pd.DataFrame({"=name": texts, "number": -1}))
    found = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert list(found) == ["'=name", "number"] and set(found["number"]) == {"-1"}
    assert found["'=name"].tolist() == ["'=1+1", "' @x", "'-2+3", "'\t'=1", "a;'=1", *texts[5:]]
