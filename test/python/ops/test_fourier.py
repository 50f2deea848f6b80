"""Fourier transforms."""

from torch import fft

from helpers import assert_matches_eager
from ops.operands import random


def test_real_transforms():
    def transforms(x):
        spectrum = fft.rfft(x, dim=1, norm="ortho")
        return spectrum, fft.irfft(spectrum * spectrum.conj(), dim=1), fft.fft2(x).abs()

    assert_matches_eager(transforms, random(2, 34, 5))
