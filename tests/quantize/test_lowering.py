import numpy as np
import pytest

from cnna.graph import Format, floats
from cnna.importers.sources import import_model
from cnna.network import Network
from cnna.quantize.calibrate import calibrate
from cnna.quantize.lowering import lower
from cnna.quantize.quality import signal_to_noise
from tests.onnx_models import Model, random_model


def residual_block():
    m = Model()
    x = m.input(4, 6, 6)
    y = m.Relu(m.Add(m.conv(x, 4, 4), x))
    return import_model(m.finish(y)).graph, [m.samples()[0] / 8]


def test_plain_lowering_is_textbook_fixed_point():
    (source, (x,)), fmt = residual_block(), Format(2, 6)
    graph = lower(source, fmt)
    (conv,), (real,) = graph.layers, source.layers
    assert {tensor.scale for tensor in graph.tensors.values()} == {1.0}
    np.testing.assert_array_equal(conv.weights, np.floor(real.weights * 64.0 + 0.5))
    np.testing.assert_array_equal(conv.rescale.bias, np.floor(real.bias * 4096 + 0.5))
    assert (conv.rescale.residual_multiplier == 64).all()
    assert (conv.rescale.multiplier / 2.0**conv.rescale.shift == 1 / 64).all()
    assert signal_to_noise(floats.predict(source, [x])[0], Network(graph).predict(x)) > 25


def test_plain_weights_saturate_symmetrically_and_a_huge_bias_still_fits():
    m = Model()
    source = import_model(m.finish(m.Gemm(m.input(2), [[9.0], [-9.0]], [1e12]))).graph
    net = Network(lower(source, Format(2, 6)))
    assert net.graph.layers[0].weights.ravel().tolist() == [127, -127]
    assert net.predict(np.zeros((1, 2))).item() == 127 / 64


def test_a_plain_activation_is_exact_in_a_format_that_cannot_hold_one():
    m = Model()
    net = Network(lower(import_model(m.finish(m.Relu(m.input(256)))).graph, Format(1, 7)))
    x = np.arange(-128, 128)[None] / 128
    np.testing.assert_array_equal(net.predict(x), np.maximum(x, 0))


def test_each_channel_fills_the_format_and_the_residual_is_exact():
    (source, samples), fmt = residual_block(), Format(2, 6)
    graph = calibrate(source, samples, fmt).quantized()
    (conv,), rescale = graph.layers, graph.layers[0].rescale
    assert (np.abs(conv.weights).max(axis=(1, 2, 3)) >= 126).all()
    ratio = graph.tensors[conv.inputs[1]].channel_steps / graph.tensors[conv.output].channel_steps
    gains = rescale.residual_multiplier * rescale.multiplier / 2.0**rescale.shift
    np.testing.assert_allclose(gains, ratio, rtol=2.0**-15)


@pytest.mark.parametrize("format", ["q1.1", "q2.2", "q2.6", "q4.5", "q16.0", "q1.15"])
@pytest.mark.parametrize("seed", range(6))
def test_every_format_gives_a_valid_network(seed, format):
    (model, samples), fmt = random_model(seed), Format.parse(format)
    source = import_model(model).graph
    for graph in (lower(source, fmt), calibrate(source, samples, fmt).quantized()):
        outputs = Network(graph).predict(samples)
        assert all(np.isfinite(y).all() for y in outputs)
