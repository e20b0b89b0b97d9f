"""LIBSVM and SVMlight data, through scikit-learn: a label, then ``feature:value`` pairs."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator

import numpy as np
from sklearn.datasets import load_svmlight_file

import array_api as xp
from array_api import Array

from ..sparse import coo
from ._indices import Compressed, to_array
from ._names import choose
from ._numbers import quoted, respelled
from ._source import Source
from ._text import Lines, is_data
from ._types import DType

_QUERY = re.compile(r"qid:\d+")


class _Rows(io.RawIOBase):
    """Hands over a file's rows one by one, so that the line of an error is known."""

    def __init__(self, lines: Lines) -> None:
        self.lines = lines
        self.current = ""  # The row that is being parsed, if one is.

    def __iter__(self) -> Iterator[bytes]:
        while block := self.lines.peek():
            for line in block:
                self.lines.skip(1)
                if is_data(line):
                    self.current = line
                    # Unless it is respelled, the end of 1.#INF is taken for a comment.
                    yield respelled(_QUERY.sub("", line) if "q" in line else line).encode()
                    self.current = ""


def read(source: Source, dtype: DType | None, name: str | None) -> Array:
    """Read the samples by features, ``X``, as CSR, or their labels, ``y``."""
    wants_labels = choose({"X": False, "y": True}, name, usual="X")
    rows = _Rows(Lines(source.stream, max_line=source.capacity))
    try:
        x, labels = load_svmlight_file(rows, multilabel=True)
    except (ValueError, OverflowError) as error:
        if not rows.current:
            raise
        raise ValueError(
            f"line {rows.lines.number}: {quoted(rows.current)} is not a label and then "
            f"feature:value pairs: {error}"
        ) from error
    if wants_labels:
        return _labels(labels)
    shape = (x.shape[0], x.shape[1] if x.nnz else 0)
    return to_array(Compressed(x.indptr, x.indices, x.data, shape, by_columns=False), dtype)


def _labels(labels: list[tuple[float, ...]]) -> Array:
    """Return a label for each sample, or if some have none or several, samples by classes."""
    values = np.array([label for sample in labels for label in sample])
    counts = np.array(list(map(len, labels)), np.int64)
    if (counts == 1).all():
        return xp.asarray(values)
    if not ((values >= 0) & (values < 2**53) & (values == np.trunc(values))).all():
        raise ValueError("a sample has several labels or none, but not all labels number a class")
    indices = np.stack([np.repeat(np.arange(len(labels)), counts), values.astype(np.int64)])
    return coo(indices, np.ones(len(values)), (len(labels), int(values.max(initial=-1)) + 1))
