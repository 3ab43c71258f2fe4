"""The rivals, which `experiments._rivals` holds."""

from experiments._rivals import clean_learning, extra_trees, numeric, run_cleanlab, score

__all__ = ["clean_learning", "extra_trees", "numeric", "run_cleanlab", "score"]
