"""Frames of any library get the roles and the numbers that the same table gets from a file."""

import datetime

import numpy as np
import pandas as pd
import pyarrow
import pytest

from peerjax.features import Encoder, as_frame, column_roles, find_id, has_names
from peerjax.tables import read_table

ROWS = np.arange(240)
SHUFFLED = ROWS * 7 % 240


def phrases(*forms):
    words = [first + second for first in "bdfg" for second in ("ale", "ore", "ine", "ust")]
    return [forms[row % len(forms)].format(words[row % 16], words[row // 16]) for row in ROWS]


def encoded(frame, **settings):
    return Encoder.fit_encode(as_frame(frame), **settings)


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        *((name, ROWS * 3, "id") for name in ("key", "rowid", "idx", "PatientID", "No.")),
        ("key", ROWS % 24, "number"),
        ("store_id", [f"s{row % 5}" for row in ROWS], "category"),
        ("patient_id", np.where(ROWS % 9, ROWS // 3, np.nan), "id"),
        ("n", ROWS[::-1], "id"),
        ("acid", ROWS * 7, "number"),
        ("code", [f"A{row}" for row in ROWS], "id"),
        ("account", 1234567890123456000 + SHUFFLED % 3, "category"),
        ("serial", 1234567890123456000 + 3 * SHUFFLED, "id"),
        ("comment", [f"seen on day {row} again" for row in ROWS], "text"),
        ("comment", [f"it was seen on day {row // 2} again" for row in ROWS], "text"),
        ("query", phrases("{} {}"), "text"),
        ("title", [one.title() for one in phrases("{} {}", "{} cotton {}")], "text"),
        ("customer", [one.title() for one in phrases("{} {}", "{} J. {}")], "id"),
        ("parcel", [f"order {row}" for row in ROWS], "id"),
        ("sender", phrases("{0} <{1}@example.org>"), "id"),
        ("answer", [f"I agree with it at level {row % 5}" for row in ROWS], "category"),
        ("评论", [f"这个产品的质量非常好{row}" for row in ROWS], "text"),
        ("感想", [f"とても使いやすいです{row}" for row in ROWS], "text"),
        ("รีวิว", [f"สินค้าคุณภาพดีมาก{row}" for row in ROWS], "text"),
        ("file", [f"my holiday photo {row}.JPG" for row in ROWS], "id"),
        ("icon", [f"{row % 30}.png" for row in ROWS], "category"),
        ("seen", [f"{row % 28 + 1}/{row % 12 + 1}/{2000 + row % 23}" for row in ROWS], "date"),
        ("price", [f"${row},{row + 100}.50" for row in ROWS + 1], "number"),
        ("opens", [datetime.time(row // 10, row % 60) for row in SHUFFLED], "number"),
        ("colour", [["Red", "red ", "blue"][row % 3] for row in ROWS], "category"),
        ("same", 3, "constant"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_column_is_read_from_a_frame_as_from_a_file(tmp_path, name, values, role):
    frame = pd.DataFrame({"x": np.sin(ROWS).round(4), name: values})
    frame.to_csv(tmp_path / "table.csv", index=False)
    (encoder, direct), (other, read) = map(
        encoded, (frame, read_table(tmp_path / "table.csv").frame)
    )
    assert encoder.describe().loc[name, "role"] == role and encoder.roles == other.roles
    np.testing.assert_allclose(direct.dense, read.dense, atol=1e-5)
    np.testing.assert_allclose(encoder.encode(frame[5:6]).dense, direct.dense[5:6], atol=1e-5)


def test_each_column_s_role_and_reason_are_recorded():
    frame = pd.DataFrame({"code": [f"A{row}" for row in ROWS], "key": ROWS * 2, "x": ROWS % 7})
    described = encoded(frame)[0].describe()
    assert described["used"].to_dict() == {"code": False, "key": False, "x": True}
    assert described["reason"].astype(bool).tolist() == [True, True, False]
    assert find_id(frame, column_roles(frame)) == "key"
    assert find_id(frame, column_roles(frame[["code", "x"]])) == "code"
    assert encoded(frame, text_columns="code")[0].named("text") == ["code"]
    assert encoded(frame[["code", "key"]])[0].columns == ["code"]
    with pytest.raises(ValueError, match="text_columns names 'body', but X has 'code'"):
        encoded(frame, text_columns=["body"])


def test_dates_as_text_keep_their_order_of_day_and_month():
    frame = pd.DataFrame({"day": ["25/12/2023", "01/02/2024", "14/03/2024"]})
    encoder, first = encoded(frame)
    for later in ("01/02/2024", pd.Timestamp("2024-02-01"), datetime.date(2024, 2, 1)):
        assert encoder.encode(pd.DataFrame({"day": [later]})).dense == first.dense[1]
    with pytest.raises(ValueError, match="should hold dates, but has 'soon' on row 0"):
        encoder.encode(pd.DataFrame({"day": ["soon"]}))
    with pytest.raises(ValueError, match=r"the day or the month first; use pd\.to_datetime"):
        encoded(frame.assign(day=["01/02/2024", "01/03/2024", "01/02/2024"]))


def test_durations_from_a_frame_and_from_parquet_have_one_unit(tmp_path):
    frame = pd.DataFrame({"took": pd.to_timedelta(SHUFFLED * 1.5, unit="h")})
    frame.to_parquet(tmp_path / "table.parquet")
    read = read_table(tmp_path / "table.parquet").frame
    for first, later in ((frame, read), (read, frame)):
        encoder, expected = encoded(first)
        np.testing.assert_array_equal(encoder.encode(later).dense, expected.dense)


@pytest.mark.parametrize("library", ["polars", "lazy", "pyarrow"])
def test_any_common_frame_goes_by_name(library):
    frame = pd.DataFrame(
        {
            "x": np.sin(ROWS),
            "count": pd.array([None, *ROWS[1:] % 9], "Int64"),
            "kind": pd.Categorical([None, *map(str, ROWS[1:] % 3)]),
            "ok": [None, *(bool(row % 2) for row in ROWS[1:])],
            "day": [datetime.date(2024, 1, row % 28 + 1) for row in ROWS],
            "opens": [datetime.time(row % 24) for row in ROWS],
            "vector": [[np.cos(row), row % 2.5] for row in ROWS],
        }
    )
    encoder, expected = encoded(frame)
    other = pyarrow.Table.from_pandas(frame.iloc[:, ::-1])
    if library != "pyarrow":
        other = pytest.importorskip("polars").from_arrow(other)
        other = other.lazy() if library == "lazy" else other
    assert has_names(other) and not has_names(expected.dense)
    assert encoder.columns[-2:] == ["vector_1", "vector_2"]
    np.testing.assert_array_equal(encoder.encode(as_frame(other)).dense, expected.dense)
    assert sorted(encoded(other)[0].roles) == sorted(encoder.roles)


def test_rare_categories_get_sparse_indicators():
    shops = [f"shop {row % 300}" for row in range(900)] + ["seen once"]
    encoder, found = encoded(pd.DataFrame({"shop": shops}))
    assert found.discrete and found.dense.shape == (901, 100) and found.sparse.shape == (901, 300)
    same = np.equal.outer(shops[:900], shops[:900])
    np.testing.assert_array_equal((found.sparse @ found.sparse.T).toarray()[:900, :900], same)
    assert (
        not found[[900]].sparse.nnz
        and not encoder.encode(pd.DataFrame({"shop": ["new"]})).sparse.nnz
    )


def test_an_embedding_keeps_its_distances_and_leaves_room_for_other_columns():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(240, 256)) * rng.uniform(0.03, 0.06, 256)
    vectors[:, 7] *= 1e-8
    centred, frame = vectors - vectors.mean(axis=0), pd.DataFrame(vectors).add_prefix("e")
    alone = encoded(frame)[1].dense
    np.testing.assert_allclose(
        alone, centred / np.sqrt(centred.var(axis=0).mean()), rtol=0.04, atol=1e-6
    )
    beside = encoded(frame.assign(age=rng.normal(40, 9, 240)))[1].dense
    assert beside[:, :-1].var(axis=0).sum() == pytest.approx(32, rel=0.02)
    assert beside[:, -1].var() == pytest.approx(1, rel=0.02)
