"""The file formats: their endings, their signatures, and the modules that read them."""

from __future__ import annotations

import enum
import importlib
import re
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from ._compression import codec_by_name


class Wanted(enum.Enum):
    """What the caller will take, which settles a table that could be read in two ways."""

    ARRAY = enum.auto()
    POINTS = enum.auto()
    EITHER = enum.auto()


class Format(NamedTuple):
    """A file format. Its module has ``read`` and ``write`` for arrays, or ``read_cloud``."""

    name: str
    module_name: str
    suffixes: tuple[str, ...]
    signature: str | bytes | None = None
    is_text: bool = False
    needs_seek: bool = False
    has_names: bool = False  # Whether `read` takes the name of one of several arrays.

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
        package = str(error.name).partition(".")[0]
        raise ImportError(
            f'{format_name} files need {package}: add the extra "io", as in pip install ".[io]"'
        ) from error


_MARKET_BANNER = (
    r"(?i)(\s*+[%#].*+)*?\s*+%++\s*+MatrixMarket\s++(matrix|vector)\b|\s*%+\s*MatrixMarket"
)
_PCD_LINE = r"(?:#|(?:VERSION|FIELDS|COLUMNS|SIZE|TYPE|COUNT|WIDTH|HEIGHT|VIEWPOINT|POINTS)\s).*+"
_PCD_HEADER = (
    r"(?i)(?:\s*+#.*+)*+\s*+(VERSION\s+0?\.\d\s++)?FIELDS\s"
    rf"|(?:\s*+{_PCD_LINE})++\s*+DATA\s+(ascii|binary)"
)
_PLY_HEADER = r"(?i)\s*ply\s+(format|comment|obj_info)\s"
# Two counts, four lines of three numbers, and the first line of a 4 x 4 matrix.
_NUMBER = r"[-+.\deE]++[ \t]*+"
_PTX_HEADER = rf"(\s*+\d++[ \t]*+\n){{2}}(\s*+({_NUMBER}){{3}}\n){{4}}\s*+({_NUMBER}){{4}}\n"

_TOOLBOX_HEADER = r"(?i)(\s*+[%#].*+)*+\s*+((sp|k)?tensor|matrix)[ \t]*+\n\s*+\d++[ \t]*+\n"
# NetworkX opens with the command line, the time and the graph's name.
_ADJACENCY_HEADER = r"#.*\n# GMT \w{3} \w{3} .*\n#"
_HB_HEADER = r"(?i).*+\n([ \t]*+\d++){4,5}[ \t]*+\n[rcipq][urszh][ae]([ \t]++\d++){3}"
_HB_SUFFIXES = (".hb", ".rb", ".rua", ".rsa", ".rra", ".rza", ".pua", ".psa", ".cua", ".csa")
# Any comments and rows with no features, and then a row whose first two words are pairs.
_LABELS, _PAIR = r"[-+.,\deE]*+", r"[ \t]++(qid|\d++):[^\s:]++"
_LIBSVM_ROW = (
    rf"([ \t]*+(#.*+|{_LABELS}[ \t]*+)\n)*+[ \t]*{_LABELS}{_PAIR}({_PAIR}|[ \t]*+(\n|#|$))"
)
_HDF5 = b"\x89HDF\r\n"

FROSTT = Format("FROSTT", "_frostt", (".tns",), is_text=True)
TOOLBOX = Format("Tensor Toolbox", "_tensor_toolbox", (".tns", ".sptensor"), _TOOLBOX_HEADER, True)
ADJACENCY = Format("adjacency list", "_adjacency", (".adjlist",), _ADJACENCY_HEADER, is_text=True)
EDGES = Format("edge list", "_edges", (".edges", ".el", ".edgelist"), is_text=True, has_names=True)
NPY = Format("npy", "_npy", (".npy",), b"\x93NUMPY")
LIBSVM = Format(
    "LIBSVM", "_libsvm", (".libsvm", ".svm", ".svmlight"), _LIBSVM_ROW, is_text=True, has_names=True
)
BINSPARSE = Format(
    "Binsparse", "_binsparse_hdf5", (".h5", ".hdf5"), _HDF5, needs_seek=True, has_names=True
)
TENX = Format("10x", "_tenx", (".h5", ".hdf5"), _HDF5, needs_seek=True, has_names=True)
ANNDATA = Format(
    "AnnData", "_anndata", (".h5ad", ".h5", ".hdf5"), _HDF5, needs_seek=True, has_names=True
)
RAW = Format("raw float32", "_raw", (".bin",))
TABLE = Format("text", "_delimited", (".xyz", ".csv", ".tsv", ".txt", ".pts"))
WRITABLE_FORMATS = (
    Format("Matrix Market", "_matrix_market", (".mtx", ".mm"), _MARKET_BANNER, is_text=True),
    FROSTT,
    Format("npz", "_npz", (".npz",), b"PK(\3\4|\5\6)", needs_seek=True, has_names=True),
    BINSPARSE,
    NPY,
)
ARRAY_FORMATS = (
    *WRITABLE_FORMATS,
    TENX,
    ANNDATA,
    Format("MATLAB", "_matlab", (".mat",), rb"(?s).{124}(\0\x01IM|\x01\0MI)", has_names=True),
    Format(
        "MATLAB 7.3",
        "_matlab_hdf5",
        (".mat",),
        rb"(?s).{124}\0\x02IM",
        needs_seek=True,
        has_names=True,
    ),
    Format(
        "Harwell-Boeing", "_harwell_boeing", _HB_SUFFIXES, _HB_HEADER, is_text=True, has_names=True
    ),
    TOOLBOX,
    EDGES,
    ADJACENCY,
    LIBSVM,
)
POINT_FORMATS = (
    NPY,
    RAW,
    Format("PCD", "_pcd", (".pcd",), _PCD_HEADER),
    Format("PLY", "_ply", (".ply",), _PLY_HEADER),
    Format("LAS", "_las", (".las", ".laz"), b"LASF", needs_seek=True),
    Format("PTX", "_ptx", (".ptx",), _PTX_HEADER),
    TABLE,
)
FORMATS = tuple(dict.fromkeys(ARRAY_FORMATS + POINT_FORMATS))


def format_to_write(path: Path) -> Format:
    """Return the array format that a name asks for."""
    found = next((each for each in WRITABLE_FORMATS if data_suffix(path) in each.suffixes), None)
    if found is None or (codec_by_name(path) and found.needs_seek):
        raise ValueError(
            f"the name must end in one of {listed(WRITABLE_FORMATS)}; .mtx, .tns and .npy may "
            "add .gz, .bz2 or .xz"
        )
    return found


def data_suffix(path: Path) -> str:
    """Return the suffix before any that marks compression, in lower case."""
    return (Path(path.stem) if codec_by_name(path) else path).suffix.lower()


def listed(formats: tuple[Format, ...]) -> str:
    """Return the endings of some formats, for a message."""
    return ", ".join(dict.fromkeys(suffix for each in formats for suffix in each.suffixes))
