"""Lays a tensor out as the core reads it. For an image this is most of the host's work."""

from __future__ import annotations

import math

import numpy as np

from cnna.compiler.layout import Fold, write_map
from cnna.compiler.program import Transfer

_WIDEST_BYTES = 8


def lay_out(upload: Transfer, tensor: np.ndarray, words: np.ndarray) -> None:
    """From (sample, channel, row, column) into (plane, sample, row, column, lane)."""
    if upload.fold:
        _fold_into(words, upload.fold, tensor)
    else:
        write_map(words, tensor)


def _fold_into(words: np.ndarray, fold: Fold, tensor: np.ndarray) -> None:
    """Each tap of each channel goes straight to its lane, with no folded copy between.

    Values that are neighbours both in the image and in a word move as one wider integer.
    """
    (down, across), (dy, dx) = fold.factors, fold.window.dilation
    channels, lanes = tensor.shape[1], words.shape[-1]
    image = _padded(tensor, fold, words.dtype)
    sample, row, column, value = image.strides
    neighbours = channels * (across if dx == 1 else 1)
    together = math.gcd(neighbours, lanes, _WIDEST_BYTES // value)
    wide, strides = f"u{together * value}", (sample, row * fold.steps[0], column * fold.steps[1])
    for number in range(0, down * across * channels, together):
        (tap, channel), (plane, lane) = divmod(number, channels), divmod(number, lanes)
        offset = tap // across * dy * row + tap % across * dx * column + channel * value
        taken: np.ndarray = np.ndarray(words.shape[1:4], wide, image, offset, strides)
        words[plane].view(wide)[..., lane // together] = taken


def _padded(tensor: np.ndarray, fold: Fold, kind: np.dtype) -> np.ndarray:
    """As (sample, row, column, channel), amid zero points as far as the fold reaches."""
    (samples, channels, rows, columns), (top, left) = tensor.shape, fold.window.pads[:2]
    size = max(fold.reach[0], top + rows), max(fold.reach[1], left + columns)
    image = np.empty((samples, *size, channels), kind)
    lines = image.reshape(-1, size[1] * channels)  # NumPy fills whole rows far faster than pixels
    lines[:] = np.tile(fold.padding(channels).astype(kind), size[1])
    for channel, values in enumerate(fold.in_order(tensor.swapaxes(0, 1))):
        image[:, top : top + rows, left : left + columns, channel] = values
    return image
