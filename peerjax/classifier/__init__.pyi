from ._aggregate import Consensus, aggregate
from ._audit import audit_labels
from ._cautions import NoiseWarning
from ._estimator import PeerClassifier
from ._evaluate import evaluate, recheck_sheet
from ._evaluate_search import corrected_scorer
from ._file import load, save
from ._foretelling import forecast
from ._leaks import repeats_as_group
from ._learn import Learned, Learner
from ._votes import as_votes
from ._votes_table import foreign_column, row_counters, same_items, vote_columns

__all__ = [
    "Consensus",
    "Learned",
    "Learner",
    "NoiseWarning",
    "PeerClassifier",
    "aggregate",
    "as_votes",
    "audit_labels",
    "corrected_scorer",
    "evaluate",
    "forecast",
    "foreign_column",
    "load",
    "recheck_sheet",
    "repeats_as_group",
    "row_counters",
    "same_items",
    "save",
    "vote_columns",
]
