"""The fft extension."""

from ..operands import BLOCK
from ..table import FLOATING, call, cases

_TRANSFORM = {"ulps": 16, "normwise": True, "signed_zeros": False}


@cases("fft.fft fft.ifft fft.irfft fft.hfft", "c", **_TRANSFORM)
@cases("fft.rfft fft.ihfft", "f", half=False, **_TRANSFORM)
def _along_one_axis(draw):
    yield call(draw.wide(*BLOCK))
    yield call(draw.wide(8, 3), axis=0, norm="ortho")
    yield call(draw.wide(3, 8), n=5, norm="forward")
    yield call(draw.wide(6), n=16)
    yield call(draw.wide(6), n=0).raising(ValueError)


@cases("fft.fftn fft.ifftn fft.irfftn", "c", **_TRANSFORM)
@cases("fft.rfftn", "f", half=False, **_TRANSFORM)
def _along_many_axes(draw):
    yield call(draw.wide(4, 6, 12))
    yield call(draw.wide(4, 3, 6), axes=(2, 0), norm="ortho")
    yield call(draw.wide(4, 3, 6), s=(5, 4), axes=(1, 2), norm="forward")


@cases("fft.fftfreq fft.rfftfreq", "f", ulps=4)
def _frequencies(draw):
    yield call(1000, d=0.25, dtype=draw.dtype)
    yield call(7, dtype=draw.dtype)
    yield call(1)


@cases("fft.fftshift fft.ifftshift", FLOATING)
def _shift(draw):
    yield call(draw.wide(*BLOCK))
    yield call(draw.wide(4, 5), axes=-1)
    yield call(draw.wide(4, 5, 3), axes=(0, 2))
