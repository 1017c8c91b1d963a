"""Lists models, chooses one, and fetches and serves local ones, as docs/models.md describes.

The public names are listed in `__init__.pyi`. Each loads on first use, and no provider's SDK loads
until that provider is asked something.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
