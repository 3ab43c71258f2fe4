from ._model import Crowd, fit_crowd
from ._scores import PeerScores, peer_scores
from ._types import MAX_CELLS, MAX_VOTE_CELLS, Shape, Votes
from ._weigh import Verdict, consensus, weigh_votes

__all__ = [
    "MAX_CELLS",
    "MAX_VOTE_CELLS",
    "Crowd",
    "PeerScores",
    "Shape",
    "Verdict",
    "Votes",
    "consensus",
    "fit_crowd",
    "peer_scores",
    "weigh_votes",
]
