"""Each library's own form of the inputs, and its results in one form that can be compared."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np
import scipy.sparse

import xsparse as xs
from array_api.extend import HostArray

from .data import Layer, Voxels
from .workload import PeerObject


class Later(NamedTuple):
    """A result that is brought into the common form only for the comparison, outside the timing."""

    convert: Callable[[], object]
    result: object = None  # Ours, whose size is reported.


def load(library: str, threads: int) -> ModuleType:
    """Import a library and give it as many threads as the others."""
    if library == "onemkl":
        _find_onemkl()
    module = importlib.import_module(_MODULES.get(library, library))
    if library in ("torch", "spconv", "MinkowskiEngine", "mmcv"):
        importlib.import_module("torch").set_num_threads(threads)
    elif library == "paddle":
        module.base.core.set_num_threads(threads)
    elif library == "graphblas":
        module.ss.config["nthreads"] = threads
    elif library == "onemkl":
        module.mkl_set_num_threads(threads)
    return module


def _find_onemkl() -> None:
    """Name pip's copy, and end its threads' spinning within the pause between turns."""
    found = next(Path(sys.prefix, "lib").glob("libmkl_rt.so*"), None)
    os.environ.setdefault("MKL_RT", str(found or "libmkl_rt.so"))
    os.environ.setdefault("KMP_BLOCKTIME", "10")


def give(library: str, value: object, device: xs.Device) -> PeerObject:
    """Convert one input. Anything that is not an array or a layer passes as it is."""
    if not (isinstance(value, np.ndarray | Voxels | Layer) or scipy.sparse.issparse(value)):
        return value
    return _GIVE[library](value, device)


def _to_xsparse(value: object, device: xs.Device) -> xs.Array:
    if isinstance(value, Voxels):
        return xs.coo(*value[:2], (*value.grid, value.features.shape[1]), device=device)
    return xs.asarray(value.weight if isinstance(value, Layer) else value, device=device)


def _to_dpnp(value: PeerObject, device: xs.Device) -> object:
    # dpnp's own allocation and queue, on the same hardware as ours.
    buffer: PeerObject = xs.empty(0, device=device)._data
    return importlib.import_module("dpnp").asarray(value, device=buffer.sycl_device)


def _to_torch(value: PeerObject, device: xs.Device) -> object:
    torch = importlib.import_module("torch")
    if isinstance(value, np.ndarray):
        return torch.from_numpy(value)
    if value.format == "csr":
        return torch.sparse_csr_tensor(value.indptr, value.indices, value.data, value.shape)
    return torch.sparse_coo_tensor(np.stack(value.coords), value.data, value.shape).coalesce()


def _to_spconv(value: PeerObject, device: xs.Device) -> object:
    torch, spconv = map(importlib.import_module, ("torch", "spconv.pytorch"))
    if isinstance(value, np.ndarray):
        return torch.from_numpy(value)
    if isinstance(value, Voxels):
        sites = torch.from_numpy(value.indices.T.astype(np.int32, order="C"))
        features = torch.from_numpy(value.features)
        return spconv.SparseConvTensor(features, sites, list(value.grid[1:]), value.grid[0])
    kind = spconv.SubMConv3d if value.stride == 1 else spconv.SparseConv3d
    module = kind(*value.weight.shape[3:], 3, value.stride, 1, bias=False, indice_key="sites")
    module.weight.data = torch.from_numpy(np.moveaxis(value.weight, 4, 0).copy())
    return module.requires_grad_(False).eval()


def _to_paddle(value: PeerObject, device: xs.Device) -> object:
    paddle = importlib.import_module("paddle")
    if isinstance(value, np.ndarray):
        return paddle.to_tensor(value)
    return paddle.sparse.sparse_csr_tensor(value.indptr, value.indices, value.data, value.shape)


def _to_pydata(value: PeerObject, device: xs.Device) -> object:
    sparse = importlib.import_module("sparse")
    return (sparse.GCXS if value.format == "csr" else sparse.COO).from_scipy_sparse(value)


_MODULES = {
    "mmcv": "mmcv.ops",
    "onemkl": "sparse_dot_mkl",
    "pydata": "sparse",
    "pykdtree": "pykdtree.kdtree",
    "scipy": "scipy.sparse",
    "spconv": "spconv.pytorch",
}
_GIVE: dict[str, Callable[[PeerObject, xs.Device], object]] = {
    "xsparse": _to_xsparse,
    **dict.fromkeys(
        ("numpy", "scipy", "onemkl", "fpsample", "napf", "pyamg", "pykdtree"),
        lambda value, _: value,
    ),
    "dpnp": _to_dpnp,
    "jax": lambda value, _: importlib.import_module("jax").device_put(value),
    "torch": _to_torch,
    "spconv": _to_spconv,
    "MinkowskiEngine": _to_torch,
    "mmcv": _to_torch,
    "paddle": _to_paddle,
    "pydata": _to_pydata,
    "graphblas": lambda value, _: importlib.import_module("graphblas").io.from_scipy_sparse(value),
}


def comparable(result: PeerObject) -> list[HostArray]:
    """Return a result as NumPy arrays: a dense one, or sorted coordinates and their values."""
    library = type(result).__module__.partition(".")[0]
    if isinstance(result, Later):
        return comparable(result.convert())
    if isinstance(result, Voxels):
        order = np.lexsort(result.indices[::-1])
        return [result.indices[:, order], result.features[order]]
    if isinstance(result, tuple | list):
        return [part for each in result for part in comparable(each)]
    if isinstance(result, xs.SparseArray):
        return [xs.to_numpy(xs.to_coo(result).indices), xs.to_numpy(result.values)]
    if isinstance(result, xs.Array):
        return [xs.to_numpy(result)]
    if library == "spconv":
        return comparable(Voxels(result.indices.numpy().T, result.features.detach().numpy(), ()))
    if library == "torch" and "sparse" in str(result.layout):
        coo = result.to_sparse_coo().coalesce()
        return comparable(Voxels(coo.indices().numpy(), coo.values().numpy(), ()))
    if library == "paddle" and result.is_sparse():
        parts = (part.numpy() for part in (result.values(), result.cols(), result.crows()))
        return comparable(scipy.sparse.csr_array(tuple(parts), tuple(result.shape)))
    if library in ("graphblas", "scipy", "sparse"):
        return _coordinates(library, result)
    return [result.asnumpy() if library == "dpnp" else np.asarray(result)]


def _coordinates(library: str, matrix: PeerObject) -> list[HostArray]:
    if library == "graphblas":
        *where, values = matrix.to_coo()
    else:
        coo = matrix.asformat("coo")
        where, values = coo.coords, coo.data
    return comparable(Voxels(np.stack(where), values, ()))
