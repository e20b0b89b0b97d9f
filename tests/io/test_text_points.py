"""Points in text, as people save them."""

import itertools

import numpy as np
import pytest

import xsparse as xs

TABLE = [[1.5, -2.25, 3000.5, 10], [4, 5.5, -6.125, 20]]


def table(path):
    return np.hstack(xs.io.read_points(path)).tolist()


@pytest.mark.parametrize("delimiter", [",", ", ", ";", "\t", " ", "   ", "|"])
@pytest.mark.parametrize("header", [None, "x y z i", "I Z X Y", "Y(m) X(m) w Z(m)"])
def test_every_combination_of_habits(delimiter, header, saved):
    names = (header or "x y z i").split()
    order = ["xyz".find(name[0].lower()) for name in names]
    titles = ["", "Scan of room 4\n\n", "# made on 2020-01-02, x y z in metres\n"]
    marks = ".," if "," not in delimiter else "."
    for title, mark, end, encoding in itertools.product(
        titles, marks, ["\n", "\r\n"], ["utf-8", "utf-8-sig", "utf-16"]
    ):
        rows = [[str(row[place]).replace(".", mark) for place in order] for row in TABLE]
        lines = [delimiter.join(cells) for cells in [names] * bool(header) + rows]
        text = (title + "\n\n# note\n".join(lines) + "\n").replace("\n", end)
        assert table(saved("x.txt", text.encode(encoding))) == TABLE, text


@pytest.mark.parametrize(
    "text",
    [
        "//X,Y,Z\n1\n1.5,2,3",
        "# z y x\n3 2 1.5",
        '"Z","Y","X"\n"3","2","1,5"',
        ",x,y,z\n0,1.5,2,3",
        "sep=;\nTitle;;;\n;;;\nx;y;z;\nm;m;m;\n1,5;2;3;\n;;;",
        "Northing,Easting,Elevation (m)\n2,1.5,3",
        "Z [m] Y [m] X [m]\n3 2 1.5",
        "a,b,c\n1.5,2,3,",
        "1\n1.5 2 3 # the only point",
        "x, y, z\n1.5 2 3",
        "x1,y1,z1\n1.5,2,3",
        "x1,x2,x3\n1.5,2,3",
        "# z is up, x east and y north\n1.5 2 3",
        "x,y,z\n#7,8,9\n1.5,2,3",
    ],
)
def test_one_point(text, saved):
    assert table(saved("x.csv", text)) == [[1.5, 2, 3]]


def test_thousands_beside_a_decimal_mark(saved):
    for text in ("1.234,5;2,5;3", '"1,234.5",2.5,3', "1 234,5\t2,5\t3"):
        assert table(saved("x.csv", text)) == [[1234.5, 2.5, 3]]


def test_missing_values_are_nan(saved):
    found = table(saved("x.csv", "x,y,z,i\n,,,5\n1,2,3,\nNaN,2,3,N/A"))
    assert np.isnan(found).astype(int).tolist() == [[1, 1, 1, 0], [0, 0, 0, 1], [1, 0, 0, 1]]


@pytest.mark.parametrize("header", ["", "x,y,z\n", "x,y,z\nm,m,m\n"])
@pytest.mark.parametrize("first", ["NA,NA,NA", "null,,N/A", "#N/A,#N/A,#N/A"])
def test_a_first_row_of_missing_values_is_a_point(header, first, saved):
    found = table(saved("x.csv", f"{header}{first}\n5,6,7"))
    np.testing.assert_array_equal(found, [[np.nan] * 3, [5, 6, 7]])


def test_a_row_of_one_value_is_no_count(saved):
    rows = [[1, np.nan, np.nan], [5, 6, 7]]
    np.testing.assert_array_equal(table(saved("x.csv", "x,y,z\n1,,\n5,6,7")), rows)
    np.testing.assert_array_equal(table(saved("x.pts", "2\n5,6,7\n1,,")), rows[::-1])


def test_a_point_may_look_like_column_numbers(saved):
    assert table(saved("x.csv", "0,1,2\n3,4,5")) == [[0, 1, 2], [3, 4, 5]]
    assert table(saved("x.csv", "x,y,z\n0,1,2\n.5,.5,.5")) == [[0, 1, 2], [0.5] * 3]


def test_text_columns_are_left_out_with_a_warning(saved):
    with pytest.warns(UserWarning, match="left out the text in name"):
        assert table(
            saved("x.csv", 'name,x,y,z\n"a, b",1,2,3\n# c,7,8,9\n#name,x,y,z\nd,4,5,6')
        ) == [
            [1, 2, 3],
            [4, 5, 6],
        ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,234\t2,345\t3,456", "line 1: .*decimals or thousands"),
        ("1,5;2,5;3,5\n1.234;2;3", "line 2: '1.234' is not a number with a decimal comma"),
        ("x,y,z\n1,5,2,5,3,5", "line 2: .* 6 values; expected 3"),
        ("id,a,b,c\n1,2,3,4", "line 1: .*which columns are x, y and z"),
        ("y x depth\n1 2 3", "line 1: .*which columns are x, y and z"),
        *(
            (f"{line}\n{row}", "line 1: .*which columns are x, y and z")
            for line, row in [
                ("id px py pz", "1 2 3 4"),
                ("time north east down", "1 2 3 4"),
                ("a b c d\n1", "1 2 3 4"),
                (",a,b,c", "0,2,3,4"),
                ('"V1" "V2" "V3"', '"1" 2 3 4'),
                ("z1,y1,x1", "1,2,3"),
                ("Z-axis Y-axis X-axis", "1 2 3"),
                ("Y axis;X axis;Z axis", "1;2;3"),
                ("# columns are z, y, x", "1 2 3"),
                ("# the order is (z, y and x)", "1,2,3"),
                ("# the columns are id x y z", "1 2 3 4"),
                ("# range px py pz", "1 2 3 4"),
                ("# time north east down", "1 2 3 4"),
            ]
        ),
        (",0,1,2\n0,5.5,6,7\n1,8,9,10", "line 1: .*columns' numbers"),
        ("0,1,2\n5.5,6.0,7.0", "line 1: .*columns' numbers"),
        ("name,x,y,z\n#1,1,2,3\nb,5,6,7", "line 2: .*a row or a comment"),
        ("name x y z\nb 5 6 7\n%a 1 2 3", "line 3: .*a row or a comment"),
        ("colour,x,y,z\n#ff0000,1,2,3", "line 2: .*a row or a comment"),
        ("x,y,z\n#REF!,#REF!,#REF!\n1,2,3", "line 2: '#REF!' is not a number"),
        ("x,y,z,x\n1,2,3,4", "once each"),
        ("1,2,oops\n1,2,3", "line 1: .*neither a title nor a row"),
        ("x,y,z\n1,2,oops\n1,2,3", "line 2: 'oops' is not a number"),
        ("x,y,z\n#DIV/0!,2,3\n1,2,3", "line 2: '#DIV/0!' is not a number"),
        ("1 2 3\n4 5", "line 2: .* 2 values; expected 3"),
        ("1 2 3\n4 5 6 7", "line 2: .* 4 values; expected 3"),
        ("1 2 3\n4 5 1_0", "line 2: '1_0'"),
        ("1 2\n3 4", "three numbers"),
        ("3\n1 2 3\n", "promises 3 points, but the file has 1"),
    ],
)
def test_doubt_is_an_error(text, message, saved):
    with pytest.raises(ValueError, match=f"x.pts: .*{message}"):
        table(saved("x.pts", text))
