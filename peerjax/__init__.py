"""Learning from noisy labels without knowing the noise rates."""

import lazy_loader

__version__ = "0.1.0"

# Each package lists its names in `__init__.pyi`, and imports one when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
