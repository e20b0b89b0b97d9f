"""Writes a call as text: in brief, and as a script that needs nothing of the kit."""

import numpy as np

from ..inputs import backing
from .verdict import takes_device

_MOST_ELEMENTS = 100  # That a script spells out.


class _Verbatim(str):
    """Text that is already source."""


def described(case, call):
    """Write a call with each array's dtype and shape in its place."""
    shown = call.mapped(lambda array: _Verbatim(f"{array.dtype}{list(array.shape)}"))
    return f"{case.name}({_arguments(shown.args, shown.options, '')})"


def script(case, call, strides, module, device=None):
    """Return lines that make the call with the namespace `module`, or None if it is large."""
    if call.size > _MOST_ELEMENTS:
        return None
    lines, names = [], []
    placed = f", device={device!r}" if device else ""
    for array in call.arrays():
        names.append(name := _Verbatim(f"x{len(names) + 1}"))
        whole, key = backing(array, strides)
        made = f"xp.asarray({_text(whole.ravel().tolist())}, dtype=xp.{whole.dtype}{placed})"
        if whole.ndim != 1:
            made = f"xp.reshape({made}, {whole.shape})"
        if key == "T":
            made = f"xp.permute_dims({made}, {tuple(range(whole.ndim))[::-1]})"
        elif key is not None:
            made += f"[{', '.join(map(_subscript, key))}]"
        lines.append(f"{name} = {made}")
    named = call.holding(names)
    if not case.method:
        creates = device and not names and takes_device(case)
        options = named.options | ({"device": device} if creates else {})
        made = f"xp.{case.name}({_arguments(named.args, options, 'xp.')})"
    elif not case.name.startswith("__"):
        made = f"x1.{case.name}"
    else:
        is_reflected = case.name.startswith("__r") and case.name != "__rshift__"
        first, *rest = named.args[::-1] if is_reflected else named.args
        made = f"{first}.{case.name}({_arguments(rest, {}, 'xp.')})"
    lines += [f"result = {made}", f"print({', '.join(['result', *names])})"]
    special = any(word in line for line in lines for word in ("inf", "nan"))
    return [*["from math import inf, nan"] * special, f"import {module} as xp", *lines]


def _arguments(args, options, prefix):
    named = (f"{key}={_text(value, prefix)}" for key, value in options.items())
    return ", ".join([*(_text(each, prefix) for each in args), *named])


def _subscript(item):
    if item is Ellipsis:
        return "..."
    ends = item.start, item.stop, *[item.step] * bool(item.step)
    return ":".join("" if end is None else str(end) for end in ends)


def _text(value, prefix=""):
    if isinstance(value, _Verbatim):
        return str(value)
    if isinstance(value, np.dtype):
        return prefix + value.name
    if isinstance(value, complex):
        return f"complex({value.real!r}, {value.imag!r})"
    if type(value) in (tuple, list):
        items = ", ".join(_text(item, prefix) for item in value)
        return f"[{items}]" if type(value) is list else f"({items}{',' * (len(value) == 1)})"
    return "..." if value is Ellipsis else repr(value)
