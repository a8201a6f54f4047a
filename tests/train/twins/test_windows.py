"""Windows that TensorFlow's own kernels lack, against the float graph, with their gradients."""

import numpy as np
import pytest
import tensorflow as tf

from cnna.graph import Window, floats
from cnna.ops import AveragePool, Conv, MaxPool
from cnna.train.twins import windows

RNG = np.random.default_rng(0)
X = RNG.standard_normal((2, 4, 9, 8), np.float32)
HEAD = ("layer", "op", ("x",), "y")
WINDOWS = [
    Window(),
    Window((9, 8)),
    Window((1, 1), (2, 2)),
    Window((2, 4), pads=(0, 1, 1, 2)),
    Window((3, 2), (1, 3), pads=(2, 0, 0, 1)),
    Window((3, 3), dilation=(2, 1), pads=(2, 1, 2, 1)),
    Window((2, 3), (2, 2), (3, 2), (1, 1, 0, 0)),
]


def check(layer, function):
    x = tf.Variable(np.moveaxis(X, 1, -1))
    with tf.GradientTape() as tape:
        y = function(tf.convert_to_tensor(x))
    np.testing.assert_allclose(np.moveaxis(y, -1, 1), floats.run_layer(layer, {"x": X}), atol=1e-4)
    # Doubling the input doubles the output, so the gradient times the input is the output's sum.
    assert np.sum(tape.gradient(y, x) * x) == pytest.approx(np.sum(y), abs=1e-2)


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize(("groups", "channels"), [(1, 3), (2, 6), (4, 4), (4, 8)])
def test_convolutions(window, groups, channels):
    weights = RNG.standard_normal((channels, 4 // groups, *window.kernel), np.float32)
    kernel = tf.constant(weights.transpose(2, 3, 1, 0))
    layer = Conv(*HEAD, weights, window, groups, bias=np.zeros(channels))
    check(layer, lambda x: windows.convolve(x, kernel, window, groups))


@pytest.mark.parametrize("window", WINDOWS)
def test_pools(window):
    check(MaxPool(*HEAD, window), lambda x: windows.max_pool(x, window))
    average = AveragePool(*HEAD, window, (window.pads[0], 0, 0, 0))
    check(average, lambda x: windows.average_pool(x, window, average.counted_pads))
