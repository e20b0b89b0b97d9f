"""The elementwise functions. The package's own `__init__` lists the public ones."""

# ruff: noqa: F403
from ._apply import update as update
from ._arithmetic import *
from ._choice import *
from ._exponential import *
from ._floating import *
from ._logic import *
from ._trigonometric import *
