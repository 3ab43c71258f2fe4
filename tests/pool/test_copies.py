"""Which rows are held out together, on tables whose copies are known."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.preprocessing import scale

from peerjax.pool import draw_sample, find_copies, nearest_rows
from peerjax.pool.copies import _jitter

BREAST = scale(load_breast_cancer().data)


def copies_of(table, labels=None):
    return find_copies(np.asarray(table, np.float32), labels)


def one_hot(codes):
    return pd.get_dummies(pd.DataFrame(codes).astype(str)).to_numpy(float)


def answers(rng):
    """Nine coarse questions, so that no third of them singles out a row."""
    return one_hot(rng.integers(4, size=(400, 9)))


@pytest.mark.parametrize(
    ("table", "random_columns"),
    [(BREAST, 0), (BREAST, 1), (BREAST, 2), (BREAST[:, :2], 1), (answers, 1)],
)
def test_rows_entered_twice_are_paired_despite_random_columns(table, random_columns):
    rng = np.random.default_rng(0)
    table = table(rng) if callable(table) else table
    origin = rng.permutation(np.tile(np.arange(len(table)), 2))
    found = copies_of(np.c_[table[origin], rng.normal(size=(len(origin), random_columns))])
    assert adjusted_rand_score(origin, found) > 0.9


@pytest.mark.parametrize("columns", [3, 30, 200])
def test_jittered_copies_of_some_rows_are_grouped(columns):
    rng = np.random.default_rng(0)
    origin = np.r_[np.arange(600), np.repeat(np.arange(100), 4)]
    table = rng.normal(size=(600, columns))[origin] * rng.normal(1, 1e-3, (1000, columns))
    assert adjusted_rand_score(origin, copies_of(table)) > 0.98


@pytest.mark.parametrize("copied", [0, 150])
def test_a_very_large_table_is_searched_whole_only_if_a_part_holds_copies(monkeypatch, copied):
    monkeypatch.setattr(_jitter, "_ROWS_WORTH_PILOT", 5000)
    monkeypatch.setattr(_jitter, "_PILOT_ROWS", 1600)
    searched, nearest = [], _jitter._nearest
    monkeypatch.setattr(_jitter, "_nearest", lambda *of: searched.extend(of[1]) or nearest(*of))
    rng = np.random.default_rng(0)
    origin = np.r_[np.arange(12_000), np.arange(copied)]
    table = rng.normal(size=(12_000, 20))[origin] * rng.normal(1, 1e-3, (len(origin), 20))
    assert adjusted_rand_score(origin, copies_of(table)) > 0.98
    assert len(searched) > 2 * len(table) if copied else 1000 < len(searched) <= 1600


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: rng.normal(size=(3000, 2)),
        lambda rng: rng.normal(size=(3000, 2)).round(1),
        lambda rng: rng.normal(size=(3000, 1)).round(2),
        lambda rng: np.sin(rng.normal(size=(2000, 1)) * np.arange(1, 9) / 3),
        lambda rng: rng.integers(2, size=(2000, 12)),
        lambda rng: rng.integers(12, size=(2000, 5)),
        lambda rng: one_hot(rng.integers(5, size=(2000, 4))),
        lambda rng: np.c_[one_hot(rng.integers(90, size=500)), rng.normal(size=500)],
        lambda rng: np.r_[rng.normal(size=(2000, 5)), rng.normal(12, 1, (8, 5))],
        lambda rng: np.c_[rng.normal(size=(30, 2)).repeat(20, axis=0), rng.normal(size=(600, 2))],
        lambda rng: BREAST,
    ],
)
def test_rows_that_are_merely_close_or_equal_by_chance_stay_apart(make):
    table = make(np.random.default_rng(0))
    assert copies_of(table).max() + 1 == len(table)


def test_a_tight_little_class_is_not_a_set_of_copies():
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(60), 5)
    table = rng.normal(size=(60, 20))[labels] + rng.normal(0, 0.05, (300, 20))
    assert copies_of(table).max() + 1 == 60
    assert copies_of(table, labels).max() + 1 == 300


def test_near_copies_share_a_fold_and_count_once():
    rng = np.random.default_rng(0)
    origin = np.tile(np.arange(len(BREAST)), 2)
    table = np.c_[BREAST[origin], rng.normal(size=len(origin))].astype(np.float32)
    _, sample = draw_sample(table, origin % 2, np.ones(len(origin)), None, rng)
    assert np.array_equal(*np.split(sample.folds, 2))
    assert sorted(origin[sample.distinct]) == list(range(len(BREAST)))


def test_nearest_rows_agree_with_a_full_search(monkeypatch):
    monkeypatch.setattr("peerjax.pool._sparse_blocks._BLOCK_ENTRIES", 500)
    rng = np.random.default_rng(0)
    labels, wanted = rng.integers(-1, 3, len(BREAST)), rng.integers(3, size=40)
    distances = pairwise_distances(BREAST[:40], BREAST)
    np.fill_diagonal(distances, np.inf)
    expected = np.where(labels == wanted[:, None], distances, np.inf).argmin(axis=1)
    assert np.array_equal(nearest_rows(BREAST, np.arange(40), labels, wanted), expected)
