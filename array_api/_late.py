"""The namespace, as the methods of `Array` see it.

Each method stands for a function that is built on `Array`. They find it here when they are called,
so that the class depends on nothing above it and the modules can be imported in any order.
"""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import array_api as namespace
else:
    namespace = sys.modules[__package__]

__all__ = ["namespace"]
