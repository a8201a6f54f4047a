"""The graph of a model, its tensors' types, and what any operator must provide.

Nothing here knows a particular operator: each has its home in `cnna.ops`.
"""

from cnna.graph.activation import Activation
from cnna.graph.fixed import Format, Rescale
from cnna.graph.graph import Graph, Picture, Port, unused_name
from cnna.graph.layer import Layer, Weighted
from cnna.graph.pieces import blocks
from cnna.graph.tensor import Quantization, Shape, Signature, Tensor
from cnna.graph.window import Pads, Pair, Window, tap_counts

__all__ = [
    "Activation",
    "Format",
    "Graph",
    "Layer",
    "Pads",
    "Pair",
    "Picture",
    "Port",
    "Quantization",
    "Rescale",
    "Shape",
    "Signature",
    "Tensor",
    "Weighted",
    "Window",
    "blocks",
    "tap_counts",
    "unused_name",
]
