"""Stratified splits of image-segmentation datasets, and a DEAP framework for research on them.

Names are imported on first use, so that importing the package loads no heavy library.
"""

import lazy_loader

from wdes_research.version import __version__ as __version__

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
