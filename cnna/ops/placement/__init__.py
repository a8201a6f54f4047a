"""Which layers become integer ones, for the core, and which stay in float, for the host.

An importer leaves smooth functions, products and moves as host layers. Most have an integer form
too, as the light integer layers have a float one. A layer takes the form that keeps the network in
one start: whatever leads to real work is done in the core, and the rest is the host's tail.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from cnna.graph import Graph, Layer, Tensor
from cnna.graph.rewriting import Pass, rewrite, with_layers
from cnna.ops.average_pool import AveragePool
from cnna.ops.conv import Conv
from cnna.ops.conv.fusion import into_producer, scale_into_reader
from cnna.ops.gather import join_gathers
from cnna.ops.max_pool import MaxPool
from cnna.ops.placement import floats, moves, values
from cnna.ops.placement.draft import Draft


@dataclass(frozen=True)
class _Choice:
    """A layer's forms. The last of `in_core` writes its output."""

    layer: Layer
    in_core: Sequence[Layer] | None
    on_host: Layer | None

    @property
    def core_inputs(self) -> set[str]:
        parts = self.in_core or ()
        return {name for part in parts for name in part.inputs} - {part.output for part in parts}


def place(graph: Graph) -> Graph:
    """An equal graph, with each layer in the form that suits its place."""
    draft = Draft(graph)
    choices = list(_choices(graph, draft))
    wanted, in_float = _wanted_by_core(choices), set[str]()
    layers: list[Layer] = []
    for choice in choices:
        layer = choice.layer
        suits_core = layer.is_integer or values.is_activation(choice.in_core or ())
        stays = suits_core and not choice.core_inputs & in_float
        if choice.on_host is None or (choice.in_core and (stays or layer.output in wanted)):
            layers += choice.in_core or ()
        else:
            layers.append(choice.on_host)
            in_float.add(layer.output)
    tensors = {name: Tensor(shape) for name, shape in draft.shapes.items()}
    placed = with_layers(replace(graph, tensors=tensors), layers)
    merge = partial(_merged_unless_last, _before_integers(graph))
    for rule in (merge, scale_into_reader, moves.phases_into_producer, join_gathers):
        placed = rewrite(placed, rule)
    return rewrite(placed, moves.phases_into_reader)


def _choices(graph: Graph, draft: Draft) -> Iterator[_Choice]:
    head = _head(graph, draft)
    after_softmax: set[str] = set()
    for layer in graph.layers:
        follows_softmax = bool(after_softmax.intersection(layer.inputs))
        if layer.is_integer:
            choice = _Choice(layer, [layer], floats.host_form(layer, graph, follows_softmax))
        elif layer.output in head:
            choice = _Choice(layer, head[layer.output], layer)
        else:
            form = moves.core_form(layer, draft) or values.core_form(layer, draft)
            choice = _Choice(layer, form, layer)
        if layer.logits == "competing" or (follows_softmax and choice.on_host):
            after_softmax.add(layer.output)
        yield choice


def _head(graph: Graph, draft: Draft) -> dict[str, list[Layer] | None]:
    """The integer forms of the host layers that work on the inputs alone, by their outputs.

    Only moves have one, unless the host reads them: the rest costs the host little, and a core
    without gates no second start.
    """
    known = {port.tensor for port in graph.inputs if any(it.is_integer for it in graph.layers)}
    layers = []
    for layer in graph.layers:
        if not layer.is_integer and known.issuperset(layer.inputs):
            known.add(layer.output)
            layers.append(layer)
    forms, host_reads = {}, _before_rounding(graph)
    for layer in reversed(layers):
        form = None if layer.output in host_reads else moves.core_form(layer, draft)
        forms[layer.output] = form
        host_reads.update(() if form else layer.inputs)
    return forms


def _before_rounding(graph: Graph) -> set[str]:
    """What only light work parts from a grid. Among the inputs, the host keeps that in float."""
    found = set(graph.grids)
    for layer in reversed(graph.layers):
        if layer.output in found and not graph.macs(layer):
            found.update(layer.inputs)
    return found


def _wanted_by_core(choices: Sequence[_Choice]) -> set[str]:
    """The tensors from which real work is reached without the host.

    Real work is a layer that has no float form, or a pool that does not follow the host's work.
    """
    after_host: set[str] = set()
    for choice in choices:
        if choice.on_host and (not choice.in_core or choice.core_inputs & after_host):
            after_host.add(choice.layer.output)
    wanted: set[str] = set()
    for choice in reversed(choices):
        name, pools = choice.layer.output, isinstance(choice.layer, MaxPool | AveragePool)
        if choice.on_host is None or name in wanted or (pools and name not in after_host):
            wanted |= {name, *choice.core_inputs}
    return wanted


def _before_integers(graph: Graph) -> set[str]:
    """The tensors that an integer layer writes, or needs however far back."""
    found: set[str] = set()
    for layer in reversed(graph.layers):
        if layer.is_integer or layer.output in found:
            found.update((layer.output, *layer.inputs))
    return found


def _merged_unless_last(inner: set[str], state: Pass, layer: Layer) -> Layer | None:
    """A final activation keeps to itself, so that a core without gates does all the work before."""
    if isinstance(layer, Conv) and layer.activation.curve and layer.output not in inner:
        return None
    return into_producer(state, layer)
