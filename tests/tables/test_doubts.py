"""What has two readings is settled by the data or asked about, and never guessed."""

import json

import numpy as np
import pandas as pd
import pytest

from peerjax.tables import read_labels, write_csv
from tests.tables.test_columns import column


def test_bounds_are_read_and_keep_their_order(read):
    table = read(column(["<0.1", "0.1", "< 0.1", ">100", "100", "≤2", "<0", "~7"]))
    found = table.frame["x"].to_numpy()
    np.testing.assert_allclose(found, [0.1, 0.1, 0.1, 100, 100, 2, 0, 7], atol=1e-6)
    assert found[0] < found[1] and found[3] > found[4] and found[6] < 0
    assert not table.notes


def test_many_words_among_numbers_are_a_question(read):
    cells = [*np.arange(150) / 7, *["trace", "high", "not done"] * 20]
    with pytest.raises(ValueError, match=r"should hold numbers, but has 'trace'.*--missing"):
        read(column(cells))


@pytest.mark.parametrize("cells", [["59:30", "1:00:30"], ["12%", "13"], ["$12", "¥1300"]])
def test_mixed_units_are_a_question(read, cells):
    with pytest.raises(ValueError, match=r"column 'x' mixes units.*--text"):
        read(column(cells))
    assert read(column(cells), text=("x",)).frame["x"].tolist() == cells


def test_a_later_file_must_keep_the_unit(read):
    like = read(column(["12%", "40%"])).schema
    assert read(column(["0.12"]), like=like).frame["x"].tolist() == [0.12]
    with pytest.raises(ValueError, match="was written as % in the first table"):
        read(column(["12", "40"]), like=like)


@pytest.mark.parametrize(
    ("name", "cells", "years"),
    [
        ("birth_date", ["25/03/50", "14/07/01"], [1950, 2001]),
        ("x", ["25/03/66", "14/07/85"], [1966, 1985]),
        ("x", ["25/03/2066", "14/07/1985"], [2066, 1985]),
        ("Ergebnisdatum", ["25.03.38", "14.07.24"], [2038, 2024]),
        ("expected_birth", ["25/03/37", "14/07/24"], [2037, 2024]),
        ("expires", ["25/03/30", "14/07/24"], [2030, 2024]),
    ],
)
def test_two_digit_years(read, name, cells, years):
    assert read(column(cells, name=name)).frame[name].dt.year.tolist() == years


def test_a_later_file_keeps_the_first_one_s_century_and_units(read):
    like = read(column(["25/03/50", "14/07/01"], name="dob")).schema
    assert read(column(["25/03/50"], name="dob"), like=like).frame["dob"].dt.year.item() == 1950
    like["columns"]["dob"] = {"kind": "date", "order": "dmy"}  # as in a model of format 2
    assert read(column(["25/03/50"], name="dob"), like=like).frame["dob"].dt.year.item() == 2050
    like["columns"]["dob"] = {"kind": "number"}
    assert read(column(["$2", "€3"], name="dob"), like=like).frame["dob"].tolist() == [2, 3]
    with pytest.raises(ValueError, match="mixes units"):
        read(column(["$2", "€3"]), like=read(column([1, 2])).schema)


def test_times_of_day_in_both_forms(read):
    assert read(column(["9:30 PM", "14:30"])).frame["x"].tolist() == [77_400, 52_200]


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (["-", "1+", "2+"], ["-", "1+", "2+"]),
        (["-", "+", "++"], ["+", "++", "-"]),
        (["True", "False", "None"], ["False", "True"]),
        (["TRUE", "FALSE", "NA"], ["FALSE", "TRUE"]),
        (["A", "B", "C", "NA"], ["A", "B", "C"]),
    ],
)
def test_the_other_labels_show_what_a_gap_is(cells, names):
    assert read_labels(pd.Series(cells)).names == names


def test_a_century_that_nothing_shows_is_a_question(read):
    with pytest.raises(ValueError, match="may be in 1966 or 2066"):
        read(column(["25/03/66", "14/07/01"]))


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        ("cp1252", "café"),
        ("gbk", "良性"),
        ("cp1250", "Łódź"),
        ("cp1254", "dağ"),
        ("mac_roman", "Größe"),
    ],
)
def test_another_encoding_must_be_named(read, encoding, word):
    content = f"x,y\n1,a\n2,{word}\n".encode(encoding)
    with pytest.raises(ValueError, match=r"line 3 is not UTF-8.*--encoding=cp1252 for Excel"):
        read(content, label="y")
    assert read(content, label="y", encoding=encoding).written("y").tolist() == ["a", word]


