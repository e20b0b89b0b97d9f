"""Where spconv's behaviour differs from that of `xsparse.torch`, and the settings that it names."""

from __future__ import annotations

import enum
from typing import NamedTuple


class Conventions(NamedTuple):
    """The options of a class of tensors or layers. A stand-in's subclasses turn them on.

    Attributes
    ----------
    trusts_sites
        A tensor holds anything until a layer takes it, its rows may share a site, and ``+`` does
        not compare sites.
    clamps_maximum
        A window's maximum starts from zero under `ConvAlgo.Native`, and each of equal maxima gets
        the whole gradient.
    transposed_grid_ignores_dilation
        A transposed layer sizes its output as if it were not dilated, with any `output_padding`.
    pointwise_is_bare_product
        A layer of kernel 1 and stride 1 stays on its sites even if it is an inverse one, leaves
        nothing under its key, and ignores `add_input`.
    skips_dense_layers_without_rows
        `SparseSequential` passes over the modules that are not sparse while there are no rows.
    branches_take_whole_tensor
        `ConcatTable` hands the tensor, not its features, to modules that are not sparse too.
    """

    trusts_sites: bool = False
    clamps_maximum: bool = False
    transposed_grid_ignores_dilation: bool = False
    pointwise_is_bare_product: bool = False
    skips_dense_layers_without_rows: bool = False
    branches_take_whole_tensor: bool = False


class ConvAlgo(enum.Enum):
    """spconv's choice of algorithm. Layers accept it, and it has no effect."""

    Native = 0
    MaskImplicitGemm = 1
    MaskSplitImplicitGemm = 2


class Activation(enum.Enum):
    """What a convolution may apply to its result, as cumm names it."""

    None_ = 0
    ReLU = 1
    Sigmoid = 2
    LeakyReLU = 3
