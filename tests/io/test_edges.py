"""Edge lists, as they are published and as they go wrong."""

import gzip
import itertools

import networkx as nx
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
        ("target source\n1 0\n0 2", LINKS),
        ("# weight target source\n1.5 1 0\n-2 0 2", WEIGHTS),
        ("# Columns: to, from\n1 0\n0 2", LINKS),
        ("Flights from A to B\nto from\n1 0\n0 2", LINKS),
        (",source,target,weight\n0,0,1,1.5\n1,2,0,-2", WEIGHTS),
        ('"","from","to"\n"1",0,1\n"2",2,0', LINKS),
        ("Source,Target,Type,Id,Label,Weight\n0,1,Directed,0,,1.5\n2,0,Directed,1,#2,-2", WEIGHTS),
        ("src,dst,timestamp\n0,1,1230000000\n2,0,1230000001", LINKS),
        ("source,target,rating,date\n0,1,1.5,2020-01-02\n2,0,-2,2020-01-03", WEIGHTS),
        ('0 1 {"weight": 1.5, "seen": true} # one\n2 0 {"weight": -2}', WEIGHTS),
        ("0\t1\t1\xa0500,5", [[0, 1500.5], [0, 0]]),
        ("from,to,color\n0,1,red\n2,0,#00ff00", LINKS),
        ("1 1\n1 1", [[0, 0], [0, 2.0]]),
        ("# Nodes: 0 Edges: 0\n", np.zeros((0, 0))),
    ],
)
def test_spellings(name, text, expected, saved):
    assert_equal(xs.io.read(saved(name, text)), expected)


@pytest.mark.parametrize("name", ["g.txt", "g.csv"])
def test_three_columns_are_what_the_caller_asks_for(name, saved):
    path = saved(name, "0,1,1.5\n2,0,-2\n")
    assert_equal(xs.io.read(path), WEIGHTS)
    assert xs.io.read_points(path)[0].tolist() == [[0, 1, 1.5], [2, 0, -2]]


@pytest.mark.parametrize("name", ["g.csv", "g.txt"])
def test_a_header_of_unknown_names_is_not_called_a_point_cloud(name, saved):
    with pytest.raises(ValueError, match=r"line 1: .* name the nodes source and target"):
        xs.io.read(saved(name, "citing,cited,score\n0,1,1.5\n2,0,-2\n"))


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
        ("from to time\n0 1 5", "line 1: 'time' could be a weight or a moment"),
        ("source,target,year\n0,1,1999", "line 1: 'year' could be a weight or a moment"),
        ("from to share\n0 1 5%", "line 2: '5%' is not a number"),
        ("n1 n2\nn1 n2", "line 2: 'n1' is not a number"),
        ("from to cost km\n0 1 2 3", "line 1: choose .* with name=; the file has cost, km"),
        ("0 1 {}\n1 2 {'weight': 4", "line 2: .* does not end in a dictionary"),
        ("0 1 {}\n1 2 {'weight' 4}", "line 2: .* is not a dictionary"),
        ("0 1 {'weight': 'heavy'}", "line 1: 'heavy' is not a number"),
        ("0 1 {'weight': print(4)}", r"line 1: 'print\(4\)' is not a number"),
        ("0 1 1.#J", "line 1: '1.#J' is not a number"),
        ("0\t1\t1,234", "line 1: .*decimals or thousands"),
    ],
)
def test_bad_files(text, message, saved):
    with pytest.raises(ValueError, match=f"g.edges: {message}"):
        xs.io.read(saved("g.edges", text))


@pytest.mark.parametrize(
    "header",
    [
        "source target weight",
        "FromNodeId ToNodeId Weight",
        "src_id dst_id distance",
        "node1 node2 w",
        "u v value",
        "row col data",
        ":START_ID :END_ID cost",
        "origin destination count",
    ],
)
def test_columns_in_any_order(header, saved):
    rows = [header.split(), ["0", "1", "1.5"], ["2", "0", "-2"]]
    for order, mark in itertools.product(itertools.permutations(range(3)), ",;\t"):
        text = "".join(mark.join(row[place] for place in order) + "\n" for row in rows)
        assert_equal(xs.io.read(saved("g.csv", text)), WEIGHTS)


def test_name_chooses_the_weights(saved):
    for text in ("km,to,from,cost\n7,1,0,1.5\n8,0,2,-2", "0 1 {'cost': 1.5}\n2 0 {'cost': -2}"):
        assert_equal(xs.io.read(saved("g.csv", text), name="cost"), WEIGHTS)
        with pytest.raises(ValueError, match=r"has km, cost|the attribute 'price'"):
            xs.io.read(saved("g.csv", text), name="price")


def graph():
    made = nx.MultiDiGraph()
    made.add_nodes_from(range(5))
    made.add_edge(0, 1)
    made.add_edge(1, 2, weight=4)
    made.add_edge(1, 2, weight=np.float64(0.5))
    made.add_edge(2, 0, color="#ff0000", weight=-1e-20, note="a, {b} 'weight': 9 %")
    made.add_edge(3, 3, inner={"weight": 7}, capacity=float("inf"))
    made.add_edge(4, 0, weight=float("inf"))
    return made


@pytest.mark.parametrize("delimiter", [" ", ",", "\t", ";"])
@pytest.mark.parametrize("name", ["g.edgelist", "g.txt", "g.csv", "g", "g.edges.gz"])
def test_what_networkx_writes(name, delimiter, tmp_path):
    nx.write_edgelist(graph(), tmp_path / name, delimiter=delimiter)
    assert_equal(xs.io.read(tmp_path / name), nx.to_numpy_array(graph()))
    nx.write_edgelist(graph(), tmp_path / name, delimiter=delimiter, data=False)
    assert_equal(xs.io.read(tmp_path / name), nx.to_numpy_array(graph(), weight=None))


@pytest.mark.parametrize("name", ["g.adjlist", "g.txt", "g"])
def test_adjacency_lists(name, tmp_path):
    lonely = graph()
    lonely.add_node(5)
    nx.write_adjlist(lonely, tmp_path / name)
    assert_equal(xs.io.read(tmp_path / name), nx.to_numpy_array(lonely, weight=None))
    nx.write_multiline_adjlist(lonely, tmp_path / name)
    assert_equal(xs.io.read(tmp_path / name), nx.to_numpy_array(lonely))


@pytest.mark.parametrize("write", [nx.write_gml, nx.write_graphml, nx.write_gexf, nx.write_pajek])
@pytest.mark.parametrize("name", ["g.txt", "g.graph"])
def test_other_formats_of_networkx_are_not_misread(write, name, tmp_path):
    write(nx.path_graph(4), tmp_path / name)
    with pytest.raises(ValueError, match=r"it is (GML|GraphML|GEXF|Pajek); convert"):
        xs.io.read(tmp_path / name)


def test_a_table_whose_header_names_no_nodes_says_what_to_name_them(saved):
    with pytest.raises(ValueError, match="no two columns are named source and target"):
        xs.io.read(saved("x.csv", "userId,movieId,rating,timestamp\n0,1,3.5,99\n"))
    x = xs.io.read(saved("x.csv", "source,target,rating,timestamp\n0,1,3.5,99\n"))
    assert xs.to_numpy(x).tolist() == [[0, 3.5], [0, 0]]
