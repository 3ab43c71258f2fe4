"""JSON Lines, ARFF, and typed cells that are easily lost."""

import datetime
import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

from peerjax.tables import write_csv

RECORDS = [
    {"id": "007", "text": "Zoë\u2028said", "label": ["spam"], "meta": {"age": 1.25, "ok": True}},
    {"id": "008", "text": "more", "label": [], "meta": {"age": None, "ok": False}},
    {"id": "009", "label": ["ham"], "meta": {"age": 3, "ok": True}, "tags": ["a", "b"]},
]
ARFF = """% A comment
@RELATION 'a test'

@attribute 'body mass' numeric
@attribute grade {1, 2, 3}
@ATTRIBUTE note string
@attribute day date "yyyy-MM-dd"
@attribute class{yes,'not, yet'}

@DATA
1.250, 1, 'it\\'s "5%", he said', "2024-01-31", yes
% Another
?,2,?,2024-02-01,'not, yet'
3.500,3,plain,?,?
"""


def sheet(*cells, style):
    book = openpyxl.Workbook()
    book.active.append(["x", "took"])
    for row, cell in enumerate(cells, 2):
        book.active.append([row / 4, cell])
        book.active.cell(row, 2).number_format = style
    book.save(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        "".join(json.dumps(record, ensure_ascii=False) + "\r\n" for record in RECORDS),
        json.dumps(RECORDS, indent=2).encode("utf-16"),
        f"```json\n// Exported today\n{json.dumps(RECORDS)}\n```",
    ],
    ids=["lines", "list", "remarks"],
)
def test_records_from_a_labelling_tool(read, content):
    table = read(content, label="label")
    assert table.names == ["id", "text", "label", "meta.age", "meta.ok", "tags"]
    assert table.written("label").tolist() == ["spam", "", "ham"]
    assert table.frame["id"].to_dict() == {1: "007", 2: "008", 3: "009"}
    np.testing.assert_array_equal(
        table.frame[["meta.age", "meta.ok"]].T, [[1.25, np.nan, 3], [1, 0, 1]]
    )


def test_half_an_emoji_and_ragged_offsets_do_not_spoil_a_file(read):
    frame = read('{"t": "cut \\ud83d", "at": [1, 2]}\n{"t": "b", "at": [1, 2, 3]}').frame
    assert frame.to_numpy().tolist() == [["cut", "[1, 2]"], ["b", "[1, 2, 3]"]]


def test_vectors_in_json_become_columns(read):
    assert read('{"v": [1.5, 2]}\n\n{"v": [3, 4]}\n').frame.to_dict() == {
        "v_1": {1: 1.5, 3: 3},
        "v_2": {1: 2, 3: 4},
    }


def test_arff(read):
    table = read(ARFF, label="class")
    assert table.frame.index.tolist() == [11, 13, 14]
    assert table.frame.loc[11].tolist() == [
        1.25,
        "1",
        'it\'s "5%", he said',
        pd.Timestamp("2024-01-31"),
    ]
    assert table.frame.isna().sum().to_dict() == {"body mass": 1, "grade": 0, "note": 1, "day": 1}
    assert table.written("class").tolist() == ["yes", "not, yet", ""]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"x": 1}\n{"x": 2\n', "line 2 is not valid JSON"),
        ('[{"x": 1},\n{"x": }]', "line 2 is not valid JSON"),
        ('{"x": 1}\n7\n', "line 2 is '7', not a record"),
        ('{"v": [1.5, 2]}\n{"v": [1, 2, 3]}', "'v' differ in length"),
        (ARFF + "1,2\n", "line 15 has 2 fields where the header has 5"),
        (ARFF + "{0 1.5, 4 yes}\n", "sparse rows"),
        (ARFF.split("@DATA")[0], "no @data line"),
        (sheet(1, 1e12, style="[h]:mm:ss"), "absurdly large.*'B3'"),
        (sheet(1, 2, -1e300, style="[h]:mm:ss"), "absurdly large.*'B4'"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_bad_document_is_refused_by_place(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "seconds"),
    [
        (sheet(0.25, 1.5, -0.5, None, style="[h]:mm:ss"), [21600, 129600, -43200, np.nan]),
        (sheet(0.25, 0.75, style="h:mm"), [21600, 64800]),
        (
            pd.DataFrame({"took": [datetime.time(0, 0, 1, 250_000), None]}).to_parquet(),
            [1.25, np.nan],
        ),
        ("x;took\n0,5;6:00:00\n1,5;6:00 PM\n2,5;36:00:01.125\n", [21600, 64800, 129601.125]),
    ],
    ids=["durations", "times", "parquet", "csv"],
)
def test_durations_and_clock_times_are_seconds(read, content, seconds):
    np.testing.assert_array_equal(read(content).frame["took"], seconds)


def test_integers_too_long_for_a_float_stay_apart(read):
    frame = pd.DataFrame({"account": 1234567890123456780 + np.arange(30) % 3, "x": 0.5})
    for content in (frame.to_csv(index=False), frame.to_parquet(), frame.to_json(orient="records")):
        assert read(content).frame["account"].tolist() == frame["account"].astype(str).tolist()


@pytest.mark.parametrize(
    ("cells", "encoding"),
    [
        (["5.5", "6.5"], "utf-8"),
        (["-€5", "½"], "utf-8"),
        (["a"] * 9000 + ["Größe"], "utf-8"),
        (["a"] * 9000 + ["Größe"], "cp1252"),
    ],
)
def test_short_files_and_late_accents_are_decoded(read, cells, encoding):
    content = "\n".join(cells).encode(encoding)
    assert read(content, header=False, encoding=encoding).written("1").tolist() == cells


def test_text_beside_nearly_empty_columns(read):
    rows = [f"the parcel number {row} came late,,,,{'ab'[row % 2]}" for row in range(300)]
    rows[150] = "it came on time,1,x,2024-01-01,a"
    table = read("\n".join(["text,p,q,r,y", *rows]), label="y")
    assert table.frame.count().to_dict() == {"text": 300, "p": 1, "q": 1, "r": 1}


def test_a_lone_column_of_sentences_is_not_split(read):
    like = read("text,y\nlate again,a\nall good,b\n", label="y").schema
    later = read("Text\nlate, again\nall good, thanks\n", like=like)
    assert later.frame["text"].tolist() == ["late, again", "all good, thanks"]


def test_a_terminal_is_shown_escapes_and_a_pipe_the_text():
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    frame = pd.DataFrame({"id\x07": ["a\x1b]0;title\x07", "b\x9b2J\u202e", "é"]})
    write_csv(terminal := Terminal(), frame)
    write_csv(pipe := io.StringIO(), frame)
    assert terminal.getvalue().split() == [r"id\x07", r"a\x1b]0;title\x07", r"b\x9b2J\u202e", "é"]
    assert pipe.getvalue().split() == ["id\x07", *frame["id\x07"]]
