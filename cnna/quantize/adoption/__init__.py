"""Quantizing a model that was quantized elsewhere, with its own weights and scales."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cnna.errors import CnnaError
from cnna.graph import Format, Graph, Layer, Rescale, Weighted, floats
from cnna.graph.scaling import Absorbs, Follows
from cnna.ops import own_weights, thresholds
from cnna.quantize.adoption import maps, ranges
from cnna.quantize.adoption.ranges import input_ranges
from cnna.quantize.adoption.storage import Storage, of_grid
from cnna.quantize.inputs import Samples
from cnna.quantize.lowering import fixed_point_tensors, lower, may_be_wide, typed
from cnna.quantize.quality import agreement, measure
from cnna.quantize.scales import has_zero_points

__all__ = ["FULL", "adopt", "input_ranges"]

NARROW, FULL = Format(2, 6), Format(2, 14)
_HARMLESS_DB = 25.0  # about what rounding its maps costs a deep 8-bit network
_FAITHFUL_DB = 30.0
_COMPARED_SAMPLES = 4


class Adoption(NamedTuple):
    """`graph` does what the file does, in float, with the layers of `quantized`."""

    graph: Graph
    quantized: Graph
    notes: list[str]


def adopt(graph: Graph, samples: Samples, asked: Format | None, first_core: bool) -> Adoption:
    """The samples give ranges only to the maps that the model does not round."""
    own_weights.check_finite(graph)
    graph, notes = maps.settled(graph), []
    fmt = asked or _own_format(graph, first_core)
    if misfit := _misfit(graph, fmt, first_core):
        core = " on the first release's core" if first_core else ""
        raise CnnaError(
            f"{fmt} cannot hold this quantized model{core}: {misfit}. Leave out --format."
        )
    if (left := _agreement_of_weights(graph, samples, fmt)) < _HARMLESS_DB:
        loss = f"Rounding them again leaves only {left:.1f} dB of the model's answers"
        if any(layer.weight_bits for layer in graph.weighted_layers):
            notes.append(f"The model's weights have more bits than were asked for. {loss}.")
        elif asked:
            notes.append(f"With their zero points, weights do not fit {fmt}. {loss}. Use {FULL}.")
        else:
            notes.append(
                f"With their zero points, weights do not fit {fmt}. {loss}, so the network has "
                f"the format {FULL}. For an 8-bit core, give --format {fmt}."
            )
            fmt = FULL
    graph = maps.without_idle_clamps(graph, fmt, first_core)
    wide = _wide_results(graph, first_core)
    stored = _grid_storage(graph, fmt, first_core)
    chosen, guesses = ranges.for_the_rest(graph, samples, fmt, wide, first_core)
    stored = _above_floors(graph, stored | chosen, fmt)
    types = _types(stored, fmt)
    fitted = own_weights.fitted(typed(graph, fmt, *types), fmt, packed=not first_core)
    quantized = lower(fitted, fmt, *types)
    layers = tuple(_clamped(layer, stored.get(layer.output)) for layer in quantized.layers)
    quantized = replace(quantized, layers=layers, grids={})
    quantized = _with_thresholds(graph, fitted, quantized, samples, first_core)
    return Adoption(graph, quantized, notes + guesses)


def _with_thresholds(
    graph: Graph, fitted: Graph, quantized: Graph, samples: Samples, first_core: bool
) -> Graph:
    """Weights give up their packing for exact thresholds only if the answers need that."""
    fmt = quantized.format
    pivots = has_zero_points(fmt, first_core)

    def attempt(widen: bool) -> Graph:
        layers = []
        for asked, real, layer in zip(graph.layers, fitted.layers, quantized.layers, strict=True):
            if isinstance(asked, Weighted) and isinstance(layer, Weighted):
                bits = fmt.bits if widen else own_weights.packed_bits(layer.weight_bits or fmt.bits)
                bits = min(bits, asked.weight_bits or fmt.bits)
                layer = thresholds.fitted(real, layer, quantized.signature(layer), bits, pivots)
            layers.append(layer)
        return replace(quantized, layers=tuple(layers))

    packed = attempt(widen=False)
    if packed.layers == quantized.layers:
        return quantized
    report = measure(graph, packed, samples.some(_COMPARED_SAMPLES).arrays)
    return packed if report.snr_db >= _FAITHFUL_DB else attempt(widen=True)


def _wide_results(graph: Graph, first_core: bool) -> list[str]:
    return [] if first_core else may_be_wide(graph)


def _own_format(graph: Graph, first_core: bool) -> Format:
    """The narrow one if the model has no more bits than that, wherever the core holds a value."""
    wide = _wide_results(graph, first_core)
    asked_bits = max((layer.weight_bits or 0 for layer in graph.weighted_layers), default=0)
    if _misfit(graph, NARROW, first_core) or asked_bits > NARROW.bits or maps.mixes_steps(graph):
        return FULL
    return (
        NARROW
        if own_weights.all_quantized(graph) and maps.unquantized(graph) <= set(wide)
        else FULL
    )


def _agreement_of_weights(graph: Graph, samples: Samples, fmt: Format) -> float:
    """In dB, what is left of the answers with the weights that fit. No map is rounded for this."""
    if (changed := own_weights.rounded_again(graph, fmt)) is None:
        return math.inf
    some = samples.some(_COMPARED_SAMPLES).arrays
    pairs = zip(
        graph.outputs, floats.predict(graph, some), floats.predict(changed, some), strict=True
    )
    return min(agreement(graph, *each) for each in pairs)


def _grid_storage(graph: Graph, fmt: Format, first_core: bool) -> dict[str, Storage]:
    """A grid that does not fit is left out. Between host layers, its tensor then stays float."""
    wide, found = _wide_results(graph, first_core), {}
    for name, grid in graph.grids.items():
        own = of_grid(grid, fmt, first_core)
        if own := own or (of_grid(grid, fmt.wide, first_core) if name in wide else None):
            found[name] = own
    return found


def _misfit(graph: Graph, fmt: Format, first_core: bool) -> str | None:
    """What the format cannot hold, if anything."""
    stored = _grid_storage(graph, fmt, first_core)
    for name in fixed_point_tensors(graph):
        if name in graph.grids and name not in stored:
            low, high = graph.grids[name].counts
            return f"the map {name!r} runs from {low} to {high} steps"
    return own_weights.misfit(graph, fmt)


def _above_floors(graph: Graph, stored: dict[str, Storage], fmt: Format) -> dict[str, Storage]:
    """A product or a curve has a limit to its steps' fineness, so a rare map gets coarser ones."""
    sources = maps.Sources(graph)
    steps = {name: np.broadcast_to(own.steps, graph.shape(name)[0]) for name, own in stored.items()}
    for layer in graph.layers:
        name, rule = layer.output, layer.scale_rule
        if isinstance(rule, Follows) and name not in stored:
            steps[name] = rule.largest([steps[source] for source in layer.inputs])
        elif isinstance(rule, Absorbs) and rule.least_steps:
            # Only the values that a map can have count, and not all those of its format.
            used = sources.grid(layer.inputs[-1])
            bits = max(-used.counts[0], used.counts[1]).bit_length() + 1 if used else fmt.bits
            least = rule.least_steps(
                [steps[source] for source in layer.inputs],
                np.array([np.inf]),
                Format(1, min(bits, fmt.bits) - 1),
            )
            stored[name] = stored[name].no_finer_than(float(least.max()))
            steps[name] = np.broadcast_to(stored[name].steps, graph.shape(name)[0])
    return stored


def _types(
    stored: dict[str, Storage], fmt: Format
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray], list[str]]:
    """The scales, the zero points and the wide tensors, as lowering takes them."""
    return (
        {name: own.steps / own.format.step(1.0) for name, own in stored.items()},
        {name: own.zero_points for name, own in stored.items()},
        [name for name, own in stored.items() if own.format != fmt],
    )


def _clamped(layer: Layer, stored: Storage | None) -> Layer:
    """A grid may end before its format does."""
    rescale: Rescale | None = getattr(layer, "rescale", None)
    if rescale is None or stored is None:
        return layer
    low, high = np.clip([rescale.low, rescale.high], stored.low, stored.high).tolist()
    return replace(layer, rescale=replace(rescale, low=low, high=high))  # type: ignore[call-arg]
