from ._blend import Family, Stack
from ._neighbours import nearest_rows
from ._pool import POOL_STEPS, Pool, quick_scores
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
    "POOL_STEPS",
    "Blend",
    "Clusters",
    "Family",
    "FoldModels",
    "Forest",
    "Kernel",
    "Linear",
    "Networks",
    "Pool",
    "Posterior",
    "Sample",
    "SparseLinear",
    "Stack",
    "TwoSampleScores",
    "blas_threads",
    "draw_sample",
    "find_copies",
    "join_groups",
    "nearest_rows",
    "quick_scores",
    "tell_apart",
]
