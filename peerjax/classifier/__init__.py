"""The scikit-learn face of an audit."""

import lazy_loader

from peerjax.storage import register_pickled_names

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
register_pickled_names()
