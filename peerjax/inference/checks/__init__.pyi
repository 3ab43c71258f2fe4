from ._design import inclusion
from ._figures import (
    measure_labels,
    measure_shares,
    shares_within_known,
    summarize,
    within_known,
    wrong_left,
    wrong_share,
)
from ._mistakes import Patterns, Rows, spread_answers
from ._posterior import CheckedPosterior
from ._record import MIN_SAMPLE, Checks, Lessons, Round
from ._sheet import checks_needed, draw_sheet
from ._survey import LEAST_ROWS, Spread, Survey, collapse, covariance, padded_ranges, share_ranges
from ._teach import PASSES, teach
from ._ticket import Ticket, decode, fingerprints, name_digest, ranks, size_when_drawn

__all__ = [
    "LEAST_ROWS",
    "MIN_SAMPLE",
    "PASSES",
    "CheckedPosterior",
    "Checks",
    "Lessons",
    "Patterns",
    "Round",
    "Rows",
    "Spread",
    "Survey",
    "Ticket",
    "checks_needed",
    "collapse",
    "covariance",
    "decode",
    "draw_sheet",
    "fingerprints",
    "inclusion",
    "measure_labels",
    "measure_shares",
    "name_digest",
    "padded_ranges",
    "ranks",
    "share_ranges",
    "shares_within_known",
    "size_when_drawn",
    "spread_answers",
    "summarize",
    "teach",
    "within_known",
    "wrong_left",
    "wrong_share",
]
