"""An error starts with the line that is at fault, not the one where the reader gave up."""

import pytest

import xsparse as xs
from tests.io.clouds import TEXT, pcd, ply, ptx

ROWS = "1 2 3\n4 5 6\n7 8 9\n"
PCD, PLY = pcd("ascii").decode(), ply("ascii").decode()


def market(words, body):
    return f"%%MatrixMarket matrix coordinate {words}\n{body}"


ARRAYS = {
    "wrong field": ("x.mtx", market("pattern general", "9 9 3\n" + ROWS), 1),
    "late banner": ("x.mtx", "\n\n" + market("quaternion general", ""), 3),
    "count too low": ("x.mtx", market("real general", "% c\n9 9 2\n" + ROWS), 3),
    "count too high": ("x.mtx", market("real general", "9 9 4\n" + ROWS), 2),
    "short first entry": ("x.mtx", market("real general", "9 9 4\n1 1\n" + ROWS), 3),
    "both triangles": ("x.mtx", market("real symmetric", "3 3 3\n1 2 1\n\n2 1 1\n3 3 1"), 5),
    "negative": ("x.mtx", market("integer skew-symmetric", f"3 3 2\n2 1 {-(2**63)}\n3 1 1"), 3),
    "sum": ("x.tns", "# xsparse dtype: int8\n1 100\n2 1\n1 100\n3 1", 4),
    "beyond the noted dtype": ("x.tns", "# xsparse dtype: int8\n1 1\n# c\n2 300\n3 1", 4),
    "unknown dtype": ("x.tns", "# c\n# xsparse dtype: int7\n# c\n1 1", 2),
    "noted shape": ("x.tns", "# xsparse shape: 2 x\n# c\n1 1 1", 1),
    "noted rank": ("x.tns", "# xsparse shape: 9\n# c\n" + ROWS, 1),
    "noted count": ("x.tns", "# xsparse shape: 9 9\n# xsparse entries: 2\n" + ROWS, 2),
    "first of a tensor": ("x.tns", "# c\n1 1\n" + ROWS, 2),
    "first after the sizes": ("x.tns", "2\n9 9\n1 1\n" + ROWS, 3),
    "first edge": ("x.el", "0 1\n" + ROWS, 1),
    "header of edges": ("x.el", "# c\nfrom to\n" + ROWS, 2),
}
CLOUDS = {
    "long first row": ("x.xyz", "1 2 3 4\n" + ROWS, 1),
    "short first row": ("x.xyz", "# c\n1 2 3\n" + TEXT.decode(), 2),
    "short header": ("x.csv", "Title\nx,y,z\n1,2,3,4\n5,6,7,8\n", 2),
    "short row under a header": ("x.csv", "x,y,z\n1,2\n1,2,3\n5,6,7\n", 2),
    "repeated name": ("x.csv", "Title\nx,y,z,x\n1,2,3,4", 2),
    "doubtful comma": ("x.tsv", "1\t2\t3\n4\t5\t6,789", 2),
    "odd decimal mark": ("x.csv", "1.5;2;3\n1,5;2,5;3,5", 1),
    "no row at all": ("x.xyz", "# c\n\n1 2\n", 3),
    "first count": ("x.pts", f"4\n{ROWS}3\n{ROWS}", 1),
    "second count": ("x.pts", f"3\n{ROWS}2\n{ROWS}", 5),
    "second scan": ("x.pts", f"3\n{ROWS}2\n1 2 3\n1 2 x\n", 7),
    "second grid": ("x.ptx", ptx(ROWS) + ptx(ROWS)[:-6], 14),
    "transposed matrix": ("x.ptx", ptx(ROWS, "1 0 0 5\n0 1 0 5\n0 0 1 5\n0 0 0 1\n"), 10),
    "fields": ("x.pcd", PCD.replace("x y z intensity", "x y z"), 3),
    "no z": ("x.pcd", PCD.replace("x y z", "x y w"), 3),
    "size": ("x.pcd", PCD.replace("SIZE 4 4", "SIZE 4 3"), 4),
    "type": ("x.pcd", PCD.replace("TYPE F", "TYPE Q"), 5),
    "count": ("x.pcd", PCD.replace("COUNT 1 1", "COUNT 1"), 6),
    "points": ("x.pcd", PCD.replace(" 3\n", " 2\n"), 10),
    "no data line": ("x.pcd", PCD.replace("DATA ascii\n", ""), 11),
    "a property too few": ("x.ply", PLY.replace("property float intensity\n", ""), 4),
    "vertices too few": ("x.ply", PLY.replace("vertex 3", "vertex 2"), 4),
    "vertices too many": ("x.ply", ply("ascii", [(0, 1, 2, 1)]).replace(b"x 3", b"x 4"), 4),
    "binary vertices": ("x.ply", ply("binary_big_endian", ()).replace(b"vertex 3", b"vertex 2"), 4),
    "faces": ("x.ply", PLY.replace("face 2", "face 3"), 9),
    "misspelt element": ("x.ply", PLY.replace("element vertex", "elemnt vertex"), 4),
    "no end of header": ("x.ply", PLY.replace("end_header\n", ""), 11),
}


@pytest.mark.parametrize("fault", ARRAYS | CLOUDS)
def test_the_line_at_fault(fault, saved):
    name, content, line = (ARRAYS | CLOUDS)[fault]
    with pytest.raises(ValueError, match=rf"{name}: line {line}\b"):
        (xs.io.read if fault in ARRAYS else xs.io.read_points)(saved(name, content))
