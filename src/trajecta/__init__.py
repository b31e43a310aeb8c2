"""Group patients by the course of their lab results, and classify new ones."""

import lazy_loader

# The names are listed in __init__.pyi, and each is imported when first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.2.0.dev0"
