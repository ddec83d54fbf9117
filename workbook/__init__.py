"""Investigate "it got slower" and "the numbers changed" in numerical software.

`__init__.pyi` lists the public names. They load on first use, since every point pays for this.
"""

import sys
from importlib import import_module

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

if "IPython" in sys.modules:
    import_module("workbook.notebook.shell").install()
    import_module("workbook.live").install()


def load_ipython_extension(shell: object) -> None:
    """For `%load_ext workbook`, whose import has already added the magics."""
