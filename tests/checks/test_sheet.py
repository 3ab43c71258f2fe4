import io

import numpy as np
import pandas as pd
import pytest

import peerjax as pj
from peerjax.inference.checks import checks_needed, draw_sheet
from peerjax.inference.checks._design import inclusion, place
from tests.checks.world import (
    ANSWERS,
    CLASSES,
    DOUBT,
    GIVEN,
    INDEX,
    TRUTH,
    filled,
    read,
    read_checks,
)


def assert_same(first, second):
    np.testing.assert_array_equal(first.rows, second.rows)
    np.testing.assert_array_equal(first.truth, second.truth)
    np.testing.assert_allclose(first.weights(), second.weights())


@pytest.mark.parametrize("points", [1, 2, 5, 16, 23])
def test_chances_are_those_of_turning_the_circle(points):
    arcs, starts = np.array([0.01, 0.04, 0.05, 0.2, 0.6]), np.arange(10_000) / 10_000
    places = (starts[:, None] + place(np.arange(points))) % 1
    counted = [(places < arc).any(axis=1).mean() for arc in arcs]
    np.testing.assert_allclose(inclusion(arcs, points), counted, atol=2e-3)


def test_a_sheet_shows_no_label_and_no_doubt():
    sheet = draw_sheet(300, INDEX, GIVEN, DOUBT)
    assert list(sheet) == ["order", "checked_label", "design"]
    assert sheet.index.is_unique
    assert sheet["checked_label"].isna().all()
    assert sheet["design"].str.fullmatch("d[a-z2-7]+").all()
    doubt = pd.Series(DOUBT, INDEX)[sheet.index]
    letters = np.array([[ord(letter) for letter in code[1:]] for code in sheet["design"]])
    shown = pd.DataFrame(letters, sheet.index).assign(order=sheet["order"])
    assert shown.corrwith(doubt).abs().max() < 0.22


def test_a_short_sheet_is_the_top_of_a_long_one_and_a_long_one_reaches_every_row():
    whole = draw_sheet(5000, INDEX, GIVEN, DOUBT)
    assert sorted(whole.index) == list(INDEX)
    pd.testing.assert_frame_equal(whole[:40], draw_sheet(40, INDEX, GIVEN, DOUBT))


def test_doubtful_rows_and_rare_labels_are_favoured():
    given, doubt = 1 * (np.arange(4000) < 40), 0.5 * (np.arange(4000) >= 3000)
    rows = draw_sheet(400, pd.RangeIndex(4000), given, doubt).index
    rare, sure, doubtful = np.histogram(rows, [0, 40, 3000, 4000])[0] / np.array([40, 2960, 1000])
    assert min(rare, doubtful) > 2.5 * sure > 0


def test_a_later_round_leaves_out_what_is_known():
    known = [filled(), ANSWERS[:30]]
    assert not filled(200, after=known).index.isin([*known[0].index, *known[1].index]).any()


def test_stopping_early_is_a_shorter_sheet():
    sheet = filled(100)
    sheet.iloc[60:, 1] = None
    assert_same(read(sheet), read(filled(60)))
    assert read(sheet).skipped == 0


def test_a_stray_answer_far_down_counts_as_chosen():
    sheet = filled(200)
    sheet.iloc[60:-1, 1] = None
    checks = read(sheet)
    assert (len(checks.rows), len(checks.sampled), checks.skipped) == (61, 60, 0)


def test_a_sheet_survives_a_spreadsheet():
    sheet = filled()
    sheet.iloc[7, 1] = None
    saved = sheet.sort_values("checked_label").to_csv().upper().replace(",BEE", ", bee ")
    returned = pd.read_csv(io.StringIO(saved), index_col=0).rename(columns=str.lower)
    assert returned.index.dtype.kind == "i"
    assert_same(read(returned), read(sheet))


def test_a_sheet_may_be_split_joined_or_repeated():
    first = filled()
    second = filled(after=first)
    expected = read([first, second])
    assert_same(read(pd.concat([second, first])), expected)
    assert_same(read([first[50:], second, first[:70]]), expected)


@pytest.mark.parametrize("names", [["ape", "bee", "cat"], ["bee", "ant", "cat"]])
@pytest.mark.filterwarnings("ignore:There are no features")
def test_answers_are_refused_under_names_that_the_classes_have_lost(names):
    sheet, labels = filled(60), pd.Series(np.array(names)[GIVEN], INDEX)
    with pytest.raises(ValueError, match="its answers have the old names"):
        pj.audit(labels, checked=sheet)
    renamed = sheet["checked_label"].map(dict(zip(CLASSES, names, strict=True)))
    found = pj.audit(labels, checked=sheet.assign(checked_label=renamed))
    assert found.rows["label"][sheet.index].tolist() == renamed.tolist()


