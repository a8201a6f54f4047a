"""Smooth activations, however they are spelled: in the core, and accurate in every channel."""

import math

import numpy as np
import pytest

import cnna
from cnna.quantize.quality import signal_to_noise
from tests.onnx_models import Model, source_outputs


def tanh_gelu(m, x):
    inner = m.Mul(m.Add(x, m.Mul(m.Pow(x, 3.0), 0.044715)), math.sqrt(2 / math.pi))
    return m.Mul(m.Mul(x, 0.5), m.Add(m.Tanh(inner), 1.0))


UNBOUNDED = {
    "silu": lambda m, x: m.Mul(x, m.Sigmoid(x)),
    "silu by division": lambda m, x: m.Div(x, m.Add(m.Exp(m.Neg(x)), 1.0)),
    "swish": lambda m, x: m.Mul(m.Sigmoid(m.Mul(x, 1.702)), x),
    "hard-swish": lambda m, x: m.HardSwish(x),
    "hard-swish by its gate": lambda m, x: m.Mul(x, m.HardSigmoid(x, alpha=1 / 6)),
    "hard-swish by a clip": lambda m, x: m.Div(m.Mul(x, m.Clip(m.Add(x, 3.0), 0.0, 6.0)), 6.0),
    "gelu": lambda m, x: m.Gelu(x),
    "gelu by erf": lambda m, x: m.Mul(m.Mul(x, m.Add(m.Erf(m.Div(x, 2**0.5)), 1.0)), 0.5),
    "gelu by tanh": tanh_gelu,
    "mish": lambda m, x: m.Mish(x),
    "mish by parts": lambda m, x: m.Mul(x, m.Tanh(m.Softplus(x))),
}
OTHERS = {
    "sigmoid": lambda m, x: m.Sigmoid(x),
    "tanh": lambda m, x: m.Tanh(x),
    "elu": lambda m, x: m.Elu(x),
    "selu": lambda m, x: m.Selu(x),
    "leaky by maximum": lambda m, x: m.Max(x, m.Mul(x, 0.1)),
    "softplus": lambda m, x: m.Softplus(x),
}
GAINS = np.geomspace(0.02, 16, 8)


def layered(activation, after="conv"):
    """Channels that lie 800 times apart, the activation, and a depthwise layer."""
    m = Model(opset=20)
    x = m.input(4, 12, 12)

    def spread(gains):
        return m.Conv(x, m.weights(len(gains), 4, 1, 1) * gains.reshape(-1, 1, 1, 1))

    y = (
        m.Concat(spread(GAINS[:3]), spread(GAINS[3:]), axis=1)
        if after == "concat"
        else spread(GAINS)
    )
    if after == "add":
        y = m.Add(y, spread(GAINS))
    if after == "pool":
        y = m.MaxPool(y, kernel_shape=[2, 2])
    return m, m.finish(m.Conv(activation(m, y), m.weights(8, 1, 3, 3), group=8))


@pytest.mark.parametrize("after", ["conv", "add", "concat", "pool"])
@pytest.mark.parametrize("name", UNBOUNDED)
def test_every_channel_keeps_50_db(name, after):
    m, model = layered(UNBOUNDED[name], after)
    net, (unseen,) = cnna.export(model, m.samples()), m.samples()
    assert all(layer.is_integer for layer in net.graph.layers)
    assert len(net.graph.layers) == {"conv": 2, "add": 3, "concat": 5, "pool": 4}[after]
    (exact,), ours = source_outputs(model, [unseen]), net.predict(unseen)
    assert min(signal_to_noise(exact[:, c], ours[:, c]) for c in range(8)) >= 50


@pytest.mark.parametrize("name", ["elu", "selu", "softplus", "leaky by maximum"])
def test_so_do_functions_with_other_asymptotes(name):
    m, model = layered(OTHERS[name])
    net, (unseen,) = cnna.export(model, m.samples()), m.samples()
    (exact,), ours = source_outputs(model, [unseen]), net.predict(unseen)
    assert min(signal_to_noise(exact[:, c], ours[:, c]) for c in range(8)) >= 50


@pytest.mark.parametrize("name", OTHERS)
def test_other_functions_run_in_the_core(name):
    m, model = layered(OTHERS[name])
    net, unseen = cnna.export(model, m.samples()), m.samples()
    assert all(layer.is_integer for layer in net.graph.layers)
    assert signal_to_noise(source_outputs(model, unseen)[0], net.predict(unseen[0])) >= 60


@pytest.mark.parametrize("name", UNBOUNDED | OTHERS)
def test_far_inputs_give_the_limits(name):
    m = Model(opset=20)
    one = np.ones((1, 1, 1, 1))
    model = m.finish(m.Conv((UNBOUNDED | OTHERS)[name](m, m.Conv(m.input(1, 2, 50), one)), one))
    x = np.float32([[[-np.geomspace(20, 80, 50), np.geomspace(20, 80, 50)]]])
    net = cnna.export(model, x)
    assert all(layer.is_integer for layer in net.graph.layers)
    (exact,), ours = source_outputs(model, [x]), net.predict(x)
    np.testing.assert_allclose(ours, exact, atol=3e-4 * np.abs(exact).max())
    assert name not in UNBOUNDED or not ours[x < 0].any()
