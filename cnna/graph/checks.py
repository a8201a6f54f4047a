"""What operators check their layers with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from cnna.graph import limits, lookup
from cnna.graph.fixed import (
    MAX_SHIFT,
    MULTIPLIER_BITS,
    RESIDUAL_MULTIPLIER_BITS,
    ZERO_POINT_BITS,
    Format,
    Rescale,
    accumulator_bits,
)
from cnna.graph.tensor import Shape, Signature
from cnna.graph.window import Pair, Window


class Fault(Exception):
    """What is wrong with a layer, worded to follow the layer's name."""


def require(holds: object, fault: str) -> None:
    if not holds:
        raise Fault(fault)


def integers(values: Sequence[object], least: int, count: int | None = None) -> bool:
    """Whether all are whole numbers from `least` on, and there are `count` if that is given."""
    return count in (None, len(values)) and all(
        (type(value) is int or isinstance(value, np.integer)) and int(value) >= least
        for value in values
    )


def within(values: np.ndarray, low: int, high: int) -> bool:
    return values.size > 0 and low <= int(values.min()) and int(values.max()) <= high


def check_one_input(tensors: Signature) -> None:
    require(len(tensors.inputs) == 1, f"has {len(tensors.inputs)} inputs instead of one")


def check_same_scale(tensors: Signature) -> None:
    same = tensors.inputs[0].quantization == tensors.output.quantization
    require(same, "must keep its input's scale")


def check_window(layer: str, window: Window, shape: Shape) -> None:
    _, rows, columns = shape
    steps = (window.kernel, window.stride, window.dilation)
    require(
        all(integers(pair, 1, 2) for pair in steps) and integers(window.pads, 0, 4),
        f"has the impossible {window}",
    )
    limits.check_window(layer, window, (rows, columns))
    size = window.output_size(rows, columns)
    require(min(size) >= 1, f"has a kernel larger than its padded {rows}x{columns} input")


def check_rescale(
    rescale: Rescale,
    entries: int,
    fmt: Format,
    *,
    residual: bool = False,
    may_look_up: bool = False,
    multiplies: bool = False,
) -> None:
    ranges = {
        "bias": _signed(accumulator_bits(fmt.word_bits)),
        "residual_multiplier": _signed(RESIDUAL_MULTIPLIER_BITS) if residual else (0, 0),
        "multiplier": _signed(MULTIPLIER_BITS),
        "negative_multiplier": _signed(MULTIPLIER_BITS),
        "shift": (0, MAX_SHIFT),
        "zero_point": fmt.zero_point_range,
        "residual_zero_point": _signed(ZERO_POINT_BITS) if multiplies else (0, 0),
    }
    _check_rows(rescale, ranges, entries)
    require(rescale.multiplies is multiplies, "has a rescale of another kind")
    if rescale.lookup is not None:
        require(may_look_up, "has a rescale of another kind")
        _check_lookup(rescale.lookup, entries)
    if rescale.needs_gating:
        same = np.array_equal(rescale.multiplier, rescale.negative_multiplier)
        require(same, "has a leaky slope beside a table or a product")
    require(
        integers([rescale.low, rescale.high], fmt.lowest)
        and rescale.low <= rescale.high <= fmt.highest,
        f"clamps from {rescale.low} to {rescale.high}, which is no range within {fmt}",
    )


def _check_lookup(own: lookup.Lookup, entries: int) -> None:
    most = lookup.MAX_GATED_EXPONENT if own.gated else lookup.MAX_DIRECT_EXPONENT
    _check_rows(own, {"multiplier": _signed(MULTIPLIER_BITS), "exponent": (0, most)}, entries)
    knots, (low, high) = own.table, _signed(lookup.SLOPE_BITS)
    require(
        knots.dtype == np.int16
        and knots.shape == (lookup.SEGMENTS + 1,)
        and within(np.diff(knots.astype(np.int64)), low, high),
        f"needs a table of {lookup.SEGMENTS + 1} int16 knots, each within {high} of the last",
    )


def _check_rows(owner: object, ranges: Mapping[str, Pair], entries: int) -> None:
    for name, (low, high) in ranges.items():
        values = getattr(owner, name)
        require(
            values.dtype == np.int64 and values.shape == (entries,),
            f"needs {entries} int64 entries for its {name}",
        )
        require(within(values, low, high), f"has a {name} outside {low} to {high}")


def check_accumulator(gains: np.ndarray | int, rescale: Rescale, tensors: Signature) -> None:
    """Prove that no input overflows a sum, whole or partial. `gains` is sum(|weights|)."""
    fmt = tensors.format
    worst = (gains + np.abs(rescale.residual_multiplier)) * -fmt.lowest + np.abs(rescale.bias)
    bits = accumulator_bits(fmt.word_bits)
    require(int(worst.max()) < 1 << bits - 1, f"could overflow the {bits}-bit accumulator")


def _signed(bits: int) -> Pair:
    return -(1 << bits - 1), (1 << bits - 1) - 1
