"""spconv's functions on shapes."""

from __future__ import annotations

from collections.abc import Sequence


def get_conv_output_size(
    input_size: Sequence[int],
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
) -> list[int]:
    """Return a convolution's spatial shape. A kernel of -1 covers its whole axis."""
    axes = zip(input_size, kernel_size, stride, padding, dilation, strict=True)
    return [
        1 if size == -1 else (extent + 2 * pad - gap * (size - 1) - 1) // step + 1
        for extent, size, step, pad, gap in axes
    ]


def get_deconv_output_size(
    input_size: Sequence[int],
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    output_padding: Sequence[int],
) -> list[int]:
    """Return a transposed convolution's spatial shape, which in spconv ignores `dilation`."""
    if min(kernel_size) < 1:
        raise ValueError(f"a transposed kernel must be positive, got {list(kernel_size)}")
    axes = zip(input_size, kernel_size, stride, padding, output_padding, strict=True)
    return [(extent - 1) * step - 2 * pad + size + extra for extent, size, step, pad, extra in axes]
