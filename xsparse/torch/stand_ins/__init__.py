"""Other packages' names for `xsparse.torch`: a module or package for each, with no algorithm.

Each has a table of its modules and their names. A file in ``path/`` publishes that table when the
package is imported, once its folder is on the path.
"""

from ._install import install_as_spconv
from ._publishing import publish

__all__ = ["install_as_spconv", "publish"]
