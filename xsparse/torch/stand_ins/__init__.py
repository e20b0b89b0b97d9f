"""Other packages' names for `xsparse.torch`: a module or package for each, with no algorithm.

Each has a table, ``MODULES``, of its modules and their names. ``_catalogue.py`` lists the tables,
and after `install` an import finds them there. ``cuda/`` gives the name "cuda" another device.
"""

from ._install import install, install_as_spconv
from ._publishing import publish

__all__ = ["install", "install_as_spconv", "publish"]
