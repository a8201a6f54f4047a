"""The integer forms of host layers that move or resample a map's values."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from cnna.graph import Layer, Shape, Window, limits
from cnna.graph.rewriting import Pass
from cnna.ops.conv import Conv
from cnna.ops.gather import Gather
from cnna.ops.host import OPS, Host
from cnna.ops.interpolate import MOST_TAPS, Interpolate
from cnna.ops.placement.draft import Draft
from cnna.ops.remap import MOST_PHASES, ZERO, Remap

# The core takes a pass for each stretch of rows or columns that goes on evenly.
_MOST_STRETCHES = 4096  # along an axis
_MOST_RECTANGLES = 64  # with more, rows and columns get a layer each


def core_form(layer: Layer, draft: Draft) -> list[Layer] | None:
    assert isinstance(layer, Host)
    if len(layer.inputs) > 1 or not draft.are_maps(*layer.inputs, layer.output):
        return None
    if layer.op == "pad":
        return _border(layer, draft)
    if layer.op == "resize":
        return _resized(layer, draft)
    return _picked(layer, draft) if OPS[layer.op].moves else None


def _border(layer: Host, draft: Draft) -> list[Layer] | None:
    (count, *size), settings = draft.shapes[layer.inputs[0]], layer.attributes
    widths = list(zip(settings["before"], settings["after"], strict=True))
    value = layer.constants.get("value")
    if any(widths[0]) or (value is not None and value.any()):
        return None
    fill: dict[str, Any] = {} if value is None else {"constant_values": ZERO}
    rows, columns = (
        np.pad(np.arange(length), width, settings["mode"], **fill)
        for length, width in zip(size, widths[1:], strict=True)
    )
    return _copies(layer, rows, columns, np.arange(count), draft)


def _copies(
    layer: Layer, rows: np.ndarray, columns: np.ndarray, channels: np.ndarray, draft: Draft
) -> list[Layer] | None:
    """The layer's output from these rows, columns and channels of its input."""
    stretches = [_stretches(rows), _stretches(columns)]
    if max(stretches) > _MOST_STRETCHES:
        return None

    def remap(name: str, source: str, output: str, *picks: np.ndarray) -> Remap:
        down, across = (np.stack([places, 0 * places]).astype(np.int32) for places in picks[:2])
        return Remap(name, layer.op, (source,), output, down, across, picks[2].reshape(1, 1, -1))

    (source,) = layer.inputs
    if math.prod(stretches) <= _MOST_RECTANGLES or min(stretches) == 1:
        return [remap(layer.name, source, layer.output, rows, columns, channels)]
    height = draft.shapes[source][1]
    half = draft.new_tensor(f"{layer.output}.columns", (len(channels), height, len(columns)))
    kept = np.arange(len(columns)), np.arange(len(channels))
    return [
        remap(half, source, half, np.arange(height), columns, channels),
        remap(layer.name, half, layer.output, rows, *kept),
    ]


def _stretches(places: np.ndarray) -> int:
    """About how many stretches go forward evenly."""
    steps = np.diff(places)
    return 1 + int(np.count_nonzero((steps[1:] != steps[:-1]) | (steps[1:] < 0)))


def _resized(layer: Host, draft: Draft) -> list[Layer] | None:
    """Columns come first, since the core writes them one by one and there are fewer rows then."""
    (source,), layers = layer.inputs, list[Layer]()
    numbered = sorted(enumerate(layer.attributes["axes"]), key=lambda pair: -pair[1])
    for number, axis in numbered:
        places, weights = (layer.constants[f"{key}{number}"] for key in ("taps", "weights"))
        shape = list(draft.shapes[source])
        count = min(places.shape[1], shape[axis])
        starts = np.minimum(places.min(axis=1), shape[axis] - count)
        taps = np.zeros((len(places), count), np.float32)
        np.add.at(taps, (np.arange(len(places))[:, None], places - starts[:, None]), weights)
        repeats = len(np.unique(taps, axis=0)) <= limits.MAX_PERIOD and count > 1
        if axis == 0 or count > MOST_TAPS or (len(taps) > _MOST_STRETCHES and not repeats):
            return None
        name, output, shape[axis] = layer.name, layer.output, len(places)
        if len(layers) + 1 < len(numbered):
            name = output = draft.new_tensor(f"{layer.output}.columns", tuple(shape))
        layers.append(Interpolate(name, layer.op, (source,), output, axis - 1, starts, taps))
        source = output
    return layers


