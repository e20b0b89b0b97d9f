"""Takes out of a report whatever would identify its machine or its user."""

from __future__ import annotations

import contextlib
import functools
import getpass
import platform
import re
import sys
from pathlib import Path

# From a root, a drive or a home, to the closing quote or else to the end of the word.
_ROOT = r"(?:~?/|\.\.?/|[A-Za-z]:\\|\\\\)"
_PATH = re.compile(rf"(?<=['\"]){_ROOT}[^'\"]+(?=['\"])|(?<![\w.)\]>]){_ROOT}[^\s'\",;()]+")


def scrubbed(text: str) -> str:
    """Replace paths, the user's name and the host's in words that another program chose."""
    for folder in _folders():  # These may have spaces in them.
        text = text.replace(folder, "/folder")
    text = _PATH.sub("<path>", text)
    for name, stand_in in _names():
        text = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", stand_in, text, flags=re.I)
    return text


@functools.cache
def _folders() -> list[str]:
    found = {sys.prefix, *map(str, sys.path)}
    for folder in (Path.home, Path.cwd):
        with contextlib.suppress(OSError, RuntimeError):
            found.add(str(folder()))
    return sorted((folder for folder in found if " " in folder), key=len, reverse=True)


@functools.cache
def _names() -> list[tuple[str, str]]:
    host = platform.node()
    found = [(host, "<host>"), (host.partition(".")[0], "<host>")]
    with contextlib.suppress(OSError, KeyError):
        found.append((getpass.getuser(), "<user>"))
    return [(name, stand_in) for name, stand_in in found if name]
