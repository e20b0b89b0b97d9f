"""The dictionary of attributes that NetworkX writes after an edge, as in ``0 1 {'weight': 4}``."""

from __future__ import annotations

import ast
import functools
import re

from ._numbers import quoted

ATTRIBUTES = re.compile(r"([^{#%]*+)(\{.*\})\s*+(#.*+)?")
# Most files have nothing else, and this is ten times as fast as parsing it.
_ONLY_WEIGHT = re.compile(r"\{'weight': (-?\d[\d.e+-]*+)\}")


@functools.lru_cache(maxsize=256)
def attribute(text: str, name: str) -> str | None:
    """Return the number under `name` as it is written. Nothing is evaluated."""
    if name == "weight" and (match := _ONLY_WEIGHT.fullmatch(text)):
        return match[1]
    try:
        tree = ast.parse(text, mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        tree = None
    if not isinstance(tree, ast.Dict):
        raise ValueError(f"{quoted(text)} is not a dictionary of attributes")
    pairs = zip(tree.keys, tree.values, strict=True)
    value = next((v for key, v in pairs if getattr(key, "value", None) == name), None)
    if value is None:
        return None
    # NumPy 2 prints a number as np.float64(0.5).
    written = re.sub(r"^np\.\w+\((.*)\)$", r"\1", ast.unparse(value)).strip("'")
    return {"True": "1", "False": "0", "np.True_": "1", "np.False_": "0"}.get(written, written)