def test_the_table_may_be_sorted():
    order = np.random.default_rng(0).permutation(900)
    checks = read_checks(filled(), INDEX[order], CLASSES, GIVEN[order])
    np.testing.assert_allclose(checks.weights(), read(filled()).weights()[order])


@pytest.mark.parametrize("written", ["{:.5E}".format, lambda name: name // 10**4 * 10**4])
def test_long_ids_may_be_rounded(written):
    index = pd.Index(1234567890123456789 + 7 * np.arange(900))
    sheet = draw_sheet(20, index, GIVEN, DOUBT).assign(checked_label="ant")
    checks = read_checks(sheet.rename(index=written), index, CLASSES, GIVEN)
    assert sorted(index[checks.rows]) == sorted(sheet.index)


def test_rows_that_share_a_name_are_told_apart_on_a_sheet_only():
    index = pd.Index(np.arange(900) // 2)
    sheet = draw_sheet(20, index, GIVEN, DOUBT).assign(checked_label="ant")
    np.testing.assert_array_equal(
        read_checks(sheet, index, CLASSES, GIVEN).rows, read(filled(20)).rows
    )
    with pytest.raises(ValueError, match="names 4, which several rows"):
        read_checks(pd.Series({4: "ant"}), index, CLASSES, GIVEN)


@pytest.mark.parametrize("chosen", [ANSWERS[:300], dict(ANSWERS[:300]), filled(300).iloc[:, :2]])
def test_chosen_rows_are_no_sample(chosen):
    checks = read(chosen)
    assert len(checks.rows) == 300
    assert not checks.is_sample
    assert "stay assumed" in checks.notes[-1]


def test_a_new_class_is_sorted_in_with_a_notice():
    checks = read(pd.Series({"0001": "Bat", "0002": "bat ", "0003": "CAT"}))
    assert checks.classes[checks.truth].tolist() == ["Bat", "Bat", "cat"]
    assert checks.classes.tolist() == ["Bat", "ant", "bee", "cat"]
    np.testing.assert_array_equal(checks.classes[checks.given], CLASSES[GIVEN])
    assert "'Bat'" in checks.notes[0]
    numbers = read_checks(pd.Series({"0001": 7.0, "0002": "2"}), INDEX, np.arange(3), GIVEN)
    assert numbers.classes.dtype.kind == "i"
    assert numbers.classes[numbers.truth].tolist() == [7, 2]


_SHEET = filled(20)
_FIRST = _SHEET.index[0]


@pytest.mark.parametrize(
    ("checked", "message"),
    [
        (_SHEET.rename(index={_FIRST: "x17"}), "not in the table: 'x17'"),
        (pd.Series({"9999": "ant"}), "not in the table: '9999'"),
        ([_SHEET, pd.Series({_FIRST: "dog"})], f"Conflicting answers for row '{_FIRST}'.*'dog'"),
        (_SHEET.set_axis(_SHEET.index[::-1]), "sort all of its columns together"),
        (_SHEET.assign(design=_SHEET["design"].str[:-1]), "'design' of row .* has been changed"),
        (_SHEET.assign(checked_label=" "), "holds no answers"),
        (_SHEET.drop(columns="checked_label"), "no 'checked_label' column"),
        (TRUTH, "found ndarray"),
    ],
)
def test_bad_answers_are_named(checked, message):
    with pytest.raises(ValueError, match=message):
        read(checked)


@pytest.mark.parametrize("labels", [TRUTH, GIVEN[::-1], np.append(GIVEN[:-1], (GIVEN[-1] + 1) % 3)])
def test_a_sheet_from_another_table_is_refused(labels):
    with pytest.raises(ValueError, match="another table"):
        read_checks(_SHEET, INDEX, CLASSES, labels)


@pytest.mark.parametrize("n", [0, -1, 2.5, True, "200"])
def test_the_size_must_be_a_count(n):
    with pytest.raises(ValueError, match="n must be a whole number"):
        draw_sheet(n, INDEX, GIVEN, DOUBT)


def test_checks_needed_matches_the_tables_for_polls():
    assert checks_needed(0.03, 0.25, 10**9) == 1068
    assert checks_needed(0.001, 0.25, 500) == 500
    with pytest.raises(ValueError, match=r"such as 0\.03; found 3"):
        checks_needed(3, 0.25, 500)
