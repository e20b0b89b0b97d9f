"""The cases, in files named as in `xsparse.ops`. Importing this fills the table."""

import importlib
import pkgutil

for _family in pkgutil.iter_modules(__path__, f"{__name__}."):
    importlib.import_module(_family.name)
