"""Launching, under either plan, a kernel that has only a "groups" build."""

from __future__ import annotations

from dataclasses import replace
from weakref import WeakKeyDictionary

from .launch import Launcher
from .plans import SUB_GROUP_WIDTH

_launchers: WeakKeyDictionary[Launcher, Launcher] = WeakKeyDictionary()


def grouped(run: Launcher) -> Launcher:
    """Return its launcher. On the CPU device a work-group is one sub-group, run as one vector."""
    if run.plan.lanes > 1:
        return run
    if run not in _launchers:
        plan = replace(run.plan, name="groups", lanes=SUB_GROUP_WIDTH)
        _launchers[run] = Launcher(run.stream, run._modules, plan)
    return _launchers[run]
