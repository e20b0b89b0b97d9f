"""Completing a matrix of which a file stores one triangle."""

from __future__ import annotations

import numpy as np

from ._types import EntryError, Indices, Values

SYMMETRIES = ("symmetric", "skew-symmetric", "hermitian")


def mirror(indices: Indices, values: Values, symmetry: str, base: int) -> tuple[Indices, Values]:
    """Append the entries that the symmetry implies. Messages count from `base`, as the file does.

    The diagonal is kept as it is given, since published files break the symmetry there.
    """
    _check_one_triangle(indices, symmetry, base)
    off_diagonal = indices[0] != indices[1]
    mirrored = values.conj() if symmetry == "hermitian" else values
    if symmetry == "skew-symmetric":
        mirrored = values if values.dtype.kind == "b" else -values
        bad = off_diagonal & (values != 0) & ((mirrored.real > 0) == (values.real > 0))
        if values.dtype.kind in "iu" and bad.any():
            place = tuple((indices[:, bad.argmax()] + base).tolist())
            raise EntryError(
                f"the entry at {place} is {values[bad.argmax()]}, whose negative in a "
                f"skew-symmetric matrix does not fit {values.dtype}; give xs.io.read a wider "
                "dtype, such as xs.float64",
                int(bad.argmax()),
            )
    return (
        np.concatenate([indices, indices[::-1, off_diagonal]], axis=1),
        np.concatenate([values, mirrored[off_diagonal]]),
    )


def _check_one_triangle(indices: Indices, symmetry: str, base: int) -> None:
    """Refuse an entry given on both sides, which mirroring would double."""
    rows, columns = indices
    lower, upper = rows > columns, rows < columns
    if not (lower.any() and upper.any()):
        return
    width = int(indices.max()) + 1
    both = np.intersect1d((rows * width + columns)[lower], (columns * width + rows)[upper])
    if both.size:
        row, column = divmod(int(both[0]), width)
        pair = (rows == row) & (columns == column), (rows == column) & (columns == row)
        row, column = row + base, column + base
        raise EntryError(
            f"it has entries at both {(row, column)} and {(column, row)}, but a {symmetry} file "
            "stores one triangle; if it holds the whole matrix, declare it general",
            max(int(side.argmax()) for side in pair),
        )
