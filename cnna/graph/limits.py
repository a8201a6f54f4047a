"""The stated limits on a network's sizes. Importers call the checks to refuse a model early."""

from __future__ import annotations

import math
from collections.abc import Sequence

from cnna.errors import CnnaError
from cnna.graph.window import Pair, Window

MAX_SIDE = 1 << 24  # rows or columns of a map
MAX_TENSOR_VALUES = 1 << 28  # for one sample
MAX_WINDOW = 1 << 14  # kernel extent, stride, dilation and each pad
MAX_WEIGHT_BYTES = 1 << 31
MAX_PERIOD = 32  # outputs of a move or a resize, within which the compiler finds a repeat
_BYTES_PER_WEIGHT = 2


def check_tensor(name: str, shape: Sequence[int]) -> None:
    """`shape` leaves out the sample axis; with three axes it is (channels, rows, columns)."""
    if math.prod(shape) > MAX_TENSOR_VALUES:
        raise CnnaError(
            f"tensor {name!r} of shape {tuple(shape)} is past the limit of "
            f"{MAX_TENSOR_VALUES:,} values a sample. Use a smaller input size."
        )
    if len(shape) == 3 and max(shape[1:]) > MAX_SIDE:
        raise CnnaError(
            f"tensor {name!r} of shape {tuple(shape)} is past the limit of "
            f"{MAX_SIDE:,} rows or columns. Use a smaller input size."
        )


def check_window(name: str, window: Window, input_size: Pair) -> None:
    """A kernel that covers a whole axis, as in a dense layer or global pool, may be any size."""
    extents = [window.extent(axis) for axis in (0, 1) if window.kernel[axis] != input_size[axis]]
    for what, sizes in (
        ("kernel extent", extents),
        ("stride", window.stride),
        ("dilation", window.dilation),
        ("padding", window.pads),
    ):
        if max(sizes, default=0) > MAX_WINDOW:
            raise CnnaError(
                f"layer {name!r} has a {what} of {max(sizes):,}, past the limit of "
                f"{MAX_WINDOW:,}. Split it into smaller layers."
            )


def check_weight_count(count: int) -> None:
    if count * _BYTES_PER_WEIGHT > MAX_WEIGHT_BYTES:
        raise CnnaError(
            f"the network has {count:,} weights, past the limit of "
            f"{MAX_WEIGHT_BYTES // _BYTES_PER_WEIGHT:,} ({MAX_WEIGHT_BYTES >> 30} GiB). "
            "Use a smaller model."
        )
