"""Methods × noise × settings × seeds as one resumable job, with tables and a plot."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
