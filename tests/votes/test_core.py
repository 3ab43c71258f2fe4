import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from peerjax import theory
from peerjax.inference import ClassNoise, posterior
from peerjax.inference.votes import Shape, Votes, fit_crowd, peer_scores, weigh_votes
from peerjax.inference.votes._chance import are_unrelated
from tests.votes.crowds import ITEMS, TRUTH, answers, beliefs, panel

ACCURACIES = (0.9, 0.8, 0.7, 0.6, 0.5)
SHAPE = Shape(ITEMS, 5, 3)


def sparse(wide):
    item, annotator = np.indices(wide.shape).reshape(2, -1)
    return Votes(item, annotator, wide.to_numpy().ravel(), np.ones(wide.size))


def test_the_posterior_is_bayes_rule_under_the_fitted_matrices():
    wide = panel(0, *ACCURACIES)
    crowd = fit_crowd(sparse(wide), SHAPE)
    confusion = np.asarray(crowd.confusion)
    joint = np.asarray(crowd.posterior).mean(axis=0) * np.prod(
        [confusion[n].T[wide[name]] for n, name in enumerate(wide)], axis=0
    )
    np.testing.assert_allclose(crowd.posterior, joint / joint.sum(1, keepdims=True), atol=2e-3)
    np.testing.assert_allclose(np.einsum("acc->a", confusion) / 3, ACCURACIES, atol=0.05)


def test_it_maps_over_seeds_and_resamples_and_ignores_order_and_absent_votes():
    votes = [sparse(panel(seed, *ACCURACIES)) for seed in range(3)]
    teach = np.random.default_rng(0).poisson(1.0, (3, ITEMS)).astype(float)
    teach[0] = 1
    stacked = jax.tree.map(lambda *parts: jnp.stack(parts), *votes)
    many = jax.vmap(lambda one, counts: fit_crowd(one, SHAPE, teach=counts))(stacked, teach)
    order = np.random.default_rng(1).permutation(5 * ITEMS)
    alone = fit_crowd(Votes(*(part[order] for part in votes[0])), SHAPE)
    np.testing.assert_allclose(many.posterior[0], alone.posterior, atol=1e-3)
    assert ((many.posterior.argmax(axis=2) == TRUTH).mean(axis=1) > 0.9).all()

    muted = votes[0]._replace(weight=1.0 * (votes[0].annotator < 4))
    changed = muted._replace(label=np.where(muted.weight, muted.label, 0))
    np.testing.assert_array_equal(*(fit_crowd(one, SHAPE).posterior for one in (muted, changed)))


def test_a_peer_score_is_the_mean_correlated_agreement_and_its_error_that_of_a_shuffle():
    reports, references = np.array([0, 1, 2, 0, 1, 1]), np.array([0, 1, 2, 2, 1, 0])
    votes = Votes(np.arange(6), np.zeros(6, int), reports, np.ones(6))
    found = peer_scores(votes, Shape(6, 1, 3), np.eye(3)[references])

    def score(reports):
        same = np.equal.outer(reports, references)
        return same.trace() / 6 - (same.sum() - same.trace()) / 30

    assert found.score[0] == pytest.approx(score(reports))
    shuffles = [score(np.array(one)) for one in itertools.permutations(reports)]
    assert found.error[0] == pytest.approx(np.std(shuffles), rel=1e-5)
    drawn = jax.vmap(lambda key: theory.correlated_agreement(key, reports, references, np.eye(3)))(
        jax.random.split(jax.random.key(0), 2000)
    )
    assert found.score[0] == pytest.approx(float(drawn.mean()), abs=0.02)


@pytest.mark.parametrize(
    ("separation", "informative", "least_gain"),
    [(1.5, True, 0.04), (1.5, False, -0.005), (0.2, False, -0.005), (0.2, True, -0.005)],
)
def test_one_label_a_row_gains_from_real_names_and_loses_nothing_to_others(
    separation, informative, least_gain
):
    rng = np.random.default_rng(2)
    who = rng.integers(10, size=ITEMS)
    labels = answers(rng, np.where(who < 4, 0.35, 0.93))
    who = who if informative else rng.permutation(who)
    belief, pooled = beliefs(separation), 0.55 * np.eye(3) + 0.15
    votes = Votes(np.arange(ITEMS), who, labels, np.ones(ITEMS))
    verdict = weigh_votes(votes, Shape(ITEMS, 10, 3), belief=belief, transition=pooled)

    def auc(likelihood):
        return roc_auc_score(labels == TRUTH, posterior(belief, likelihood)[votes.item, labels])

    assert auc(verdict.likelihood) > auc(ClassNoise(pooled).likelihood(labels)) + least_gain
    assert verdict.alike or informative
    np.testing.assert_allclose(posterior(belief, verdict.likelihood), verdict.posterior, atol=1e-6)


def test_a_belief_counts_for_what_it_is_worth():
    votes = sparse(panel(3, 0.7, 0.7, 0.6))

    def accuracy(belief):
        found = weigh_votes(votes, Shape(ITEMS, 3, 3), belief=belief).posterior
        return (found.argmax(axis=1) == TRUTH).mean()

    alone = accuracy(None)
    assert accuracy(beliefs(1.5)) > alone + 0.05
    assert accuracy(beliefs(4.0)[::-1]) > alone - 0.015  # Sure of itself, and unrelated.


def test_a_sure_belief_rates_a_small_panel_as_the_truth_would():
    wide = panel(8, 0.9, 0.6, 0.4)[:150]
    verdict = weigh_votes(sparse(wide), Shape(150, 3, 3), belief=beliefs(6.0)[:150])
    np.testing.assert_allclose(verdict.accuracy, wide.eq(TRUTH[:150], axis=0).mean(), atol=0.02)


@pytest.mark.parametrize(
    ("accuracy", "inverters", "annotators", "share"),
    [(0.5, 0, 4, 0.94), (0.5, 0, 100, 0.94), (0.75, 0, 100, 0), (0.8, 1, 4, 0), (0.8, 2, 4, 0)],
)
def test_only_independent_votes_are_unrelated(accuracy, inverters, annotators, share):
    rng, items, found = np.random.default_rng(0), np.arange(200).repeat(4), []
    for _ in range(300):
        who = rng.random((200, annotators)).argsort()[:, :4].ravel()
        labels = items % 2 ^ (rng.random(800) > accuracy) ^ (who < inverters)
        votes = Votes(items, who, labels, np.ones(800))
        found.append(are_unrelated(votes, Shape(200, annotators, 2)))
    assert np.mean(found) == pytest.approx(share, abs=0.04)


def test_constant_answers_are_not_called_unrelated():
    items, who = np.divmod(np.arange(300), 3)
    assert not are_unrelated(Votes(items, who, who % 2, np.ones(300)), Shape(100, 3, 2))
