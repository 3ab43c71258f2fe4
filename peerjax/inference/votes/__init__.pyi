from ._model import Crowd, fit_crowd
from ._panel import Panel
from ._scores import PeerScores, peer_scores
from ._types import MAX_CELLS, MAX_VOTE_CELLS, Shape, Votes
from ._weigh import Verdict, weigh_votes

__all__ = [
    "MAX_CELLS",
    "MAX_VOTE_CELLS",
    "Crowd",
    "Panel",
    "PeerScores",
    "Shape",
    "Verdict",
    "Votes",
    "fit_crowd",
    "peer_scores",
    "weigh_votes",
]
