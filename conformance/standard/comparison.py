"""Compares results that are on the host, and tells a wrong value from an inaccurate one."""

import numpy as np

# An approximation that is further out than this, beside its size or one, is another function.
_GROSS = 2**-10
_SHOWN = 4


class InaccurateError(AssertionError):
    """Values are further out than the kit allows, though the standard sets no bound on them."""


def parts_of(result):
    return result if isinstance(result, tuple | list) else (result,)


def compare_parts(case, call, found, wanted, signed_zeros):
    """Hold each part of a result, a NumPy array or a Python value, against the expected one."""
    for ours, theirs in zip(found, wanted, strict=True):
        if isinstance(theirs, np.ndarray | np.generic):
            _compare_arrays(case, call, np.asarray(ours), np.asarray(theirs), signed_zeros)
        else:
            # Equal dtypes may differ in class: NumPy has two for int32 on Windows.
            are_dtypes = isinstance(ours, np.dtype) and isinstance(theirs, np.dtype)
            same = (are_dtypes or type(ours) is type(theirs)) and ours == theirs
            assert same, f"expected {theirs!r}, got {ours!r}"


def _compare_arrays(case, call, found, wanted, signed_zeros):
    if found.tobytes() == wanted.tobytes():
        return
    if wanted.dtype.kind == "b":  # NumPy's own comparison may go by the bytes.
        found, wanted = (np.asarray(x.view(np.uint8) != 0) for x in (found, wanted))
    if wanted.dtype.kind not in "fc":
        assert not (wrong := found != wanted).any(), _listed(case, call, found, wanted, wrong)
        return
    epsilon = float(np.finfo(wanted.dtype).eps)
    least = 1 if case.logarithmic and wanted.dtype.kind == "c" else np.finfo(wanted.dtype).tiny
    error, size = _errors(found, wanted, signed_zeros)
    size = size.max(initial=1) if case.normwise else np.maximum(size, float(least))
    if not (wrong := error > case.ulps * epsilon * size).any():
        return
    gross = error > _GROSS * np.maximum(size, 1)
    if not case.ulps or np.isinf(error).any() or (gross.any() and not call.accuracy):
        raise AssertionError(_listed(case, call, found, wanted, gross if case.ulps else wrong))
    raise InaccurateError(
        f"the relative error is {(error / size).max():.1e}, over {case.ulps * epsilon:.1e}; "
        + _listed(case, call, found, wanted, wrong)
    )


@np.errstate(all="ignore")
def _errors(found, wanted, signed_zeros):
    """Return each element's error and finite size. A wrong NaN, infinity or sign is infinite."""
    is_real = wanted.dtype.kind == "f"
    found, wanted = (np.ravel(x).astype(float if is_real else complex) for x in (found, wanted))
    pairs = [(found, wanted)] if is_real else [(found.real, wanted.real), (found.imag, wanted.imag)]
    error = size = np.zeros(wanted.shape)
    for ours, theirs in pairs:
        # Beside a NaN, the standard leaves the sign of a complex number's other part open.
        gap = abs(np.where(np.isnan(wanted), abs(ours) - abs(theirs), ours - theirs))
        same = np.where(np.isnan(wanted), abs(ours) == abs(theirs), ours == theirs)
        same |= np.isnan(ours) & np.isnan(theirs)
        error = np.maximum(error, np.where(same, 0, np.where(np.isnan(gap), np.inf, gap)))
        size = np.hypot(size, np.where(np.isfinite(theirs), theirs, 0))
    if signed_zeros and is_real:
        error[(wanted == 0) & (found == 0) & (np.signbit(found) != np.signbit(wanted))] = np.inf
    return error, size


def _listed(case, call, found, wanted, wrong):
    places = np.flatnonzero(wrong)[:_SHOWN]
    where = f"at {places.tolist()}"
    if case.elementwise and call.arrays():
        inputs = (np.broadcast_to(array, wanted.shape).flat[places] for array in call.arrays())
        where += " for " + " and ".join(map(_numbers, inputs))
    return (
        f"{np.count_nonzero(wrong)} of {wanted.size} values differ: {where}, "
        f"expected {_numbers(wanted.flat[places])}, got {_numbers(found.flat[places])}"
    )


def _numbers(values):
    return f"[{', '.join(map(str, values))}]"
