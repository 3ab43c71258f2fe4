"""The stored name and fields of each part of an audit. See `_parts` for the rules."""

from peerjax.evidence import Evidence, Voters
from peerjax.inference import Labels, Noise, Refit, Scores
from peerjax.inference.votes import Votes
from peerjax.storage._record import FeatureFacts, Findings, Ledger, StoredAudit

AUDIT_PARTS: dict[str, tuple[type, str]] = {
    "Audit": (StoredAudit, "evidence scores findings facts"),
    "Evidence": (
        Evidence,
        "index labels name voters groups answers departed populations ids spellings sureness "
        "scale notes renamed",
    ),
    "Labels": (Labels, "classes codes"),
    "Voters": (Voters, "names votes item classes scale"),
    "Votes": (Votes, "item annotator label weight"),
    "Scores": (
        Scores,
        "held_out noise source sharpened counted prior predictions unlabelled refit notes",
    ),
    "Noise": (Noise, "transition lower upper status wrong_share most_random overlap"),
    "Refit": (Refit, "classes belief guess predicted checks"),
    "Findings": (
        Findings,
        "rows classes basis status wrong_share wrong_after transition_matrix "
        "transition_lower transition_upper class_prior evaluation checks ratings notes",
    ),
    "Ledger": (
        Ledger,
        "project table settings labels cells content marks lines drawn answered files merged",
    ),
    "FeatureFacts": (FeatureFacts, "columns notes near_copies similar_rows"),
}
