"""Telling a file's format from its name and its first bytes."""

from __future__ import annotations

import importlib
import re
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from ._source import Source, text_decoder


class Format(NamedTuple):
    """A file format. Its module has ``read`` and ``write`` for arrays, or ``read_cloud``."""

    name: str
    module_name: str
    suffixes: tuple[str, ...]
    signature: str | bytes | None = None
    is_text: bool = False
    can_be_gzipped: bool = True

    def is_signed(self, head: bytes, text: str) -> bool:
        """Tell whether a file's start, given as bytes and as text, has the format's signature."""
        if isinstance(self.signature, bytes):
            return bool(re.match(self.signature, head))
        return bool(self.signature and re.match(self.signature, text))

    def module(self) -> ModuleType:
        """Import the format's module, and with it any library that it stands on."""
        return require(f"{__package__}.{self.module_name}", self.name)


def require(module: str, format_name: str) -> ModuleType:
    """Import a module that a format needs, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f'{format_name} files need {error.name}: add the extra "io", as in pip install ".[io]"'
        ) from error


_MARKET_BANNER = r"(?i)\s*%+\s*MatrixMarket"
_PCD_HEADER = r"(?i)(?:\s*+#.*+)*+\s*+(VERSION\s+0?\.\d\s++)?FIELDS\s"

NPY = Format("npy", "_npy", (".npy",), b"\x93NUMPY")
RAW = Format("raw float32", "_raw", (".bin",))
ARRAY_FORMATS = (
    Format("Matrix Market", "_matrix_market", (".mtx", ".mm"), _MARKET_BANNER, is_text=True),
    Format("FROSTT", "_frostt", (".tns",), is_text=True),
    Format("npz", "_npz", (".npz",), b"PK(\3\4|\5\6)", can_be_gzipped=False),
    Format("Binsparse", "_binsparse", (".h5", ".hdf5"), b"\x89HDF\r\n", can_be_gzipped=False),
    NPY,
)
POINT_FORMATS = (
    NPY,
    RAW,
    Format("PCD", "_pcd", (".pcd",), _PCD_HEADER),
    Format("PLY", "_ply", (".ply",), r"(?i)\s*ply\s+(format|comment)\s"),
    Format("LAS", "_las", (".las", ".laz"), b"LASF", can_be_gzipped=False),
    Format("text", "_delimited", (".xyz", ".csv", ".tsv", ".txt", ".pts")),
)
FORMATS = tuple(dict.fromkeys(ARRAY_FORMATS + POINT_FORMATS))

_FAILED_DOWNLOADS = {
    "a Git LFS pointer": r"version \S+git-lfs",
    "a web page": r"(?i)\s*<(!doctype html|html)",
}


def identify(source: Source) -> Format:
    """Return the format of an open file. Its content may refine its name, not contradict it."""
    head = text_decoder()(source.head, True)
    for impostor, signature in _FAILED_DOWNLOADS.items():
        if re.match(signature, head):
            raise ValueError(f"it is {impostor}, not the data; download the file again")
    suffix = data_suffix(source.path)
    named = next((each for each in FORMATS if suffix in each.suffixes), None)
    found = next((f for f in FORMATS if f.is_signed(source.head, head)), named)
    if found is None:
        raise ValueError(f"its name and content match no known format: {_listed(FORMATS)}")
    if named not in (None, found) and suffix != ".txt":
        raise ValueError(
            f"it is named {suffix}, but its content is {found.name}; rename it to end in "
            f"{found.suffixes[0]}"
        )
    if source.gzipped and not found.can_be_gzipped:
        raise ValueError(f"a gzipped {found.name} file cannot be read; decompress it first")
    if not head and found is not RAW:
        raise ValueError(f"it is empty; expected {found.name} data")
    return found


def format_to_write(path: Path) -> Format:
    """Return the array format that a name asks for."""
    found = next((each for each in ARRAY_FORMATS if data_suffix(path) in each.suffixes), None)
    if found is None or (is_named_gzip(path) and not found.can_be_gzipped):
        raise ValueError(
            f"the name must end in one of {_listed(ARRAY_FORMATS)}; .mtx, .tns and .npy may add .gz"
        )
    return found


def is_named_gzip(path: Path) -> bool:
    """Tell whether a name ends in ``.gz``."""
    return path.suffix.lower() == ".gz"


def data_suffix(path: Path) -> str:
    """Return the suffix before any ``.gz``, in lower case."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _listed(formats: tuple[Format, ...]) -> str:
    return ", ".join(suffix for each in formats for suffix in each.suffixes)
