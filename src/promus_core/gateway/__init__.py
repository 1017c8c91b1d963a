"""The agent as a service, and its clients.

The public names are listed in `__init__.pyi`. Each loads on first use, so that a client imports
no server.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
