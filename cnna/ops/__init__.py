"""The operators. Each has one home here, with every rule that `cnna.graph.Layer` asks for.

Importing a home registers its operator. docs/internals/contributing.md says how to add one.
"""

from cnna.graph.layer import KINDS
from cnna.ops.average_pool import AveragePool
from cnna.ops.conv import Conv, own_weights, thresholds
from cnna.ops.conv.elementwise import channel_gain
from cnna.ops.fusion import fuse
from cnna.ops.gather import Gather
from cnna.ops.host import Host
from cnna.ops.host.tail import Recipe, Tail, float_tail
from cnna.ops.interpolate import Interpolate
from cnna.ops.max_pool import MaxPool
from cnna.ops.placement import place
from cnna.ops.product import Product
from cnna.ops.remap import Remap
from cnna.ops.upsample import Upsample

__all__ = [
    "KINDS",
    "AveragePool",
    "Conv",
    "Gather",
    "Host",
    "Interpolate",
    "MaxPool",
    "Product",
    "Recipe",
    "Remap",
    "Tail",
    "Upsample",
    "channel_gain",
    "float_tail",
    "fuse",
    "own_weights",
    "place",
    "thresholds",
]
