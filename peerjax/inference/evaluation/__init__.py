"""Scores anyone's predictions against the true labels, given noisy ones and perhaps some checks."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
