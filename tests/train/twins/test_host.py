"""Every host operator has a twin in TensorFlow that gives the same values."""

import numpy as np
import pytest

from cnna.ops import Host, host
from cnna.train.twins import host as twins

RNG = np.random.default_rng(0)
A, B, C = RNG.standard_normal((3, 2, 4, 5, 5), np.float32)
BY_CHANNEL = RNG.standard_normal((4, 1, 1), np.float32)
NEST = {"start": 3, "counts": [4, 6], "strides": [1, 10], "shape": [2, 12]}
BORDER = {"before": [0, 1, 2], "after": [1, 0, 2]}
TAPS = {"taps0": RNG.integers(5, size=(7, 2)), "weights0": RNG.random((7, 2), np.float32)}
WINDOW = {"kernel": (3, 2), "stride": (2, 1), "dilation": (1, 1), "pads": (1, 0, 1, 1)}
TERMS = dict.fromkeys(("gain", "bias", "residual_gain", "slope"), BY_CHANNEL)


def each(ops, inputs, attributes=None, constants=None):
    return [(op, inputs, attributes or {}, constants or {}) for op in ops.split()]


CASES = [
    *each("sigmoid tanh hard_swish swish mish gelu elu softplus softsign erf exp", [A * 3]),
    *each("log sqrt reciprocal", [np.abs(A)]),
    *each("swish", [A], {"alpha": 1.7}),
    *each("gelu", [A], {"approximate": True}),
    *each("elu", [A], {"alpha": 1.6, "gain": 1.1, "width": 2.0}),
    *each("scale activation add", [A, B], {"low": -0.5, "high": 1.0}, TERMS),
    *each("multiply divide power maximum minimum greater greater_equal matmul", [np.abs(A), B]),
    *each("divide", [A], {}, {"0": BY_CHANNEL}),
    *each("where", [(A > 0).astype(np.float32), B, C]),
    *each(
        "softmax log_softmax reduce_mean reduce_sum reduce_max reduce_min", [A], {"axes": [0, 2]}
    ),
    *each("argmax", [np.round(A)], {"axes": [0]}),
    *each("argmax", [np.round(A)], {"axes": [1], "last": True}),
    *each("normalize", [A], {"axes": [1, 2], "epsilon": 0.1}),
    *each("lrn", [A], {"axes": [0], "size": 4, "alpha": 0.5, "beta": 0.75, "k": 2.0}),
    *each("concat", [A, B], {"axes": [1]}, {"1": C[0]}),
    *each("pad", [A], {**BORDER, "mode": "reflect"}),
    *each("pad", [A], {**BORDER, "mode": "constant"}, {"value": np.float32([2])}),
    *each("resize", [A], {"axes": [1]}, TAPS),
    *each("gather", [A], {}, {"indices": RNG.integers(100, size=(3, 2))}),
    *each("conv dense", [A, B], {"low": -0.5}, {"matrix": C[0, :, 0, :4], **TERMS}),
    *each("split", [A, B], {}, {"channels": np.array([6, 0, 3])}),
    *each("maxpool", [A], WINDOW),
    *each("avgpool", [A], {**WINDOW, "counted_pads": (1, 0, 0, 0)}),
    *each("reshape transpose slice repeat pixel_shuffle", [A], NEST),
]


def test_no_operator_is_left_out():
    assert set(twins.OPS) == set(host.OPS) == {case[0] for case in CASES}


@pytest.mark.parametrize(("op", "inputs", "attributes", "constants"), CASES)
def test_twins_agree(op, inputs, attributes, constants):
    layer = Host(op, op, (), op, attributes, constants)
    y = twins.run(layer, list(map(twins.tf.constant, inputs))).numpy()
    wanted = host.run(op, inputs, attributes, constants)
    assert (y.shape, y.dtype) == (wanted.shape, wanted.dtype)
    np.testing.assert_allclose(y, wanted, rtol=1e-4, atol=1e-5)
