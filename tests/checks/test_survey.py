import numpy as np
import pytest
from scipy.special import softmax

from peerjax.inference.checks import (
    Rows,
    Survey,
    draw_sheet,
    measure_labels,
    summarize,
    wrong_share,
)
from tests.checks.world import (
    ANSWERS,
    CLASSES,
    DOUBT,
    FEATURES,
    GIVEN,
    INDEX,
    ROWS,
    TRUTH,
    WRONG,
    filled,
    read,
    read_checks,
    survey,
)

_WORST = ANSWERS.iloc[np.argsort(-DOUBT)[:80]]
_COUNTS = np.histogram2d(TRUTH, GIVEN, 3)[0]
_TRANSITION = _COUNTS / _COUNTS.sum(axis=1, keepdims=True)


def _two_rounds(seed):
    first = filled(50, seed)
    return [first, filled(50, seed, after=first)]


def _chosen_between(seed):
    """The chosen rows depend on the first sheet, which must not make them count twice."""
    known = [first := filled(50, seed), _WORST.drop(first.index, errors="ignore")]
    return [*known, filled(50, seed, after=known)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "plan",
    [
        lambda seed: filled(37, seed),
        lambda seed: [filled(100, seed), _WORST],
        lambda seed: [_WORST, filled(100, seed, after=_WORST)],
        lambda seed: [filled(50, seed), filled(50, seed + 1000)],
        _two_rounds,
        _chosen_between,
    ],
)
def test_weights_are_unbiased_however_the_checks_are_combined(plan):
    shares = [read(plan(seed)).weights() @ WRONG / len(WRONG) for seed in range(60)]
    assert abs(np.mean(shares) - WRONG.mean()) < 3 * np.std(shares) / np.sqrt(60)


@pytest.mark.slow
def test_ranges_cover_though_the_model_is_wrong_and_beat_a_plain_sample():
    found = [measure_labels(survey(filled(150, seed))) for seed in range(80)]
    estimate, lower, upper = np.array([one.wrong_share for one in found]).T
    share = WRONG.mean()
    assert DOUBT.mean() < share - 0.08
    assert estimate.mean() == pytest.approx(share, abs=0.01)
    assert np.mean((lower <= share) & (share <= upper)) >= 0.92
    assert np.mean(upper - lower) < 0.9 * 2 * 1.96 * np.sqrt(share * (1 - share) / 150)
    covered = [(one.lower <= _TRANSITION) & (one.upper >= _TRANSITION) for one in found]
    assert np.mean(covered, axis=0).min() >= 0.9
    np.testing.assert_allclose(
        np.mean([one.transition for one in found], 0), _TRANSITION, atol=0.02
    )


@pytest.mark.parametrize("removed", [False, True])
def test_skipping_the_wrong_rows_cannot_hide_them(removed):
    sheet = filled(200)
    skips = sheet.index[WRONG[INDEX.get_indexer(sheet.index)]][:-3]
    sheet.loc[skips, "checked_label"] = None
    found = survey(sheet.dropna() if removed else sheet)
    estimate, _, upper = wrong_share(found)
    assert estimate + 0.08 < WRONG.mean() < upper
    assert "Skipped rows" in found.checks.notes[0]


def test_a_round_without_the_checks_before_it_allows_for_any_answer_to_them():
    later = filled(200, after=_WORST)
    alone, together = survey(later), survey([_WORST, later])
    assert "not passed with it (80 rows)" in alone.checks.notes[0]
    assert np.ptp(wrong_share(alone)) > np.ptp(wrong_share(together)) + 80 / 900
    assert wrong_share(alone)[1] < WRONG.mean() < wrong_share(alone)[2]


def test_no_mistake_in_the_sample_leaves_the_rule_of_three():
    sheet = draw_sheet(100, INDEX, TRUTH, 0 * DOUBT).assign(checked_label=ANSWERS)
    sure = Rows(np.eye(3)[TRUTH], np.eye(3)[TRUTH], TRUTH)
    estimate, lower, upper = wrong_share(Survey.of(read_checks(sheet, INDEX, CLASSES, TRUTH), sure))
    assert (lower, estimate) == (0, pytest.approx(0, abs=0.002))
    assert upper == pytest.approx(3 / 100, abs=0.006)


def test_checking_every_row_gives_the_exact_figures():
    found = measure_labels(survey(ANSWERS))
    np.testing.assert_allclose(found.wrong_share, WRONG.mean())
    np.testing.assert_allclose(
        [found.lower, found.transition, found.upper], [_TRANSITION] * 3, atol=1e-6
    )


def test_the_summary_says_what_is_left_and_how_many_checks_a_margin_needs():
    found = survey(filled(150))
    summary = summarize(found.checks, found, (0, 0, 0), TRUTH, ROWS.belief)
    corrected = WRONG[found.checks.rows].sum()
    assert (summary["corrected"], summary["mistakes"]) == (corrected, "systematic")
    left, lower, upper = summary["wrong_left"]
    assert left == pytest.approx(wrong_share(found)[0] - corrected / 900)
    assert left - 0.06 < lower < (WRONG.sum() - corrected) / 900 < upper < left + 0.06
    _, lower, upper = wrong_share(survey(filled(summary["needed"]["0.03"])))
    assert (upper - lower) / 2 == pytest.approx(0.03, rel=0.25)


def test_random_mistakes_are_called_random():
    belief, verdicts = softmax(2 * FEATURES[:, :3], axis=1), []
    for seed in range(20):
        given = np.where(np.random.default_rng(seed).random(900) < 0.25, (TRUTH + 1) % 3, TRUTH)
        doubt = 1 - belief[np.arange(900), given]
        sheet = draw_sheet(150, INDEX, given, doubt).assign(checked_label=ANSWERS)
        rows = Rows(belief, 0.1 + np.eye(3)[given], given)
        found = Survey.of(read_checks(sheet, INDEX, CLASSES, given), rows)
        verdicts.append(summarize(found.checks, found, (0, 0, 0), given, belief)["mistakes"])
    assert verdicts.count("random") >= 19
