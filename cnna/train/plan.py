"""All that a trainable model is, apart from its variables, and its form in a .keras file."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any

import numpy as np

from cnna.errors import CnnaError
from cnna.graph import Activation, Format, Graph, Port, Rescale, Tensor, Weighted, Window
from cnna.graph.curve import Curve
from cnna.network import Preprocessing
from cnna.ops import KINDS

FORMAT_VERSION = 4


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """`graph` has the shapes of its weights alone. Tensors with one place share a scale.

    A tensor's channels have that scale times their `profiles`, but no less than their `floors`.
    A copy that has no place takes the scales of its sources, and their `zero_points`.
    The layers that make the `clipped` tensors hold their weights to a range that they learn.
    """

    graph: Graph
    format: Format
    auto_scale: bool
    scale_places: dict[str, int]
    preprocessing: Preprocessing | None
    labels: tuple[str, ...] | None
    provenance: dict[str, Any]
    profiles: dict[str, np.ndarray] = field(default_factory=dict)
    floors: dict[str, np.ndarray] = field(default_factory=dict)
    zero_points: dict[str, np.ndarray] = field(default_factory=dict)
    wide: tuple[str, ...] = ()
    clipped: tuple[str, ...] = ()

    def format_of(self, tensor: str) -> Format:
        return self.format.wide if tensor in self.wide else self.format

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, "plan": _encoded(self)})

    @staticmethod
    def from_json(text: str) -> Plan:
        stored = json.loads(text)
        if stored["format_version"] > FORMAT_VERSION:
            raise CnnaError("this model was saved by a newer cnna. Update cnna.")
        return _decoded(stored["plan"])


_CLASSES = {
    cls.__name__: cls
    for cls in (
        Plan,
        Format,
        Preprocessing,
        Graph,
        Tensor,
        Port,
        Window,
        Activation,
        Curve,
        Rescale,
        *KINDS.values(),
    )
}


def without_weights(graph: Graph) -> Graph:
    layers = (
        replace(layer, weights=_blank(layer.weights.shape))
        if isinstance(layer, Weighted)
        else layer
        for layer in graph.layers
    )
    return replace(graph, layers=tuple(layers))


def _blank(shape: Any) -> np.ndarray:
    """Zeros that take no memory."""
    return np.broadcast_to(np.float32(0), shape)


def _encoded(value: Any) -> Any:
    """Plain values stay as they are, and all others become [kind, content]."""
    if is_dataclass(value):
        content = {each.name: _encoded(getattr(value, each.name)) for each in fields(value)}
        return [type(value).__name__, content]
    if isinstance(value, np.ndarray):
        if value.size > 1 and not any(value.strides) and not value.flat[0]:
            return ["blank", value.shape]
        return ["array", [value.tolist(), value.dtype.name]]
    if isinstance(value, dict):
        return ["dict", {key: _encoded(item) for key, item in value.items()}]
    if isinstance(value, list | tuple):
        return ["list" if isinstance(value, list) else "tuple", list(map(_encoded, value))]
    return value.item() if isinstance(value, np.generic) else value


def _decoded(value: Any) -> Any:
    match value:
        case ["blank", shape]:
            return _blank(shape)
        case ["array", [items, dtype]]:
            return np.array(items, dtype)
        case ["list", items]:
            return list(map(_decoded, items))
        case ["tuple", items]:
            return tuple(map(_decoded, items))
        case [kind, content]:
            named = {key: _decoded(item) for key, item in content.items()}
            return named if kind == "dict" else _instance(kind, named)
    return value


def _instance(kind: str, named: dict[str, Any]) -> Any:
    """Version 1 wrote "Float" before some classes' names, and gave a graph its shapes alone."""
    if kind == "FloatGraph":
        tensors = {name: Tensor(shape) for name, shape in named.pop("shapes").items()}
        named.update(quantized_to=None, tensors=tensors)
    return _CLASSES[kind.removeprefix("Float")](**named)
