"""Rechecked rows: which to ask for, what the answers measure, and what they teach."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