def _picked(layer: Host, draft: Draft) -> list[Layer] | None:
    """Any move in which a value's row depends on no column, and its column on no row."""
    shape = draft.shapes[layer.inputs[0]]
    count, height, width = draft.shapes[layer.output]
    places = np.arange(math.prod(shape), dtype=np.int32).reshape(1, *shape)
    places = OPS[layer.op].compute(places, **layer.attributes, **layer.constants)[0]
    rows, columns = places[:, :, 0] // shape[2] % shape[1], places[:, 0] % shape[2]
    places = places - (rows * shape[2])[:, :, None]
    places -= columns[:, None]
    if any((plane % (shape[1] * shape[2])).any() for plane in places):
        return None
    channels = np.floor_divide(places, shape[1] * shape[2], out=places)
    grids, grid_of = np.unique(np.hstack([rows, columns]), axis=0, return_inverse=True)
    if (channels != channels[:, :1, :1]).any():
        return _shuffled(layer, rows[0], columns[0], channels) if len(grids) == 1 else None
    if len(grids) == 1:
        return _copies(layer, rows[0], columns[0], channels[:, 0, 0], draft)
    if len(grids) > min(MOST_PHASES, shape[1] * shape[2] // (height * width) * 4):
        return None  # a transposition, not a few slices
    layers, parts, order = list[Layer](), [], np.argsort(grid_of.ravel(), kind="stable")
    for number, grid in enumerate(grids):
        picks = channels[grid_of.ravel() == number, 0, 0]
        parts.append(draft.new_tensor(f"{layer.output}.{number}", (len(picks), height, width)))
        part = replace(layer, name=parts[-1], op="slice", output=parts[-1])
        copies = _copies(part, grid[:height], grid[height:], picks, draft)
        if copies is None:
            return None
        layers += copies
    op = "concat" if np.array_equal(order, np.arange(count)) else "shuffle"
    return [*layers, Gather(layer.name, op, tuple(parts), layer.output, np.argsort(order))]


def _shuffled(
    layer: Host, rows: np.ndarray, columns: np.ndarray, channels: np.ndarray
) -> list[Layer] | None:
    """`channels` has the source channel of each output value."""
    (_, down, row_phases), (_, across, column_phases) = (
        np.unique(line.T, axis=0, return_index=True, return_inverse=True)
        for line in (channels[:, :, 0], channels[:, 0])
    )
    table, phases = channels[:, down][:, :, across], (row_phases.ravel(), column_phases.ravel())
    strays = (
        (own[np.ix_(*phases)] != plane).any() for own, plane in zip(table, channels, strict=True)
    )
    if table[0].size > MOST_PHASES or any(strays):
        return None
    tables = [np.stack(pair).astype(np.int32) for pair in zip((rows, columns), phases, strict=True)]
    each = [_stretches(at[0, at[1] == phase]) for at in tables for phase in np.unique(at[1])]
    if max(each) > 2:
        return None
    head = (layer.name, "pixel_shuffle", layer.inputs, layer.output)
    return [Remap(*head, tables[0], tables[1], np.ascontiguousarray(table.transpose(1, 2, 0)))]


def phases_into_producer(state: Pass, layer: Layer) -> Layer | None:
    """The convolution before a pixel shuffle makes each phase's channels side by side."""
    grid = state.grids.get(layer.inputs[0])
    source = state.sole_source(layer.inputs[0], keeps_grid=grid is None or not grid.by_channel)
    if not (isinstance(layer, Remap) and isinstance(source, Conv)):
        return None
    order = layer.channels.ravel()
    permutes = np.array_equal(np.sort(order), np.arange(len(source.weights)))
    if not permutes or source.groups > 1 or len(source.inputs) > 1:
        return None
    slope, steps = source.activation.slope, source.weight_steps
    activation = replace(source.activation, slope=None if slope is None else slope[order])
    state.layers[source.output] = replace(
        source,
        weights=source.weights[order],
        bias=source.bias[order],
        activation=activation,
        weight_steps=None if steps is None else steps[order],
    )
    return replace(layer, channels=np.arange(len(order)).reshape(layer.channels.shape))


def phases_into_reader(state: Pass, layer: Layer) -> Layer | None:
    """A convolution of all the phases of a map, as in YOLOX's stem, is a strided one of the map."""
    joined = state.sole_source(layer.inputs[0])
    if not (isinstance(layer, Conv) and isinstance(joined, Gather)):
        return None
    slices = [state.sole_source(name) for name in joined.inputs]
    parts = [part for part in slices if isinstance(part, Remap) and part.channels[..., 0].size == 1]
    sources = {part.inputs[0] for part in parts}
    window = layer.window
    if (
        len(parts) < len(slices)
        or len(sources) > 1
        or (layer.groups, *window.dilation) != (1, 1, 1)
    ):
        return None
    (source,) = sources
    shape, size = state.shape(source), state.shape(joined.output)[1:]
    down, across = shape[1] // size[0], shape[2] // size[1]
    phases = [_phase_numbers(part, shape, down, across) for part in parts]
    numbers = np.concatenate(phases)[joined.channels]
    if not np.array_equal(np.sort(numbers), np.arange(shape[0] * down * across)):
        return None
    weights = layer.weights[:, np.argsort(numbers)].reshape(
        -1, shape[0], down, across, *window.kernel
    )
    kernel, stride, before, after = (
        (pair[0] * down, pair[1] * across)
        for pair in (window.kernel, window.stride, window.pads[:2], window.pads[2:])
    )
    if max(*kernel, *stride, *before, *after) > limits.MAX_WINDOW:
        return None
    return replace(
        layer,
        inputs=(source, *layer.inputs[1:]),
        weights=weights.transpose(0, 1, 4, 2, 5, 3).reshape(-1, shape[0], *kernel),
        window=Window(kernel, stride, pads=(*before, *after)),
    )


def _phase_numbers(part: Remap, shape: Shape, down: int, across: int) -> np.ndarray:
    """For each channel of a slice, its place in (channel, row phase, column phase); else -1."""
    numbers = part.channels.ravel()
    for places, length, step in (
        (part.rows[0], shape[1], down),
        (part.columns[0], shape[2], across),
    ):
        whole = 0 <= places[0] < step and len(places) * step == length
        if not whole or (np.diff(places) != step).any():
            return np.full(len(numbers), -1)
        numbers = numbers * step + places[0]
    return numbers
