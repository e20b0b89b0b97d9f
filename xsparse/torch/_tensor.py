"""The sparse tensor that the modules take and return."""

from __future__ import annotations

import math
import operator
from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, Self, cast

import torch
from torch import Tensor

import array_api as xp
from array_api.extend import DeviceLike

from ..nn.internal import check_input, on_sites
from ..sparse import CooArray
from . import _operators
from ._bridge import as_array, as_tensor, check_home, device_name
from ._conventions import Conventions
from ._dispatch import are_plain, is_eager, untraced
from ._errors import error_context
from ._indice_data import IndiceData
from ._indices import IndexedSites, Seal, Snapshot, check_form, check_rows, find, same

_FLOATS = torch.float16, torch.bfloat16, torch.float32, torch.float64


class SparseConvTensor:
    """Features at the sites of a batch of grids of one to four axes, as in spconv.

    Parameters
    ----------
    features
        ``(rows, channels)`` of float16, bfloat16, float32 or float64.
    indices
        ``(rows, 1 + rank)`` integers: the batch item, then z, y, x. Any order, but no duplicates.
    spatial_shape, batch_size
        The grid.
    indice_dict
        The strided layers that inverse ones may undo, from another tensor.
    device
        Where this tensor's layers run their kernels. By default where a tensor on an XPU is, and
        for a CPU tensor the default device of xsparse.
    grid, voxel_num, benchmark, permanent_thrust_allocator, enable_timer, force_algo
        Accepted for code written for spconv. They have no effect.

    Raises
    ------
    TypeError
        If `features` or `indices` is not a tensor of such a dtype.
    ValueError
        If a site is out of range or occurs twice, or the shapes disagree.

    Notes
    -----
    The tensor keeps `features` and `indices` themselves. Checking the sites takes time and memory
    in proportion to the rows, and a sort if they are out of order. Indices that a recent tensor
    had are recognised, and keep their order and their rulebooks.

    Examples
    --------
    >>> x = SparseConvTensor(torch.ones(1, 4), torch.tensor([[0, 1, 2, 3]]), [8, 8, 8], 1)
    >>> x.dense().shape
    torch.Size([1, 4, 8, 8, 8])
    """

    _conventions: ClassVar[Conventions] = Conventions()

    def __init__(
        self,
        features: Tensor,
        indices: Tensor,
        spatial_shape: Sequence[int],
        batch_size: int,
        grid: Tensor | None = None,
        voxel_num: Tensor | None = None,
        indice_dict: dict[Hashable, IndiceData] | None = None,
        benchmark: bool = False,
        permanent_thrust_allocator: bool = False,
        enable_timer: bool = False,
        force_algo: object = None,
        *,
        device: DeviceLike | None = None,
    ) -> None:
        trusts = self._conventions.trusts_sites
        integer: Any = int if trusts else operator.index
        with error_context("SparseConvTensor"):
            if not isinstance(features, Tensor) or (trusts and features.ndim != 2):
                given = tuple(features.shape) if isinstance(features, Tensor) else type(features)
                raise TypeError(f"features must be a tensor of (rows, channels), got {given}")
            self._features, self._indices = features, indices
            self.batch_size, *self.spatial_shape = map(integer, (batch_size, *spatial_shape))
            self._device = device_name(device, features)
            self._latest: Snapshot | None = None
            check_form(indices, (self.batch_size, *self.spatial_shape))
            self._check()
        self.grid, self.voxel_num, self.indice_dict = grid, voxel_num, dict(indice_dict or {})
        self.benchmark, self.force_algo = benchmark, force_algo

    @classmethod
    @untraced
    def from_coo(cls, x: CooArray, *, copy: bool = True) -> SparseConvTensor:
        """Make a tensor of a grid from `xs.nn`, whose layers run on the device of that grid.

        The features are on the CPU, unless the grid is on a GPU that PyTorch can use.

        Parameters
        ----------
        x
            COO of floats, ``(N, D, H, W, C)`` or ``(N, H, W, C)``, with only the channels dense.
        copy
            If False, the features share the memory of ``x.values``, unless they move to the CPU.

        Returns
        -------
        SparseConvTensor
            It shares the rulebooks of `x`.

        Raises
        ------
        TypeError
            If `x` is not COO of floats.
        ValueError
            If `x` has another layout or a fill value that is not zero.

        Notes
        -----
        Time and memory follow the sites, and the features too if they are copied.

        Examples
        --------
        >>> SparseConvTensor.from_coo(xs.nn.voxelize([[0, 0, 0], [3, 0, 0]], voxel_size=1)).indices
        tensor([[0, 0, 0, 0],
                [0, 0, 0, 3]], dtype=torch.int32)
        """
        values = check_input(x).values
        # Earlier releases have another SYCL runtime than ours.
        is_shared = x.device.is_gpu and torch.__version__ >= "2.13" and torch.xpu.is_available()
        is_copied = copy and (is_shared or x.device.kind == "cpu")  # Otherwise they move.
        values = xp.asarray(values, copy=True) if is_copied else values
        features = as_tensor(values, torch.device("xpu" if is_shared else "cpu"))
        indices = IndexedSites(x._pattern, features.device).publish()
        items, *extents = x._pattern.grid
        return cls(features, indices, extents, items, device=x.device)

    @classmethod
    def from_dense(cls, x: Tensor) -> SparseConvTensor:
        """Store the sites of a channels-last tensor at which any channel is not zero.

        Parameters
        ----------
        x
            Floats, ``(N, D, H, W, C)`` or ``(N, H, W, C)``.

        Returns
        -------
        SparseConvTensor
            Its features are a copy, through which gradients reach `x`.

        Raises
        ------
        TypeError
            If `x` is not float16, bfloat16, float32 or float64.
        ValueError
            If it has another number of axes.

        Notes
        -----
        Time and memory follow the whole shape.

        Examples
        --------
        >>> SparseConvTensor.from_dense(torch.eye(2).reshape(1, 2, 2, 1)).features.shape
        torch.Size([2, 1])
        """
        stored = x.ne(0).any(dim=-1)
        return cls(x[stored], stored.nonzero().int(), x.shape[1:-1], x.shape[0])

    @property
    def features(self) -> Tensor:
        """A row per site. To change them, use `replace_feature`."""
        return self._features

    @features.setter
    def features(self, features: Tensor) -> None:
        raise ValueError("features cannot be assigned; use x = x.replace_feature(features)")

    @property
    def indices(self) -> Tensor:
        """Each row's batch item and coordinates. If they change, layers check them again."""
        self._break_seal()
        return self._indices

    @indices.setter
    def indices(self, indices: Tensor) -> None:
        self._break_seal()
        self._indices = indices

    @property
    def spatial_size(self) -> int:
        """The number of voxels in one batch item."""
        return math.prod(self.spatial_shape)

    def replace_feature(self, feature: Tensor) -> Self:
        """Return a tensor with the same sites, and so the same rulebooks, and new features.

        Parameters
        ----------
        feature
            A row per site. It is not checked until a layer takes the result.

        Returns
        -------
        SparseConvTensor
            It holds `feature` itself, and takes constant time and memory.
        """
        tensor = object.__new__(type(self))
        tensor.__dict__.update(self.__dict__)
        tensor._features, tensor.spatial_shape = feature, list(self.spatial_shape)
        tensor.indice_dict = dict(self.indice_dict)
        return tensor

    def find_indice_pair(self, key: Hashable) -> IndiceData | None:
        """Look up what an earlier layer left under its key.

        Parameters
        ----------
        key
            That layer's `indice_key`.

        Returns
        -------
        IndiceData or None
            Its indices, geometry and pairs, under spconv's names.
        """
        return self.indice_dict.get(key)

    def shadow_copy(self) -> SparseConvTensor:
        """Return another tensor with the same parts.

        Returns
        -------
        SparseConvTensor
            It shares the features, the sites and the rulebooks.
        """
        return self.replace_feature(self._features)

    def minus(self) -> SparseConvTensor:
        """Return a tensor with the features negated.

        Returns
        -------
        SparseConvTensor
            New features on the same sites.
        """
        return self.replace_feature(-self._features)

    def select_by_index(self, valid_indices: Tensor) -> SparseConvTensor:
        """Return the rows that an index or a mask picks. No earlier layer can be undone on them.

        Parameters
        ----------
        valid_indices
            Row numbers, or a boolean for each row.

        Returns
        -------
        SparseConvTensor
            A copy of those rows, in that order.

        Raises
        ------
        IndexError
            If a number is out of range, or the mask has another length.
        ValueError
            If a row is picked twice.

        Notes
        -----
        Time and memory follow the rows, with a sort if those picked are out of order.
        """
        tensor = self.replace_feature(self._features[valid_indices])
        tensor.indices, tensor.indice_dict = self.indices[valid_indices], {}
        with error_context("SparseConvTensor.select_by_index"):
            tensor._check()
        return tensor

    def dense(self, channels_first: bool = True) -> Tensor:
        """Fill in the absent sites with zeros.

        Parameters
        ----------
        channels_first
            Whether the channels come before the spatial axes or after them.

        Returns
        -------
        Tensor
            ``(N, C, D, H, W)`` or ``(N, D, H, W, C)``, without ``D`` in two dimensions.

        Raises
        ------
        ValueError
            If the features, indices or grid have been changed and no longer agree.

        Notes
        -----
        Time and memory follow the whole shape.
        """
        with error_context("SparseConvTensor.dense"):
            self._check()
        items, *extents = map(int, (self.batch_size, *self.spatial_shape))
        item, *where = self._indices.to(torch.int64, copy=True).unbind(1)  # Autograd keeps them.
        channels = self._features.shape[1]
        if channels_first:
            dense = self._features.new_zeros(items, channels, *extents)
            dense[item, :, *where] = self._features  # type: ignore[index]
        else:
            dense = self._features.new_zeros(items, *extents, channels)
            dense[item, *where] = self._features
        return dense

    @untraced
    def to_coo(self, *, copy: bool = True) -> CooArray:
        """Return the grid for `xs.nn`, sorted, and cut off from autograd.

        Parameters
        ----------
        copy
            If False, the values share the memory of the features, if those are on the same device
            and the rows are sorted.

        Returns
        -------
        CooArray
            On the device of this tensor's layers. bfloat16 becomes float32.

        Raises
        ------
        ValueError
            If the features, indices or grid have been changed and no longer agree.

        Notes
        -----
        Time and memory follow the rows, and the features too if they are copied.
        """
        with error_context("SparseConvTensor.to_coo"):
            snapshot = self._snapshot()
            sites = find(snapshot.indices, snapshot.grid, snapshot.device)
        features = self._features
        rows = as_array(
            features.float() if features.dtype == torch.bfloat16 else features, sites.device
        )
        values = (
            xp.asarray(rows, copy=True) if copy and sites.order is None else sites.collect(rows)
        )
        x = on_sites(sites.pattern, values, values.dtype)
        return x if copy else cast("CooArray", x.with_values(values))  # PyTorch may write to them.

    def __add__(self, other: SparseConvTensor | Tensor) -> SparseConvTensor:
        """Add a tensor on the same sites in the same order, or a dense one to the features."""
        if isinstance(other, SparseConvTensor):
            with error_context("SparseConvTensor addition"):
                other = self._aligned_features(other)
        return self.replace_feature(self._features + other)

    __radd__ = __add__

    def __repr__(self) -> str:
        return (
            f"<SparseConvTensor: features={tuple(self._features.shape)}, batch_size="
            f"{self.batch_size}, spatial_shape={self.spatial_shape}, device='{self._device}'>"
        )

    def _snapshot(self) -> Snapshot:
        """Return the sites as they are now, checked anew if the user has changed them."""
        features, indices, latest = self._features, self._indices, self._latest
        grid, has_values = tuple(map(int, (self.batch_size, *self.spatial_shape))), is_eager()
        if not isinstance(features, Tensor) or features.dtype not in _FLOATS:
            given = features.dtype if isinstance(features, Tensor) else type(features).__name__
            raise TypeError(
                f"features must be a float16, bfloat16, float32 or float64 tensor, got {given}"
            )
        if features.ndim != 2 or (has_values and features.shape[1] == 0):
            raise ValueError(
                f"features has shape {tuple(features.shape)}; expected (rows, channels)"
            )
        if not (has_values and latest and latest.grid == grid and latest.matches(indices)):
            check_home(features)
            check_form(indices, grid)
            # The seal is passed on. A compiled checkpoint would refuse the breaking of it.
            trusts, seal = self._conventions.trusts_sites, latest.seal if latest else None
            latest = take_snapshot(indices, grid, self._device, trusts, seal=seal)
        if has_values:
            check_rows(features, indices)
            self._latest = latest
        return latest

    def _break_seal(self) -> None:
        if self._latest is not None:
            self._latest.break_seal()

    def _check(self) -> None:
        """Raise if the parts no longer agree."""
        if not self._conventions.trusts_sites:
            self._snapshot()

    def _aligned_features(self, other: SparseConvTensor) -> Tensor:
        """Return the features of `other`, or raise unless its rows are at the same sites."""
        if self._conventions.trusts_sites:
            return other._features
        ours, theirs = self._snapshot(), other._snapshot()
        if ours.grid != theirs.grid or not (
            self._indices is other._indices
            or same(ours.indices, theirs.indices.to(ours.indices.dtype))
        ):
            raise ValueError(
                f"the tensors need the same sites in the same order, but have {len(ours.indices)} "
                f"in {ours.grid} and a different {len(theirs.indices)} in {theirs.grid}; an "
                "inverse convolution returns to earlier sites"
            )
        return other._features


def take_snapshot(
    indices: Tensor,
    grid: tuple[int, ...],
    device: str,
    allows_duplicates: bool = False,
    earlier: Tensor | None = None,
    seal: Seal | None = None,
) -> Snapshot:
    """Check indices, and copy them out of the user's reach."""
    is_private = are_plain([indices])
    is_sealed = is_private and seal is not None and seal.is_intact  # A graph may be given others.
    copy = _operators.snapshot(
        indices, grid, device, allows_duplicates, is_private, earlier, is_sealed
    )
    return Snapshot(copy, grid, device, seal)
