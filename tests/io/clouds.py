"""One small point cloud, encoded in each format without the readers' help."""

import io
import struct

import laspy
import numpy as np

import xsparse as xs

TABLE = np.array([[1.5, -2.25, 3, 10], [4, 5.5, -6.125, 20], [7, 8, 9.75, 30]], np.float32)
TEXT = "".join(" ".join(map(str, row)) + "\n" for row in TABLE.tolist()).encode()


def table(path, **options):
    """Read the points and their features, side by side."""
    points, features = xs.io.read_points(path, **options)
    assert points.shape == (len(features), 3)
    return np.hstack([points, features])


def lzf_literals(data):
    """Return a valid LZF stream that compresses nothing, after its two sizes."""
    runs = [data[start : start + 32] for start in range(0, len(data), 32)]
    packed = b"".join(bytes([len(run) - 1]) + run for run in runs)
    return struct.pack("<II", len(packed), len(data)) + packed


def pcd(encoding):
    header = (
        "# .PCD v0.7\nVERSION 0.7\nFIELDS x y z intensity\nSIZE 4 4 4 4\nTYPE F F F F\n"
        f"COUNT 1 1 1 1\nWIDTH 3\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS 3\nDATA {encoding}\n"
    )
    bodies = {"ascii": TEXT, "binary": TABLE.tobytes()}
    return header.encode() + bodies.get(encoding, lzf_literals(TABLE.T.tobytes()))


def ply(encoding, faces=((0, 1, 2), (0, 1, 2, 1)), faces_first=False):
    names = "".join(f"property float {name}\n" for name in ("x", "y", "z", "intensity"))
    headers = [
        f"element vertex 3\n{names}",
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\n",
    ]
    if encoding == "ascii":
        bodies = [TEXT, "".join(f"{len(f)} {' '.join(map(str, f))}\n" for f in faces).encode()]
    else:
        order = ">" if "big" in encoding else "<"
        lists = (struct.pack(f"{order}B{len(face)}i", len(face), *face) for face in faces)
        bodies = [TABLE.astype(f"{order}f4").tobytes(), b"".join(lists)]
    step = -1 if faces_first else 1
    header = f"ply\nformat {encoding} 1.0\ncomment a b\n{''.join(headers[::step])}end_header\n"
    return header.encode() + b"".join(bodies[::step])


def ptx(rows, matrix="1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n"):
    return f"{len(rows.splitlines())}\n1\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n{matrix}{rows}"


def las(offset=0.0, compressed=False):
    survey = laspy.create(point_format=6)
    survey.header.scales, survey.header.offsets = [0.001] * 3, [offset] * 3
    survey.x, survey.y, survey.z = TABLE[:, :3].T.astype(float) + offset
    survey.intensity = TABLE[:, 3].astype(np.uint16)
    stream = io.BytesIO()
    survey.write(stream, do_compress=compressed)
    return stream.getvalue()


ENCODED = {
    **{f"{each}.pcd": pcd(each) for each in ("ascii", "binary", "binary_compressed")},
    **{f"{each}.ply": ply(each) for each in ("ascii", "binary_little_endian", "binary_big_endian")},
    "faces_first_text.ply": ply("ascii", faces_first=True),
    "faces_first.ply": ply("binary_big_endian", [(0, 1, 2)] * 2, faces_first=True),
    "mixed_faces_first.ply": ply("binary_little_endian", faces_first=True),
    "scan.bin": TABLE.tobytes(),
    "scan.xyz": TEXT,
}
