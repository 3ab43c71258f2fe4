"""Several annotators' votes as evidence: their confusion matrices, a consensus and their ratings.

`fit_crowd` and `peer_scores` are pure JAX on sparse votes. `weigh_votes` is the whole method.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