def test_a_row_appended_in_another_encoding_is_named(read):
    content = "x,y\n1,café\n2,thé\n".encode() + "3,café\n".encode("cp1252")
    with pytest.raises(ValueError, match="line 4 is not UTF-8 text, unlike earlier ones"):
        read(content, label="y")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_byte_order_mark_outranks_the_flag(read, encoding):
    table = read("x,y\n1,café\n".encode(encoding), label="y", encoding="cp1252")
    assert table.written("y").tolist() == ["café"]


@pytest.mark.parametrize(
    ("word", "for_editing", "marked"),
    [("café", False, True), ("tea", True, True), ("tea", False, False)],
)
def test_excel_is_told_the_encoding_where_it_matters(tmp_path, word, for_editing, marked):
    write_csv(tmp_path / "a.csv", pd.DataFrame({"y": [word]}), for_editing)
    assert (tmp_path / "a.csv").read_bytes() == ("\ufeff" * marked + f"y\n{word}\n").encode()


@pytest.mark.parametrize("rivals", [["A", "a"], ["MB", "Mb"], ["1", "01", "001"]])
def test_two_common_spellings_are_a_question_and_a_stray_one_merges(rivals):
    common = pd.Series([*rivals, "7"] * 30)
    with pytest.raises(ValueError, match=r"--match_case.*--nomatch_case"):
        read_labels(common)
    assert len(read_labels(common, match_case=True).names) == len(rivals) + 1
    assert len(read_labels(common, match_case=False).names) == 2
    assert len(read_labels(pd.Series([rivals[0], "7"] * 30 + rivals[1:])).names) == 2


def test_common_spellings_of_a_feature_stay_apart(read):
    first = read(column(["MB", "Mb"] * 30))
    assert first.frame["x"].nunique() == 2
    assert read(column(["Mb", "MB"]), like=first.schema).frame["x"].tolist() == ["Mb", "MB"]


@pytest.mark.parametrize(
    ("cells", "word"),
    [
        (["NA", "EMEA", "APAC"], "NA"),
        (["Na", "K", "Ca"], "Na"),
        (["None", "cat", "dog"], "None"),
        (["none", "1", "2"], "none"),
    ],
)
def test_a_gap_that_may_be_a_class_is_a_question(cells, word):
    cells = pd.Series(cells)
    with pytest.raises(ValueError, match=f"--keep_label={word} or --missing_label={word}"):
        read_labels(cells)
    assert word in read_labels(cells, keep=[word]).names
    assert read_labels(cells, missing=[word]).codes[0] == -1


@pytest.mark.parametrize(
    "cells",
    [["a#b", "b#a", "c"], ["a", "b", "c", "a;b", "b;c"], ["['a', 'b']", "c"], ["[1, 2]", "1"]],
    ids=["two orders", "joined labels", "lists", "numbers"],
)
def test_several_tags_a_row_are_refused(cells):
    with pytest.raises(ValueError, match="several tags a row"):
        read_labels(pd.Series(cells))


def test_lists_of_labels_in_json_are_several_tags(read):
    lines = [json.dumps({"x": 1, "y": tags}) for tags in (["a"], ["a", "b"], ["b"])]
    with pytest.raises(ValueError, match="several tags a row"):
        read_labels(read("\n".join(lines), label="y").cells("y"))


def test_names_with_a_mark_in_them_are_classes():
    names = ["AC/DC", "C#", "C++", "Sci/Tech", "World", "rock, pop"]
    assert read_labels(pd.Series(names)).names == names


def test_arff_weights_and_date_formats(read):
    table = read(
        "@relation r\n@attribute x numeric\n@attribute day date \"yy/dd/MM 'at' HH\"\n"
        "@attribute y {a,b}\n@data\n1,'24/01/02 at 13',a,{2.5}\n2,?,b\n3,'99/03/04 at 00',a {4}\n",
        label="y",
    )
    assert table.weights.tolist() == [2.5, 1, 4]
    assert table.written("y").tolist() == ["a", "b", "a"]
    days = pd.to_datetime(["2024-02-01 13:00", None, "1999-04-03 00:00"])
    assert table.frame["day"].tolist() == days.tolist()


def test_json_with_a_new_key_on_each_line_is_refused_by_field(read):
    lines = (json.dumps({"y": row % 2, "seen": {f"k{row}": 1}}) for row in range(19_000))
    with pytest.raises(ValueError, match="the field 'seen' has 19,000 keys"):
        read("\n".join(lines), label="y")


@pytest.mark.parametrize("depth", [980, 5000])
def test_deep_json_is_refused_by_cause_and_line(read, depth):
    deep = '{"a":' * depth + "1" + "}" * depth
    with pytest.raises(ValueError, match="table: line 2 is nested too deeply"):
        read(f'{{"a": 1}}\n{deep}\n')
