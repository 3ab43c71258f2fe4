"""One pure training run, sweeps of it over seeds and settings, and data parallelism."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
