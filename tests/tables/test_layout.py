import gzip
import io
import sys
import zipfile

import numpy as np
import pytest

from peerjax.tables import limits, read_table

ROWS = ["1.5,red,a", "2.5,blue,b", "3.5,red,a", "4.5,blue,b", "5.5,red,a", "6.5,blue,b"]
BODY = "\n".join(ROWS) + "\n"
CLEAN = "x,colour,y\n" + BODY
X = [1.5, 2.5, 3.5, 4.5, 5.5, 6.5]


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


@pytest.mark.parametrize(("label", "ending"), [(None, "\n"), ("Y", "\r\n")])
@pytest.mark.parametrize(
    "content",
    [
        "My table,,\n,,\n" + CLEAN,
        "Exported by: someone, somewhere\nRows: 6\n\n" + CLEAN,
        "Exported,2024-01-05\nRows,6\n" + CLEAN,
        "# made today\n# by hand\n" + CLEAN,
        "# " + CLEAN,
        "Measured,Judged,Judged\n" + CLEAN,
        "x,colour,y\ncm,,\n" + BODY,
        "x,colour,y,\n" + BODY,
        "x,colour,y\n" + BODY.replace("\n", ",\n"),
        CLEAN.replace("a\n", "a,,\n", 1),
        "".join(f",{line}\n" for line in CLEAN.split()),
        CLEAN + "Total,,\n",
        CLEAN + "\n(6 rows affected)\n",
        CLEAN + "Source: a survey,,\n",
        CLEAN.replace("3.5", "x,colour,y\n3.5"),
        CLEAN.replace("3.5", '# a remark\n  \n"","",""\n3.5'),
        "```csv\n" + CLEAN + "```\n",
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " ").replace(".", ","),
        "# " + CLEAN.replace(",", " "),
        CLEAN.replace(",", ', "').replace("\n", '"\n').replace(', "a', '", "a')
        .replace(', "b"', '", "b"').replace(', "y', '", "y'),
        "|x|colour|y|\n|---|---|---|\n" + "".join(f"|{row.replace(',', '|')}|\n" for row in ROWS),
        CLEAN.encode("utf-32"),
        zipped(table=CLEAN),
    ],
)  # fmt: skip
def test_what_surrounds_the_data_changes_nothing(read, content, label, ending):
    if isinstance(content, str) and "\r" not in content:
        content = content.replace("\n", ending)
    table = read(content, label=label)
    assert table.names == ["x", "colour", "y"]
    assert table.frame["x"].tolist() == X
    assert table.frame["colour"].tolist() == ["red", "blue"] * 3


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        (BODY, ["column1", "column2", "column3"], 6),
        ("A title\n" + BODY, ["column1", "column2", "column3"], 6),
        ("?,red,a\n" + BODY, ["column1", "column2", "column3"], 7),
        ("about 1,red,a\n" + BODY, ["column1", "column2", "column3"], 7),
        ("1.5,,\n" + BODY, ["column1", "column2", "column3"], 7),
        ("red,a\nblue,b\n" * 4, ["column1", "column2"], 8),
        ("colour,y\n" + "red,a\nblue,b\n" * 4, ["colour", "y"], 8),
        ("0,1,2\n" + "0.5,0.25,1\n0.7,0.1,0\n" * 3, ["0", "1", "2"], 6),
        ("0,1,2\n" + "0,1,2\n1,0,2\n" * 3, ["column1", "column2", "column3"], 7),
        ("y,2019,2020\n" + "a,0.25,1\nb,0.1,0\n" * 3, ["y", "2019", "2020"], 6),
        (",x\n0,0.5\n1,0.7\n2,0.1\n", ["column1", "x"], 3),
        ('"x","y"\n"1",0.5,"a"\n"2",0.7,"b"\n"3",0.1,"a"\n', ["row_names", "x", "y"], 3),
        ("x,x,X\n1,2,4\n3,4,9\n", ["x", "x.2", "X"], 2),
        ("score\n0,5\n0,25\n1,75\n", ["score"], 3),
        ("0,5\n0,05\n1,75\n", ["column1"], 3),
        ("1,5\n2,7\n3,1\n", ["column1", "column2"], 3),
        ("my score\n0.5\n0.25\n", ["my score"], 2),
        ("Detector run 4\n\nscore\n0.5\n0.25\n0.1\n0.2\n", ["score"], 4),
        ("x\ty\n1\t\"open\n2\tshut\n", ["x", "y"], 2),
        ("x,size\n1,5\" disk\n2,3\" disk\n", ["x", "size"], 2),
        ("x,tags\n1,a;b\n2,c;d\n", ["x", "tags"], 2),
        ("x,y\n1,a\n", ["x", "y"], 1),
    ],
)  # fmt: skip
def test_the_header_is_told_from_data(read, content, names, rows):
    table = read(content)
    assert (table.names, len(table.frame)) == (names, rows)


