"""How much of one sample is like another, and a cut on the score that selects one kind of row.

Scores are higher for rows that are more like the component.
"""

from typing import NamedTuple

import jax
import numpy as np

from peerjax.kappa import (
    KappaEstimate,
    clean_risks,
    estimate_kappa,
    estimate_noise,
    neyman_pearson_threshold,
)
from peerjax.noise import kappa_to_rates

# If the two shares add up to more, the samples are too alike for a rate to be corrected.
_MOST_MIXED = 0.99


class Share(NamedTuple):
    """`KappaEstimate` in plain numbers, with `kappa` in `interval`, and both under `upper`."""

    kappa: float
    upper: float
    interval: tuple[float, float]
    signal: bool
    levels_off: bool


class Cut(NamedTuple):
    """Selects the rows whose score is `side` ("above" or "below") `threshold`.

    Attributes:
        false_alarm: The share of the unwanted kind that is selected, corrected for contamination.
        efficiency: The same for the wanted kind.
        false_alarm_range: With `efficiency_range`, those two at the ends of the shares' intervals.
        purity: The share of the wanted kind among the mixture's selected rows.
    """

    side: str
    threshold: float
    false_alarm: float
    efficiency: float
    false_alarm_range: tuple[float, float]
    efficiency_range: tuple[float, float]
    purity: float

    def selects(self, scores: np.ndarray) -> np.ndarray:
        return scores > self.threshold if self.side == "above" else scores < self.threshold


def estimate_shares(
    scores: np.ndarray, in_component: np.ndarray, *, mutual: bool, delta: float, seed: int
) -> list[Share]:
    """The component's share of the mixture and, if `mutual`, the reverse."""
    key = jax.random.key(seed)
    mixture, component = scores[~in_component], scores[in_component]
    noise = estimate_noise(scores, in_component, delta=delta, key=key) if mutual else None
    recoupled = noise.interval if noise and noise.signal else None
    pairs = [(mixture, component), (-component, -mixture)][: 1 + mutual]
    found = [estimate_kappa(*pair, delta=delta, key=None if recoupled else key) for pair in pairs]
    if noise and recoupled:
        # kappa0 is at most k0, so each one-sided bound also bounds the recoupled share.
        found = [
            found[0]._replace(kappa=noise.kappa0, interval=recoupled.kappa0),
            found[1]._replace(kappa=noise.kappa1, interval=recoupled.kappa1),
        ]
    return [_plain(one) for one in found]


def _plain(found: KappaEstimate) -> Share:
    kappa = min(float(found.kappa), float(found.upper))
    low, high = np.asarray(found.interval).tolist()
    # Raising a bound keeps its guarantee, whereas trimming the interval would lower its coverage.
    upper = max(float(found.upper), high)
    return Share(kappa, upper, (min(low, kappa), high), bool(found.signal), bool(found.levels_off))


def is_reversed(scores: np.ndarray, in_component: np.ndarray) -> bool:
    """Whether the scores tell the samples apart by being lower in the component."""
    return bool(estimate_kappa(-scores[~in_component], -scores[in_component]).signal)


def choose_cut(
    scores: np.ndarray,
    in_component: np.ndarray,
    shares: list[Share],
    *,
    false_alarm: float,
    want_component: bool,
) -> Cut | None:
    """The loosest cut that lets at most `false_alarm` of the unwanted kind through.

    It is `None` if the samples cannot be told apart.
    """
    # By sample, the share of the other sample's kind: its estimate, then its interval's ends.
    foreign = np.zeros((2, 3))
    foreign[: len(shares)] = [[share.kappa, *share.interval] for share in shares]
    if not shares[0].signal or foreign[:, 0].sum() > _MOST_MIXED:
        return None
    foreign *= _MOST_MIXED / np.maximum(foreign.sum(axis=0), _MOST_MIXED)
    sign, wanted = (1, in_component) if want_component else (-1, ~in_component)
    kappas = foreign if want_component else foreign[::-1]
    e0, e1 = kappa_to_rates(kappas[0, 0], kappas[1, 0], wanted.mean())
    decision = neyman_pearson_threshold(sign * scores, wanted, e0, e1, level=false_alarm)
    selected = sign * scores > np.float64(decision.threshold)
    risks = clean_risks(selected[~wanted].mean(), 1 - selected[wanted].mean(), *kappas)
    passed, missed = np.clip(np.asarray(risks, float), 0, 1).tolist()
    alarms, efficiency = float(decision.r0), 1 - missed[0]
    present = foreign[0, 0] if want_component else 1 - foreign[0, 0]
    passing = present * efficiency + (1 - present) * alarms
    return Cut(
        side="above" if want_component else "below",
        threshold=sign * float(decision.threshold),
        false_alarm=alarms,
        efficiency=efficiency,
        false_alarm_range=(min(alarms, *passed), max(alarms, *passed)),
        efficiency_range=(1 - max(missed), 1 - min(missed)),
        purity=float(present * efficiency / passing) if passing else np.nan,
    )
