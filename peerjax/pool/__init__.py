"""From features to `Scores`: members are cross-fitted, and blended by their held-out scores."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
