"""The noise in one label a row, as the votes see it."""

import dataclasses

import numpy as np

from peerjax.inference import Noise
from peerjax.inference.votes._ratings import SHARED_MISTAKES
from peerjax.kappa import tally, wilson_interval


def noise_of(labels: np.ndarray, truth: np.ndarray, vote_errors: float) -> Noise:
    """The noise in `labels`, given the posterior `truth` `[N, K]` that the votes led to.

    The ranges allow for sampling, and for that posterior being off in proportion to `vote_errors`,
    the share of the votes that it takes to be wrong.
    """
    rows, classes = truth.shape
    identity = np.eye(classes)
    # One imagined label a class, wrong as often as labels are on the whole, keeps rates off zero.
    share = max(1 - truth[np.arange(rows), labels].mean(), 0.5 / rows)
    counts = tally(truth, labels) + np.where(identity, 1 - share, share / (classes - 1))
    sizes = counts.sum(axis=1, keepdims=True)
    transition, slack = counts / sizes, SHARED_MISTAKES * vote_errors

    def limits(rate: np.ndarray, size: np.ndarray, slack: np.ndarray) -> list[np.ndarray]:
        return [
            wilson_interval(np.clip(rate + sign * slack, 0, 1), size)[end]
            for end, sign in enumerate((-1, 1))
        ]

    flips = np.abs(transition - identity)
    least, most = limits(flips, sizes, slack * flips / np.diag(flips)[:, None])
    lower, upper = np.where(identity, 1 - most, least), np.where(identity, 1 - least, most)
    fewest, at_most = map(float, limits(np.array(share), np.array(rows), np.array(slack)))
    return Noise(transition, lower, upper, "ok", (float(share), fewest, at_most), np.diag(most))


def up_to_chance(noise: Noise, labels: np.ndarray) -> Noise:
    """Widens the ranges to hold `labels` that are independent of the true class."""
    counts = np.bincount(labels, minlength=len(noise.transition))
    least, most = wilson_interval(shares := counts / len(labels), np.array(len(labels)))
    lower, upper = np.minimum(noise.lower, least), np.maximum(noise.upper, most)
    share, fewest, at_most = noise.wrong_share
    by_chance = float(wilson_interval(1 - shares @ shares, np.array(len(labels)))[1])
    return dataclasses.replace(
        noise,
        lower=lower,
        upper=upper,
        wrong_share=(share, fewest, max(at_most, by_chance)),
        most_random=1 - np.diag(lower),
    )
