"""Rechecked rows: which to ask for, what the answers measure, and what they teach."""

from peerjax.inference.checks._answers import MIN_SAMPLE, Checks, read_checks
from peerjax.inference.checks._figures import (
    Measured,
    measure_labels,
    summarize,
    within_known,
    wrong_share,
)
from peerjax.inference.checks._matching import find_classes
from peerjax.inference.checks._mistakes import Rows
from peerjax.inference.checks._sheet import ANSWER, DESIGN, ORDER, checks_needed, draw_sheet
from peerjax.inference.checks._survey import Survey
from peerjax.inference.checks._teach import CheckedPosterior, Lessons, Link, Taught, teach

__all__ = [
    "ANSWER",
    "DESIGN",
    "MIN_SAMPLE",
    "ORDER",
    "CheckedPosterior",
    "Checks",
    "Lessons",
    "Link",
    "Measured",
    "Rows",
    "Survey",
    "Taught",
    "checks_needed",
    "draw_sheet",
    "find_classes",
    "measure_labels",
    "read_checks",
    "summarize",
    "teach",
    "within_known",
    "wrong_share",
]
