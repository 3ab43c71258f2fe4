"""Random tables, written in random dialects by the csv module, must be read back as they were."""

import csv
import datetime
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peerjax.tables import ReadOptions, read_labels, read_table
from peerjax.tables._records import scan

WORDS = ["red", "Zoë", "a, b", 'the "one"', "x;y", "5 € note", "None", "NA", "two\nlines", "p|q"]
DATE_FORMATS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y"]

dialects = st.fixed_dictionaries(
    {
        "separator": st.sampled_from(",;\t|"),
        "marks": st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", "\xa0")]),
        "date": st.sampled_from(DATE_FORMATS),
        "missing": st.sampled_from(["", "?", "n/a", "NA", "#N/A"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "ending": st.sampled_from(["\n", "\r\n", "\r"]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"]),
        "title": st.sampled_from([[], ["Survey results"], ["Exported, by hand"]]),
        **dict.fromkeys(
            ["sep_line", "header", "gaps", "empty_column", "padding", "gzip"], st.booleans()
        ),
    }
)
kinds = st.lists(st.sampled_from(["float", "int", "word", "date"]), max_size=4)


def random_table(seed, kinds):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(12, 90))
    make = {
        "float": lambda: (rng.normal(size=rows) * 10.0 ** rng.integers(5)).round(2),
        "int": lambda: rng.integers(-50, 50_000, rows).astype(float),
        "word": lambda: rng.choice(rng.choice(WORDS, 3), rows),
        # The first date falls on a 25th, which shows the order of day and month.
        "date": lambda: np.datetime64("2021-03-25") + np.r_[0, rng.integers(900, size=rows - 1)],
    }
    table = pd.DataFrame({f"{kind} {i}": make[kind]() for i, kind in enumerate(["float", *kinds])})
    table.loc[rng.integers(1, rows), table.columns[0]] = np.nan
    table.insert(0, "code", [f"{row:04}" for row in range(rows)])
    return table.assign(Label=rng.choice(["cat", "dog"], rows))


def spell(value, dialect, whole):
    if isinstance(value, datetime.datetime):
        return value.strftime(dialect["date"])
    if isinstance(value, str):
        return value
    if np.isnan(value):
        return dialect["missing"]
    decimal, group = dialect["marks"]
    return f"{value:,.{0 if whole else 2}f}".translate({ord("."): decimal, ord(","): group})


def write(table, dialect):
    rows = [list(table.columns)] if dialect["header"] else []
    for row in table.itertuples(index=False):
        cells = zip(row, table.columns, strict=True)
        rows.append([spell(value, dialect, name.startswith("int")) for value, name in cells])
    if dialect["padding"]:
        rows = [[f" {cell} " for cell in row] for row in rows]
    if dialect["empty_column"]:
        rows = [[*row, ""] for row in rows]
    if dialect["gaps"]:
        rows = [*rows[:5], [], *rows[5:9], [""] * len(rows[0]), *rows[9:], [], []]
    text = io.StringIO(newline="")
    if dialect["sep_line"]:
        text.write(f"sep={dialect['separator']}\r\n")
    writer = csv.writer(text, delimiter=dialect["separator"], quoting=dialect["quoting"])
    writer.writerows([dialect["title"], *rows])
    data = text.getvalue().replace("\r\n", dialect["ending"]).encode(dialect["encoding"])
    return gzip.compress(data) if dialect["gzip"] else data


@pytest.mark.slow
@settings(max_examples=200)
@given(st.integers(0, 2**32), kinds, dialects)
def test_any_dialect_reads_back(tmp_path_factory, seed, kinds, dialect):
    table = random_table(seed, kinds)
    path = tmp_path_factory.getbasetemp() / "round_trip"
    path.write_bytes(write(table, dialect))
    found = read_table(path, ReadOptions(), label="label" if dialect["header"] else "last")

    if dialect["header"]:
        assert found.names == list(table.columns)
    labels = read_labels(found.cells("last"))
    assert [labels.names[code] for code in labels.codes] == table["Label"].tolist()
    assert found.written("first").tolist() == table["code"].tolist()
    for name, read in zip(table.columns[1:-1], found.frame.columns[1:], strict=True):
        expected = table[name].str.replace("\n", " ") if name.startswith("word") else table[name]
        if name.startswith(("float", "int")):
            np.testing.assert_allclose(found.frame[read], expected, rtol=1e-14)
        else:
            assert found.frame[read].tolist() == expected.tolist()


@settings(max_examples=300)
@given(st.text('ab,,"" \n', max_size=150))
def test_records_agree_with_the_csv_module(text):
    text += "\n"
    records = scan(text.encode(), ",")
    reader = csv.reader(io.StringIO(text), skipinitialspace=True)
    expected, line = [], 1
    for cells in reader:
        expected.append((line, cells or [""]))
        line = reader.line_num + 1
    found = [(int(line), records.cells(i)) for i, line in enumerate(records.lines)]
    if '"' not in text:
        found = [(line, [cell.lstrip(" ") for cell in cells]) for line, cells in found]
    assert len(found) == len(expected) or (records.broken and len(found) == len(expected) - 1)
    for i, ((line, cells), (true_line, true_cells)) in enumerate(
        zip(found, expected, strict=False)
    ):
        assert (line, records.fields[i]) == (true_line, len(true_cells))
        assert [cell.strip() for cell in cells] == [cell.strip() for cell in true_cells]


def test_text_with_very_many_values_is_kept_as_it_is(read):
    names = [f"visitor {row // 2}" if row % 3 else "" for row in range(60_000)]
    found = read("name,x\n" + "".join(f"{name},1\n" for name in names)).frame["name"]
    assert found.fillna("").tolist() == names and found.isna().sum() == 20_000


def test_a_large_file_keeps_its_lines_and_finds_late_surprises(tmp_path):
    """Large enough for several blocks and threads, with oddities that no sample would show."""
    rows = 120_000
    lines = [f'P{row},{row},{row % 7}.5,"a,\n{"b" * (row % 3)}",{row % 5}' for row in range(rows)]
    lines[70_001] = '007,0012,oops,"c",2.5'
    path = tmp_path / "large.csv"
    path.write_text("\n".join(["name,number,x,words,count", *lines]))
    table = read_table(path)
    odd = 2 + 2 * 70_001
    assert table.frame.index[[0, 70_001, -1]].tolist() == [2, odd, 2 * rows - 1]
    assert table.frame.loc[odd, ["name", "words", "count"]].tolist() == ["007", "c", 2.5]
    assert table.written("number")[odd] == "0012"
    assert table.frame["x"].isna().sum() == 1 and f"'oops' on line {odd}" in table.notes[0]
    assert table.frame["words"].value_counts()["a, bb"] == rows // 3 - 1
