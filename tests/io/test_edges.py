"""Edge lists, as they are published and as they go wrong."""

import gzip

import numpy as np
import pytest

import xsparse as xs
from conformance.checks import assert_equal

LINKS = [[0, 1.0, 0], [0, 0, 0], [1, 0, 0]]
WEIGHTS = [[0, 1.5, 0], [0, 0, 0], [-2, 0, 0]]


@pytest.mark.parametrize("name", ["g.edges", "g.el", "g.txt", "g.tsv", "g.csv", "G.EDGES", "out.g"])
def test_every_ending(name, device, saved):
    text = b"# from to\n0 1\n2 0\n"
    for path in (saved(name, text), saved(f"{name}.gz", gzip.compress(text))):
        x = xs.io.read(path)
        assert x.format == "coo"
        assert_equal(x, LINKS)


@pytest.mark.parametrize("name", ["g.edges", "g.txt"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# Nodes: 3 Edges: 2\r\n# FromNodeId\tToNodeId\r\n0\t1\r\n2\t0\r\n", LINKS),
        ("% asym unweighted\n% 2 3 3\n0 1 \n2 0 \n", LINKS),
        ("0,1\n2,0", LINKS),
        ("node_1,node_2\n0,1\n2,0", LINKS),
        ("0 1 # first\n\n% between\n2 0 %last", LINKS),
        ("0.000e+00 1.000e+00\n2.000e+00 0.000e+00", LINKS),
        ("0 1 1.5\n2 0 -2", WEIGHTS),
        ("0, 1, 1.5\n2, 0, -2", WEIGHTS),
        ('Roads\n"Source";"Target";"Weight"\n0;1;1,5\n2;0;-2', WEIGHTS),
        ("1 1\n1 1", [[0, 0], [0, 2.0]]),
        ("# Nodes: 0 Edges: 0\n", np.zeros((0, 0))),
    ],
)
def test_spellings(name, text, expected, saved):
    assert_equal(xs.io.read(saved(name, text)), expected)


def test_three_columns_are_what_the_caller_asks_for(saved):
    path = saved("g.txt", "0 1 1.5\n2 0 -2\n")
    assert_equal(xs.io.read(path), WEIGHTS)
    assert xs.io.read_points(path)[0].tolist() == [[0, 1, 1.5], [2, 0, -2]]


def test_the_greatest_node(saved):
    last = int(np.sqrt(2.0**63)) - 1
    x = xs.io.read(saved("g.el", f"{last} {last}"))
    assert (x.shape, xs.to_numpy(x.indices).tolist()) == ((last + 1,) * 2, [[last], [last]])
    with pytest.raises(ValueError, match=r"line 2: .* outside 0 to"):
        xs.io.read(saved("g.el", f"0 0\n0 {last + 1}"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 1\n-1 2", "line 2: '-1 2' has a node outside"),
        ("0 1\n1 2.5", "line 2: '2.5' is not an integer"),
        ("0 1 50%", "line 1: '50%' is not a number"),
        ("0,1,#N/A", "line 1: '#N/A' is not a number"),
        ("0 1 2\n1 2", "line 2: '1 2' has 2 values; expected 3"),
        ("# c\nann bob\nbob eve", "line 2: 'ann bob' is not an edge"),
        ("0 1 1 1230000000\n1 2 1 1230000001", "line 1: .* is not an edge"),
        ("target source\n0 1", "line 1: .* is not an edge"),
        ("0\t1\t1,234", "line 1: .*decimals or thousands"),
    ],
)
def test_bad_files(text, message, saved):
    with pytest.raises(ValueError, match=f"g.edges: {message}"):
        xs.io.read(saved("g.edges", text))
