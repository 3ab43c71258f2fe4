"""A table comes back with one column changed, and every other cell as it was."""

import csv
import datetime
import io
import json
from itertools import chain

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peerjax.tables import ReadOptions, read_table

KINDS = [
    ["007", "0012", "00", "0"],
    ["12345678901234567890123", "12345678901234567890124", "9007199254740993"],
    ["1.10", "2.500", "1e3", "-0.0", "+3", "0.1234567890123456789", "NA", ""],
    ["25/03/2021", "01/02/2021", "1/2/2021"],
    ["-5%", "12.50%"],
    ["مرحبا بالعالم", "東京", "Zoe\u0308", "ＡＢ", "👍🏽"],
    ["=1+1", "@ann", "-x", "+49 170", "'=2", "a;=b", "x,=y", "it's", "-"],
]
free_text = st.text("ab é,;\t|\"'=-\n\r", max_size=8).map("t{}".format)
columns = st.lists(
    st.sampled_from([*map(st.sampled_from, KINDS), free_text]), min_size=1, max_size=5
)
tables = columns.flatmap(lambda kinds: st.lists(st.tuples(*kinds), min_size=8, max_size=12))


def rewritten(path, cells, name="y", **options):
    table = read_table(path, ReadOptions(**options), label="y")
    target = path.with_name("cleaned" + table.suffix)
    table.write(target, name, {table.frame.index[row]: cell for row, cell in cells.items()})
    return table, target


@pytest.mark.slow
@settings(max_examples=150)
@given(
    tables,
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_every_other_cell_comes_back(tmp_path_factory, body, separator, quoting, encoding):
    header = ["n", "y", *(f"c {at}" for at in range(len(body[0])))]
    rows = [[f"r{row}", "cat", *cells] for row, cells in enumerate(body)]
    text, path = io.StringIO(newline=""), tmp_path_factory.getbasetemp() / "table"
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([header, *rows])
    path.write_bytes(text.getvalue().encode(encoding))
    options = {"text": tuple(header[2:])}
    table, target = rewritten(path, {1: "dog", 4: '=a, "b"'}, separator=separator, **options)

    with target.open(encoding="utf-8-sig", newline="") as file:
        found = list(csv.reader(file, delimiter=";" if separator == ";" else ","))
    rows[1][1], rows[4][1] = "dog", '=a, "b"'
    assert found[0] == header and len(found) == len(rows) + 1
    for cell, wanted in zip(chain(*found[1:]), chain(*rows), strict=True):
        is_risky = any(sign in wanted for sign in "=+-@")
        assert cell == wanted or (is_risky and cell.replace("'", "") == wanted.replace("'", ""))
        assert cell[:1] not in ("=", "@")
    again = read_table(target, ReadOptions(**options), label="y")
    assert again.written("y").tolist() == [row[1] for row in rows]
    for name in header[2:]:
        assert again.cells(name).tolist() == table.cells(name).tolist()


def test_numbers_and_dates_keep_their_spelling_and_their_values(tmp_path):
    lines = [f"00{row}\t1.234,{row}0\t-{row}%\t2{row}.03.2021\tcat" for row in range(9)]
    (path := tmp_path / "table").write_text("\n".join(["id\ta\tb\tday\ty", *lines]))
    table, target = rewritten(path, {0: "dog"})
    assert target.read_text().split("\n")[1:3] == [
        "000;1.234,00;-0%;20.03.2021;dog",
        "001;1.234,10;-1%;21.03.2021;cat",
    ]
    pd.testing.assert_frame_equal(read_table(target, label="y").frame, table.frame)


def test_a_file_with_nothing_to_change_is_the_same_bytes(tmp_path):
    data = b'a,y,b\r\n"007",cat, 1.50\r\n"x\ny",dog,-2\r\n"p\r\nq",dog,3\r\n'
    (path := tmp_path / "table").write_bytes(data)
    assert rewritten(path, {})[1].read_bytes() == data
    added = rewritten(path, {0: "owl"}, "label")[1].read_bytes()
    assert added == b'a,y,b,label\r\n"007",cat, 1.50,owl\r\n"x\ny",dog,-2,\r\n"p\r\nq",dog,3,\r\n'


@pytest.mark.parametrize(
    ("before", "cell", "after"),
    [
        ('"y" : "cat"', '=d"og', '"y" : "=d\\"og"'),
        ('"y": ["cat"]', "狗", '"y": ["狗"]'),
        ('"y": 1', "2", '"y": 2'),
        ('"y": "1"', "2", '"y": "2"'),
        ('"y": true', "False", '"y": false'),
    ],
)
@pytest.mark.parametrize("form", ["{}\n\n{}\n", "[\n {},\n {}\n]\n"])
def test_json_changes_in_the_one_value_alone(tmp_path, form, before, cell, after):
    record = '{"id": 12345678901234567890, "z": {"y": 1.10, "t": "\\u00e9 }"}, %s, "f": "=1"}'
    (path := tmp_path / "table").write_text(form.format(record % before, record % before))
    target = rewritten(path, {1: cell})[1]
    assert target.suffix == (".json" if form[0] == "[" else ".jsonl")
    assert target.read_text("utf-8") == form.format(record % before, record % after)


def test_a_nested_or_absent_label_is_filled_in(tmp_path):
    (path := tmp_path / "table").write_text(
        '{"m": {"k": "a"}}\n{"m": {"k": []}}\n{"m": {}, "x": 1}\n{"x": 2}'
    )
    table = read_table(path, label="m.k")
    table.write(path, "m.k", dict.fromkeys(range(1, 5), "b"))
    assert json.loads(path.read_text().split("\n")[1]) == {"m": {"k": ["b"]}}
    assert read_table(path).written("m.k").tolist() == ["b"] * 4


@pytest.mark.parametrize(
    ("labels", "cell", "value"),
    [
        (pa.array([1, 2, None], pa.int8()), "2", 2),
        (pa.array([1.0, 2.0, None]), "3", 3.0),
        (pa.array([True, False, None]), "False", False),
        (pa.array(["a", "b", None]).dictionary_encode(), "=c", "=c"),
    ],
)
def test_parquet_keeps_its_types(tmp_path, labels, cell, value):
    others = {"id": [2**62, 1, 2], "day": [datetime.date(2021, 3, 4)] * 3, "v": [[1.5, 2]] * 3}
    pq.write_table(pa.table(others | {"y": labels}), path := tmp_path / "table")
    found, before = pq.read_table(rewritten(path, {2: cell})[1]), pq.read_table(path)
    assert found.schema == before.schema and found.drop(["y"]) == before.drop(["y"])
    assert found["y"].to_pylist() == [*labels.to_pylist()[:2], value]


def test_a_word_among_parquet_s_numbers_makes_them_text(tmp_path):
    pd.DataFrame({"x": [0.5, 1], "y": [1, 2]}).to_parquet(path := tmp_path / "table")
    assert pd.read_parquet(rewritten(path, {0: "owl"})[1])["y"].tolist() == ["owl", "2"]


def test_a_workbook_comes_back_as_csv(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ["id", "x", "day", "y"],
        *[["007", 0.1234567891, datetime.date(2021, 3, 4), 1]] * 3,
    ]:
        book.active.append(row)
    book.save(path := tmp_path / "table.xlsx")
    assert rewritten(path, {0: "2"})[1].read_text().split()[:3] == [
        "id,x,day,y",
        "007,0.1234567891,2021-03-04,2",
        "007,0.1234567891,2021-03-04,1",
    ]
