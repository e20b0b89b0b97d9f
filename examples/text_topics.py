"""Find the topics of documents: weigh their words by TF-IDF, and take a truncated SVD.

python examples/text_topics.py [TEXT] [--topics 4] [--device xpu]
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
import typer

import xsparse as xs


def read_words(path: Path) -> tuple[xs.Array, list[str]]:
    """Return the document and the word of each token, and the words. A line is a document."""
    numbers: dict[str, int] = {}
    with path.open(encoding="utf-8", errors="replace") as lines:
        tokens = [
            (document, numbers.setdefault(word, len(numbers)))
            for document, line in enumerate(lines)
            for word in re.findall(r"\w\w+", line.lower())
        ]
    if not tokens:
        raise typer.BadParameter(f"{path} holds no words")
    return xs.asarray(tokens).T, list(numbers)


def invent_words(documents: int) -> tuple[xs.Array, list[str]]:
    """Draw the same for documents on four themes, each of which favours its own words."""
    rng, each = xs.random.default_rng(0), 500
    document = xs.repeat(xs.arange(documents), 40)
    theme = xs.where(rng.random(document.size, dtype=xs.float32) < 0.7, document % 4, 4)
    rank = xs.astype(each ** rng.random(document.size, dtype=xs.float32), xs.int64) - 1
    words = [f"{letter}{number}" for letter in "abcdx" for number in range(each + 1)]
    return xs.stack([document, theme * (each + 1) + rank]), words


def tf_idf(tokens: xs.Array, shape: tuple[int, int]) -> xs.Array:
    """Count the tokens, weigh rare words up, and scale each document to unit length."""
    counts = xs.coo(tokens, xs.ones(tokens.shape[1]), shape).tocsr()
    holders = xs.astype(xs.bincount(counts.indices, minlength=shape[1]), counts.dtype)
    weights = counts.multiply(1 + xs.log((1 + shape[0]) / (1 + holders)))
    lengths = xs.sqrt(weights.power(2).sum(axis=1, sparse=False))
    return xs.diags(1 / xs.where(lengths == 0, 1, lengths)) @ weights


def with_scipy(tokens: np.ndarray, shape: tuple[int, int], topics: int) -> tuple[np.ndarray, ...]:
    """Compute the same decomposition with SciPy alone."""
    weights = scipy.sparse.csr_array((np.ones(tokens.shape[1]), tuple(tokens)), shape=shape)
    weights.data *= (1 + np.log((1 + shape[0]) / (1 + (weights > 0).sum(axis=0))))[weights.indices]
    weights.data /= np.repeat(scipy.sparse.linalg.norm(weights, axis=1), np.diff(weights.indptr))
    return tuple(scipy.sparse.linalg.svds(weights, topics))


def main(
    text: Annotated[
        Path | None,
        typer.Argument(exists=True, help="A document on each line. Default: invented ones."),
    ] = None,
    topics: Annotated[int, typer.Option(min=1, help="How many to find.")] = 4,
    documents: Annotated[int, typer.Option(min=10, help="How many to invent.")] = 20_000,
    device: Annotated[str, typer.Option(help="Where the arrays live.")] = "cpu",
) -> dict[str, float]:
    """Compute on the device, from tokens that go there once."""
    with xs.default_device(device):
        tokens, words = invent_words(documents) if text is None else read_words(text)
        with xs.profile() as calls:
            shape = int(tokens[0].max()) + 1, len(words)
            weights = tf_idf(tokens, shape)
            _, strengths, directions = xs.solvers.svds(weights, topics)
            leaders = xs.top_k(abs(directions), min(6, len(words))).indices
    for strength, numbers in zip(strengths.tolist()[::-1], leaders.tolist()[::-1], strict=True):
        print(f"{strength:8.3f}", *(words[number] for number in numbers))

    _, their_strengths, theirs = with_scipy(xs.to_numpy(tokens), shape, topics)
    ours = xs.to_numpy(directions)
    # A singular vector's sign is arbitrary, so compare the spaces that they span.
    outside = ours - ours @ theirs.T @ theirs
    report = {
        "documents": shape[0],
        "words": shape[1],
        "difference from SciPy": max(
            abs(xs.to_numpy(strengths) / their_strengths - 1).max(), float(np.linalg.norm(outside))
        ),
        "bytes of the matrix": weights.nbytes,
        "bytes to or from the host": sum(call.host_bytes for call in calls),
    }
    for name, figure in report.items():
        print(f"{name:34}{figure:,.9g}")
    return report


if __name__ == "__main__":
    typer.run(main)
