from ._answers import locate, read_checks
from ._figures import Measured, measure_labels, summarize, within_known, wrong_share
from ._matching import few, find_codes
from ._mistakes import Rows, guess_elsewhere
from ._posterior import CheckedPosterior
from ._record import MIN_SAMPLE, Checks
from ._sheet import ANSWER, DESIGN, ORDER, checks_needed, draw_sheet
from ._survey import LEAST_ROWS, Spread, Survey, collapse, padded_ranges, share_ranges
from ._teach import Lessons, Taught, teach

__all__ = [
    "ANSWER",
    "DESIGN",
    "LEAST_ROWS",
    "MIN_SAMPLE",
    "ORDER",
    "CheckedPosterior",
    "Checks",
    "Lessons",
    "Measured",
    "Rows",
    "Spread",
    "Survey",
    "Taught",
    "checks_needed",
    "collapse",
    "draw_sheet",
    "few",
    "find_codes",
    "guess_elsewhere",
    "locate",
    "measure_labels",
    "padded_ranges",
    "read_checks",
    "share_ranges",
    "summarize",
    "teach",
    "within_known",
    "wrong_share",
]
