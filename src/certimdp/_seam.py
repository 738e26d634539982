"""The one way by which a method hands over to a later layer, as `result.plot()` does.

The names are listed in `_seam.pyi`. Each loads on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub("certimdp", __file__)
