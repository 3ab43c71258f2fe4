from ._blend import Family, Stack
from ._described import Described, describe
from ._fit import cross_fit
from ._learn import Learned, Learner
from ._likeness import near_copies, similar_rows
from ._neighbours import nearest_rows
from ._pool import Pool, quick_scores
from ._predictor import Predictor
from ._recipe import Recipe
from ._refine import refine
from ._sample import Sample, draw_sample
from ._scorers import (
    Blend,
    Clusters,
    FoldModels,
    Forest,
    Kernel,
    Linear,
    Networks,
    Posterior,
    SparseLinear,
)
from ._threads import blas_threads
from ._two_samples import TwoSampleScores, tell_apart
from .copies import find_copies, join_groups

__all__ = [
    "Blend",
    "Clusters",
    "Described",
    "Family",
    "FoldModels",
    "Forest",
    "Kernel",
    "Learned",
    "Learner",
    "Linear",
    "Networks",
    "Pool",
    "Posterior",
    "Predictor",
    "Recipe",
    "Sample",
    "SparseLinear",
    "Stack",
    "TwoSampleScores",
    "blas_threads",
    "cross_fit",
    "describe",
    "draw_sample",
    "find_copies",
    "join_groups",
    "near_copies",
    "nearest_rows",
    "quick_scores",
    "refine",
    "similar_rows",
    "tell_apart",
]
