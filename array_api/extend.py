"""What a library built on the namespace may use: wrapping, routing and checks of arguments.

xsparse registers its storage formats and algorithms through this module. Unlike the rest of the
package, it is for xsparse alone, and may change with it in any release.
"""

from ._array import Placeholder, is_pending, read_only, reshaped, strides, wrap
from ._conversion import is_on_accelerator, register_converter
from ._device import (
    OPENED_DEVICES,
    DeviceLike,
    device_kinds,
    devices_of_kind,
    register_host,
    resolve_device,
)
from ._dtypes import ALL, DType, DTypeLike, Scalar, narrowed
from ._fused import fused_off_host
from ._indexing import KeyItem, assign, axes_used, expanded, fitted
from ._numpy_dispatch import register_wrapper
from ._operands import as_array, promoted, with_dtype
from ._profile import (
    current_call,
    note_deferral,
    open_profiles,
    record_kernel,
    record_work,
    recorded,
    recorded_as,
    unrecorded,
)
from ._router import (
    all_dense,
    check_same_device,
    common_device,
    delegate,
    handles,
    is_fusing,
    put_off,
)
from ._selection import infer_device, integers, select_leading
from ._shapes import Shape, as_integer, as_integers, as_shape, check_choice, check_fits
from ._shared_queue import Allocator, SharedQueue, Storage
from ._terms import Term, as_matmul
from ._transfer import copied, is_host
from ._typing import ArrayLike, Buffer, DenseFunction, HostArray
