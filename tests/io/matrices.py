"""Matrices encoded as other programs store them, without the readers' help."""

import io

import h5py
import numpy as np
import scipy.io
import scipy.sparse

DENSE = np.array([[0, 1.5, 0, 0], [-2, 0, 0, 0], [0, 4, 8, 0]])
CSC = scipy.sparse.csc_array(DENSE)
HARWELL_BOEING = """\
# A title                                                               KEY
             4             1             1             2             1
RRA                        3             4             4             0
(5I1)           (4I1)           (1P,3D8.1)          (3E8.1)
F                          1             0
12455
2133
-2.0D+00 1.5D+00 4.0E 00
0.80+001
 1.0E+00-2.0E+00 3.0E+00
"""
LIBSVM = "# A comment\n+1 2:1.5\n-1 qid:3 1:-2 # Another\n2.5 2:4 3:8 4:0\n"


def matlab_5(variables, **options):
    stream = io.BytesIO()
    scipy.io.savemat(stream, variables, **options)
    return stream.getvalue()


def matlab_7_3(variables):
    stream = io.BytesIO()
    with h5py.File(stream, "w", userblock_size=512) as file:
        for name, value in variables.items():
            _put_variable(file, name, value)
    return b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + stream.getvalue()[128:]


def _put_variable(parent, name, value):
    if isinstance(value, dict):
        node, kind = parent.create_group(name), "struct"
        for field, each in value.items():
            _put_variable(node, field, each)
    elif isinstance(value, str):
        node, kind = parent.create_dataset(name, data=np.uint16([list(map(ord, value))]).T), "char"
    elif value.dtype == object:
        store = parent.file.require_group("#refs#")
        cells = [_put_variable(store, f"{name}{n}", each).ref for n, each in enumerate(value)]
        node, kind = parent.create_dataset(name, data=[cells], dtype=h5py.ref_dtype), "cell"
    else:
        real = np.empty(0, value.dtype).real.dtype.name
        kind = {"float64": "double", "float32": "single", "bool": "logical"}.get(real, real)
        if scipy.sparse.issparse(value):
            node = parent.create_group(name)
            node.attrs["MATLAB_sparse"], node["jc"] = value.shape[0], np.uint64(value.indptr)
            if value.nnz:
                node["ir"], node["data"] = np.uint64(value.indices), _elements(value.data)
        elif value.size:
            node = parent.create_dataset(name, data=_elements(value).T)
        else:
            node = parent.create_dataset(name, data=np.uint64(value.shape))
            node.attrs["MATLAB_empty"] = np.uint8(1)
    node.attrs["MATLAB_class"] = np.bytes_(kind)
    return node


def _elements(values):
    if values.dtype.kind == "c":
        return np.rec.fromarrays([values.real, values.imag], names="real,imag")
    return values.view(np.uint8) if values.dtype == bool else values


def _put_compressed(file, path, matrix):
    group = file.create_group(path)
    for key in ("data", "indices", "indptr"):
        group.create_dataset(key, data=getattr(matrix, key), compression="gzip")
    return group


def tenx(matrices):
    stream = io.BytesIO()
    with h5py.File(stream, "w") as file:
        for path, matrix in matrices.items():
            group = _put_compressed(file, path, matrix)
            group["shape"], group["barcodes"] = np.int32(matrix.shape), [b"AC"] * matrix.shape[1]
    return stream.getvalue()


def anndata(matrices, is_old=False):
    stream = io.BytesIO()
    with h5py.File(stream, "w") as file:
        file["obs/n_genes"], file["var/means"] = [1, 1, 2], [0.5] * 4
        for path, matrix in matrices.items():
            if not scipy.sparse.issparse(matrix):
                file[path] = matrix
                continue
            old = {"h5sparse_format": matrix.format, "h5sparse_shape": matrix.shape}
            new = {"encoding-type": f"{matrix.format}_matrix", "shape": matrix.shape}
            _put_compressed(file, path, matrix).attrs.update(old if is_old else new)
    return stream.getvalue()


ENCODED = {
    "v6.mat": matlab_5({"A": CSC}),
    "v7.mat": matlab_5({"Problem": {"name": "x", "b": DENSE, "A": CSC}}, do_compression=True),
    "v73.mat": matlab_7_3({"Problem": {"name": "x", "b": DENSE, "A": CSC}}),
    "x.rra": HARWELL_BOEING.encode(),
    "x.libsvm": LIBSVM.encode(),
    "tenx.h5": tenx({"matrix": CSC}),
    "x.h5ad": anndata({"X": CSC.tocsr(), "layers/counts": 2 * DENSE}),
}