def test_an_expected_name_or_a_flag_settles_a_numeric_header(read):
    content = "400.5,410.5,420.5,kind\n" + "0.5,0.25,0.1,a\n0.7,0.1,0.2,b\n" * 3
    assert read(content, label="kind").names[0] == read(content, header=True).names[0] == "400.5"
    assert len(read(CLEAN, header=False).frame) == 7
    assert read("a,b,c\nd,e,f\n" + CLEAN, skip_rows=2).frame.index[0] == 4


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        (" \n\n,,\n", "the file is empty"),
        ("x,y\n", "no rows"),
        (CLEAN.replace("3.5,red,a", "3.5,red"), "line 4 has 2 fields where the header has 3"),
        (CLEAN.replace("1.5,red,a", "1.5"), "line 2 has 1 field where"),
        (CLEAN + "7.5,re", "line 8 has 2 fields"),
        (CLEAN.replace("3.5", "3,5"), "line 4 has 4 fields"),
        (CLEAN.replace(".", ","), "line 2 has 4 fields"),
        (BODY.replace("3.5,red,a", "3.5,red"), "line 3 has 2 fields where other lines have 3"),
        (CLEAN.replace("3.5,red", '3.5,"red'), "line 4 opens a quote"),
        (CLEAN.replace(",red", ',"red', 2), "line 2 opens a quote"),
        (CLEAN.replace("red", "красный").encode("cp1251"), "--encoding"),
        (CLEAN.encode("utf-16")[:-1], "--encoding"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged"),
        (zipped(a=CLEAN, b=CLEAN), "zip archive of 2 files"),
        (zipped(a=CLEAN)[:-30], "damaged"),
        ("[[1, 2]]", "nested lists"),
        (np.random.default_rng(0).bytes(3000), "line 1 is not UTF-8 text"),
        (CLEAN.replace("red", "r" * 1_000_001, 1), "line 2 has a field of 1,000,001 characters"),
        ("1," * 20_001 + "\n", "the limit is 20,000"),
    ],
    ids=lambda value: value[:30] if len(value) < 60 and isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_by_cause(read, content, message):
    with pytest.raises(ValueError, match=message) as refusal:
        read(content)
    assert "table: " in str(refusal.value) and "\n" not in str(refusal.value)


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: zipped(table=data)])
def test_the_unpacked_size_is_limited(read, monkeypatch, pack):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(ValueError, match="unpacks to more than"):
        read(pack(CLEAN.encode() * 100))


def test_another_encoding_and_standard_input(read, monkeypatch):
    content = CLEAN.replace("red", "красный")
    assert read(content.encode("cp1251"), encoding="cp1251").frame["colour"].iloc[0] == "красный"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(content.encode()))))
    assert read_table("-").frame["x"].tolist() == X


def test_columns_are_found_by_name_or_position(read):
    table = read("Final  Diagnosis ,x,2\na,1.5,0.5\nb,2.5,0.1\n")
    assert table.find("final_diagnosis") == table.find("1") == "Final Diagnosis"
    assert table.find("2") == table.find("last") == "2"
    with pytest.raises(ValueError, match="did you mean 'Final Diagnosis'"):
        table.find("diagnosis")
    with pytest.raises(ValueError, match=r"no header was found.*1 to 3"):
        read(BODY, label="y")
