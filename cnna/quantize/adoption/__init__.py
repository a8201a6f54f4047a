"""Quantizing a model that was quantized elsewhere, with its own weights and scales."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cnna.errors import CnnaError
from cnna.graph import Format, Graph, Layer, Rescale
from cnna.graph.scaling import Absorbs
from cnna.quantize.adoption import maps, ranges, weights
from cnna.quantize.adoption.ranges import input_ranges
from cnna.quantize.adoption.storage import Storage, of_grid
from cnna.quantize.adoption.weights import with_packed_weights
from cnna.quantize.inputs import Samples
from cnna.quantize.lowering import fixed_point_tensors, lower, may_be_wide, typed

__all__ = ["FULL", "Adoption", "adopt", "input_ranges", "own_format", "with_packed_weights"]

NARROW, FULL = Format(2, 6), Format(2, 14)


@dataclass(frozen=True, eq=False)
class Adoption:
    """`graph` does what the file does, in float, with the layers of `quantized`."""

    graph: Graph
    quantized: Graph
    notes: list[str]


def own_format(graph: Graph, first_core: bool, weight_bits: int) -> Format:
    """The narrow format if that loses nothing of the model, and else the full one."""
    graph = maps.settled(graph)
    wide = [] if first_core else may_be_wide(graph)
    exact = not _misfit(graph, NARROW, first_core) and weights.all_quantized(graph)
    exact = exact and maps.unquantized(graph) <= set(wide) and not maps.mixes_steps(graph)
    return NARROW if exact and weight_bits <= NARROW.bits else FULL


def adopt(graph: Graph, samples: Samples, fmt: Format, first_core: bool) -> Adoption:
    """The samples matter only to the maps that the model does not round."""
    graph = maps.settled(graph)
    if misfit := _misfit(graph, fmt, first_core):
        core = " on the first release's core" if first_core else ""
        raise CnnaError(
            f"{fmt} cannot hold this quantized model{core}: {misfit}. Leave out --format."
        )
    graph = maps.without_idle_clamps(graph, fmt, first_core)
    wide = [] if first_core else may_be_wide(graph)
    stored = _grid_storage(graph, fmt, first_core)
    chosen, notes = ranges.for_the_rest(graph, samples, fmt, wide, first_core)
    stored = _above_floors(graph, stored | chosen, fmt)
    types = _types(stored, fmt)
    fitted = weights.fitted(typed(graph, fmt, *types), fmt, packed=not first_core)
    quantized = lower(fitted, fmt, *types)
    layers = tuple(_clamped(layer, stored.get(layer.output)) for layer in quantized.layers)
    return Adoption(graph, replace(quantized, layers=layers, grids={}), notes)


def _grid_storage(graph: Graph, fmt: Format, first_core: bool) -> dict[str, Storage]:
    """A grid that does not fit is left out. Between host layers, its tensor then stays float."""
    wide, found = [] if first_core else may_be_wide(graph), {}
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
    return weights.misfit(graph, fmt)


def _above_floors(graph: Graph, stored: dict[str, Storage], fmt: Format) -> dict[str, Storage]:
    """A product or a curve has a limit to its steps' fineness, so a rare map gets coarser ones."""
    for layer in graph.layers:
        rule = layer.scale_rule
        if isinstance(rule, Absorbs) and rule.least_steps:
            inputs = typed(graph, fmt, *_types(stored, fmt)).signature(layer).inputs
            # Only the values that a map can have count, and not all those of its format.
            used = maps.grid_of(graph, layer.inputs[-1])
            bits = min(max(-used.counts[0], used.counts[1]).bit_length() + 1, 16) if used else 16
            least = rule.least_steps(
                [tensor.steps for tensor in inputs],
                np.array([np.inf]),
                Format(1, min(bits, fmt.bits) - 1),
            )
            stored[layer.output] = stored[layer.output].no_finer_than(float(least.max()))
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
