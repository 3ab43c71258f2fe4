from ._blend import Blend, Stack
from ._clusters import Clusters
from ._custom import FoldModels
from ._forest import Forest
from ._networks import Networks
from ._pool import POOL_STEPS, Pool
from ._posterior import Posterior
from ._ridge import Kernel, Linear
from ._sample import Sample, draw_sample

__all__ = [
    "POOL_STEPS",
    "Blend",
    "Clusters",
    "FoldModels",
    "Forest",
    "Kernel",
    "Linear",
    "Networks",
    "Pool",
    "Posterior",
    "Sample",
    "Stack",
    "draw_sample",
]
