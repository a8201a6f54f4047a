"""Which layer rounds each map that has a grid.

An importer gives each grid to a clamp. Those that did not fuse into a convolution are settled here,
so that few of them cost a pass over their map.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cnna.graph import Format, Graph, Layer, Weighted
from cnna.graph.grid import Grid
from cnna.graph.rewriting import with_layers
from cnna.graph.scaling import Follows
from cnna.ops.placement.floats import host_form
from cnna.quantize.adoption.storage import of_grid
from cnna.quantize.lowering import fixed_point_tensors


def settled(graph: Graph) -> Graph:
    """An equal graph, in which as many maps have a grid as can."""
    graph = _shared_with_copies(_clamps_absorbed(_float_work_on_host(graph)))
    return _float_work_on_host(graph)  # more of it may end in a grid by now


def without_idle_clamps(graph: Graph, fmt: Format, first_core: bool) -> Graph:
    """Converting to a format that a grid fills is a clamp already, so the host needs no other."""
    readers, sources, layers = graph.count_readers(), dict[str, str](), []
    for layer in graph.layers:
        grid, source, ends = graph.grids.get(layer.output), layer.inputs[0], layer.clamp_ends
        stored = grid and of_grid(grid, fmt, first_core)
        if grid and stored and ends and not layer.is_integer and readers[source] == 1:
            same = graph.grids.get(source) is grid and _takes_in(grid, ends)
            if same and stored.fills_format:
                sources[layer.output] = sources.get(source, source)
                continue
        layers.append(replace(layer, inputs=tuple(sources.get(n, n) for n in layer.inputs)))
    outputs = [
        replace(port, tensor=sources.get(port.tensor, port.tensor)) for port in graph.outputs
    ]
    return with_layers(replace(graph, outputs=tuple(outputs)), layers)


def derived(graph: Graph) -> set[str]:
    """The tensors that have a grid, or that only copy or average those which do."""
    found = set(graph.grids)
    for layer in graph.layers:
        follows = isinstance(layer.scale_rule, Follows) or layer.only_copies
        if follows and found.issuperset(layer.inputs):
            found.add(layer.output)
    return found


def unquantized(graph: Graph) -> set[str]:
    """The maps that the core holds and that the model leaves in float."""
    return set(fixed_point_tensors(graph)) - derived(graph)


def mixes_steps(graph: Graph) -> bool:
    """Whether some weights must take in the steps of their input's channels, and so change."""
    sources = Sources(graph)
    return any(len(sources.steps(layer.inputs[0])) > 1 for layer in graph.learned_layers)


class Sources:
    """What tensors keep of the grids of those that they copy."""

    def __init__(self, graph: Graph) -> None:
        self.grids = dict(graph.grids)
        self.producers = {layer.output: layer for layer in graph.layers}

    def grid(self, tensor: str) -> Grid | None:
        """Its own, or the one that it keeps from the maps that it copies."""
        layer = self.producers.get(tensor)
        if tensor in self.grids or layer is None or not layer.only_copies:
            return self.grids.get(tensor)
        first, *others = map(self.grid, layer.inputs)
        if first and not first.by_channel and all(grid and first.holds(grid) for grid in others):
            return first
        return None

    def steps(self, tensor: str) -> set[float]:
        layer = self.producers.get(tensor)
        if tensor in self.grids:
            return set(self.grids[tensor].steps.tolist())
        if layer is None or not (layer.is_integer and layer.only_copies):
            return set()
        return set().union(*map(self.steps, layer.inputs))


def _float_work_on_host(graph: Graph) -> Graph:
    """Light work between float values and a grid stays float, so that nothing rounds before it."""
    rounded = derived(graph)
    floats = {port.tensor for port in graph.inputs}
    forms: dict[str, Layer] = {}
    for layer in graph.layers:
        has_curve = isinstance(layer, Weighted) and layer.activation.curve
        may_move = layer.is_integer and floats.issuperset(layer.inputs) and not has_curve
        if may_move and (form := host_form(layer, graph, follows_softmax=False)):
            forms[layer.output] = form
        if layer.output not in rounded and (not layer.is_integer or layer.output in forms):
            floats.add(layer.output)
    wanted = set(graph.grids)
    for layer in reversed(graph.layers):
        if layer.output in wanted and layer.output in forms:
            wanted.update(layer.inputs)
    layers = [forms.get(it.output, it) if it.output in wanted else it for it in graph.layers]
    return replace(graph, layers=tuple(layers))


def _clamps_absorbed(graph: Graph) -> Graph:
    """A layer with a rescale rounds and clamps for the clamp that follows it."""
    readers, known = graph.count_readers(), Sources(graph)
    layers: dict[str, Layer] = {}
    for layer in graph.layers:
        layers[layer.output] = layer
        if (ends := layer.clamp_ends) is None:
            continue
        source, grid = layer.inputs[0], known.grids.get(layer.output)
        before = known.grid(source)
        if grid is None and before and _has_values(before, ends):  # as a ReLU between two pairs
            grid = before
        if grid is None or not _takes_in(grid, ends):
            continue
        if not grid.by_channel:
            grid = grid.clamped(*ends)
        same_steps = before is not None and np.array_equal(before.steps, grid.steps)
        if before and same_steps and not grid.by_channel:
            grid = grid.clamped(*before.ends)
        known.grids[layer.output] = grid
        rounds_once = source not in known.grids or known.grids[source].holds(grid)
        if readers[source] == 1 and hasattr(layers.get(source), "rescale") and rounds_once:
            merged = replace(layers.pop(source), output=layer.output)
            layers[layer.output] = known.producers[layer.output] = merged
    return with_layers(replace(graph, grids=known.grids), list(layers.values()))


def _shared_with_copies(graph: Graph) -> Graph:
    """A map that is only copied to a grid may as well lie on it, as a host's copy of one does."""
    readers, rounded, known = graph.count_readers(), derived(graph), Sources(graph)

    def may_take_a_grid(tensor: str) -> bool:
        """Of rounded maps, an average may and a copy may not. A pool keeps its input's steps."""
        layer = known.producers.get(tensor)
        if readers[tensor] > 1 or tensor in known.grids:
            return False
        if layer is None or not layer.only_copies:
            return True
        keeps_steps = layer.is_integer and not hasattr(layer, "rescale")
        return tensor not in rounded and (not keeps_steps or may_take_a_grid(layer.inputs[0]))

    for layer in reversed(graph.layers):
        grid, clamps = known.grids.get(layer.output), layer.clamp_ends is not None
        in_place = clamps or layer.is_maximum
        if grid and (in_place or (layer.only_copies and not grid.by_channel)):
            known.grids.update(dict.fromkeys(filter(may_take_a_grid, layer.inputs), grid))
    for layer in graph.layers:
        if not layer.is_integer and (grid := known.grid(layer.output)):
            known.grids[layer.output] = grid
    return replace(graph, grids=known.grids)


def _takes_in(grid: Grid, ends: tuple[float, float]) -> bool:
    """Whether its ends can stand for a clamp. Those by channel cannot be narrowed."""
    return not grid.by_channel or np.allclose(ends, grid.ends)


def _has_values(grid: Grid, values: tuple[float, float]) -> bool:
    """Whether those that lie within its ends lie on its steps."""
    counts = np.clip(values, *grid.ends) / grid.steps[0]
    return not grid.by_channel and np.allclose(counts, np.rint(counts), rtol=1e-6)
