"""From evidence and scores to an `Audit`, and all that is read from one."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
