"""A figure that ``--plot`` saves."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def new_figure(path: Path, size: tuple[float, float]) -> Figure:
    """Return an empty figure, having checked before any work that it can be saved to `path`."""
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise ImportError(
            '--plot needs Matplotlib: add the extra "plot", as in pip install ".[plot]"'
        ) from error
    figure = Figure(figsize=size, dpi=130, layout="compressed")
    formats = figure.canvas.get_supported_filetypes()
    if path.suffix[1:].lower() not in formats:
        raise ValueError(f"{path}: a picture's name must end in one of {', '.join(formats)}")
    if not path.parent.is_dir():
        raise ValueError(f"{path}: there is no folder {path.parent}")
    return figure
