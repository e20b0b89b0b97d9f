"""Dense and sparse arrays that follow the Array API standard, on Intel XPUs and the CPU."""

from array_api import *  # noqa: F403
