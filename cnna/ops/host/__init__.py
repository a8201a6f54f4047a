"""The operators that work in float32, which only the host can run. Importing registers them."""

from cnna.ops.host import arithmetic, curves, moves, pools, reductions
from cnna.ops.host.layer import OPS, Host, output_shape, run

__all__ = [
    "OPS",
    "Host",
    "arithmetic",
    "curves",
    "moves",
    "output_shape",
    "pools",
    "reductions",
    "run",
]
