"""What a model that is quantized already keeps, and what is chosen for it."""

import numpy as np
import pytest

import cnna
from cnna import CnnaError
from cnna.importers.sources import import_model
from cnna.quantize import emulation
from cnna.quantize.quality import signal_to_noise
from tests.quantized_models import Quantized, few_bits, runtime_outputs

pytestmark = pytest.mark.filterwarnings("ignore::cnna.quantize.ExportWarning")


def agreement(net, model, x):
    return signal_to_noise(runtime_outputs(model, [x])[0], net.predict(x))


def losses(net):
    """Its warnings, but for one of a runtime that is not installed."""
    return [note for note in net.provenance["warnings"] if "not checked" not in note]


def one_layer(zero=-128, largest=127, kind=np.int8, scale=0.01):
    m = Quantized()
    x = m.batch_norm(m.integer_conv(m.pair(m.input(3, 8, 8), 0.02, 10), 3, 8, largest=largest), 8)
    return m, m.finish(m.pair(x, scale, zero, kind)), m.samples()[0]


@pytest.mark.parametrize(("fmt", "bits"), [(None, None), ("q2.14", 8), ("q4.6", 8)])
def test_the_files_integers_steps_and_clamp_are_kept(fmt, bits):
    m, model, x = one_layer()
    net = cnna.export(model, format=fmt)
    conv = net.graph.layers[-1]
    np.testing.assert_array_equal(
        np.abs(conv.weights), np.abs(m.integers)
    )  # a gain may be negative
    assert conv.weight_bits == bits and not losses(net)
    assert net.graph.tensors[conv.output].steps == pytest.approx([0.01])
    loud = x * 5  # beyond the input's range, and the output's at both ends
    expected = runtime_outputs(model, [loud])[0]
    assert (expected.min(), expected.max()) == pytest.approx((0, 2.55))
    np.testing.assert_allclose(net.predict(loud), expected, atol=0.0101)
    assert agreement(net, model, loud) > 55


def test_a_format_that_cannot_hold_the_model_is_refused():
    with pytest.raises(CnnaError, match=r"q2\.6 cannot hold.*runs from -32768 to 32767 steps"):
        m = Quantized(opset=21)
        x = m.integer_conv(m.pair(m.input(3, 4, 4), 1e-4, kind=np.int16), 3, 4)
        cnna.export(m.finish(x), format="q2.6")
    with pytest.raises(CnnaError, match=r"q2\.2 cannot hold.*weights of 'conv\d+' have 8 bits"):
        m = Quantized()
        x = m.integer_conv(m.quant(m.input(3, 4, 4), 0.5, 3), 3, 4)
        cnna.export(m.finish(x), format="q2.2")


@pytest.mark.parametrize("maps", [True, False])
@pytest.mark.parametrize("options", [{}, {"weight_bits": 4}])
def test_a_float_skip_keeps_its_weight_beside_narrow_weights(maps, options):
    m = Quantized()

    def conv(x, before, side):
        return m.integer_conv(m.pair(x, 0.04, 0) if maps else x, before, 8, side, largest=7)

    skip = m.Relu(conv(m.input(3, 8, 8), 3, 3))
    model = m.finish(conv(m.Relu(m.Add(conv(skip, 8, 1), skip)), 8, 1))
    (x,) = m.samples()
    assert agreement(cnna.export(model, x, **options), model, x) > 28


def test_onnxruntimes_where_over_integers():
    m, terms = Quantized(), (0.03, np.array(128, np.uint8))
    x = m.QuantizeLinear(
        m.pair(m.integer_conv(m.pair(m.input(3, 8, 8), 0.02, 0), 3, 3), 0.03, 0), *terms
    )
    other, mask = (
        m.rng.integers(256, size=(1, 3, 8, 8), dtype=np.uint8),
        m.rng.random((1, 3, 8, 8)) > 0.5,
    )
    y = m.QLinearWhere(mask, x, *terms, other, *terms, *terms, domain="com.microsoft")
    model, (samples,) = m.finish(m.DequantizeLinear(y, *terms)), m.samples(1)
    assert agreement(cnna.export(model), model, samples) > 40


def test_the_first_core_gets_no_zero_points():
    _, model, x = one_layer()
    net = cnna.export(model, first_core=True)
    assert net.graph.format.bits == 16 and net.graph.layers[-1].weight_bits is None
    assert agreement(net, model, x) > 55
    with pytest.raises(CnnaError, match="first release's core"):
        cnna.export(model, format="q2.6", first_core=True)


@pytest.mark.parametrize(("bits", "least", "warns"), [(6, 28, False), (3, 10, True)])
def test_narrower_weights_are_rounded_again(bits, least, warns):
    _, model, x = one_layer()
    net = cnna.export(model, weight_bits=bits)
    assert net.graph.layers[-1].weight_bits == bits
    assert agreement(net, model, x) > least
    assert any("more bits than were asked for" in note for note in losses(net)) == warns


def unsigned_weights(outlier):
    """Each row has one weight far from its zero point, which meets a channel that is dead."""
    m = Quantized()
    kernel = m.rng.integers(0, 7 if outlier else 256, (4, 8, 1, 1), np.uint8)
    kernel[:, 0] = 255
    x = m.pair(m.Mul(m.input(8, 6, 6), np.r_[0.0, [1] * 7].reshape(8, 1, 1)), 0.03)
    x = m.Conv(
        x, m.DequantizeLinear(kernel, 0.1 if outlier else 0.004, np.uint8(3 if outlier else 100))
    )
    return m.finish(m.pair(x, 0.03)), m.samples()[0]


def test_weights_past_their_zero_point_cost_bits_only_if_that_matters():
    model, x = unsigned_weights(outlier=False)
    net = cnna.export(model)
    assert net.graph.format.bits == 8 and not losses(net) and agreement(net, model, x) > 33
    model, x = unsigned_weights(outlier=True)
    net = cnna.export(model)
    assert net.graph.format.bits == 16 and agreement(net, model, x) > 30
    assert "so the network has the format q2.14" in losses(net)[0]
    assert "Use q2.14" in losses(cnna.export(model, format="q2.6"))[0]


def test_an_input_in_float_takes_the_samples_range_or_else_q2_14s():
    m = Quantized()
    model = m.finish(m.pair(m.integer_conv(m.input(3, 6, 6), 3, 4), 0.3))
    x = m.samples()[0] * 10
    guessed, calibrated = cnna.export(model), cnna.export(model, x)
    assert "range of Q2.14" in losses(guessed)[0] and not losses(calibrated)
    assert guessed.graph.tensors["x0"].scale == 1
    assert (
        agreement(guessed, model, np.clip(x, -2, 1.99)) > 40
        and agreement(calibrated, model, x) > 40
    )


def test_an_input_stays_in_float_until_it_is_quantized():
    m = Quantized()
    x = m.Slice(m.Sub(m.Mul(m.input(3, 8, 8), 1 / 128), 1.0), [1], [9], [2], [2])
    model = m.finish(m.pair(m.integer_conv(m.pair(x, 1 / 127), 3, 4), 0.02))
    net = cnna.export(model)
    assert net.graph.format.bits == 8 and not losses(net)
    assert agreement(net, model, m.rng.uniform(0, 255, (4, 3, 8, 8)).astype(np.float32)) > 45


def test_a_last_layer_in_float_is_wide_and_holds_any_input():
    m = Quantized()
    model = m.finish(m.integer_conv(m.pair(m.input(3, 3, 3), 0.02), 3, 4, pads=[0] * 4))
    net = cnna.export(model)
    assert net.graph.format.bits == 8 and not losses(net)
    assert agreement(net, model, np.sign(m.integers).astype(np.float32) * 2.54) > 70


def test_float_maps_between_quantized_ones():
    """Only the convolutions' inputs are rounded, so the sums and the residuals are not."""
    m = Quantized()
    x = m.Relu(m.integer_conv(m.pair(m.input(3, 6, 6), 0.03), 3, 8))
    for _ in range(3):
        x = m.Relu(m.Add(m.integer_conv(m.pair(x, 0.06), 8, 8), x))
    model, (x,) = m.finish(x), m.samples()
    for net in (cnna.export(model), cnna.export(model, x)):
        assert net.graph.format.bits == 16 and agreement(net, model, x) > 42


def test_a_pool_between_a_float_map_with_two_readers_and_a_grid():
    m = Quantized()
    x = m.integer_conv(m.pair(m.input(3, 6, 6), 0.03), 3, 4)
    model, (samples,) = m.finish(m.pair(m.GlobalMaxPool(x), 0.03), x), m.samples()
    pairs = zip(runtime_outputs(model, [samples]), cnna.export(model).predict(samples), strict=True)
    assert min(signal_to_noise(*pair) for pair in pairs) > 45


def test_a_range_that_no_bound_gives_is_a_guess_and_says_so():
    m = Quantized()
    x = m.pair(m.input(3, 6, 6), 0.03)
    model = m.finish(m.conv(m.Exp(m.conv(x, 3, 4)), 4, 4))
    (x,) = m.samples()
    net = cnna.export(model)
    assert "guess from synthetic inputs" in losses(net)[0] and agreement(net, model, x) > 30
    assert not losses(cnna.export(model, x))


def test_a_model_with_only_quantized_weights_is_a_float_one_that_keeps_them():
    m = Quantized()
    x = m.Relu(m.conv(m.input(3, 6, 6), 3, 8))
    model, (x,) = m.finish(m.integer_conv(x, 8, 4, largest=7)), m.samples()
    net = cnna.export(model, x)
    np.testing.assert_array_equal(net.graph.layers[-1].weights, m.integers)
    assert [layer.weight_bits for layer in net.graph.layers] == [None, 4]
    assert agreement(net, model, x) > 55
    assert cnna.export(model).provenance["timing_only"]


@pytest.mark.parametrize("bits", [1, 2, 4])
@pytest.mark.parametrize("options", [{}, {"first_core": True}, {"format": "q2.14"}])
def test_maps_of_few_bits_have_the_models_thresholds(bits, options):
    """Merely rounding the biases would lose most of the answers."""
    model, x = few_bits(bits)
    net = cnna.export(model, **options)
    (expected,) = emulation.predict(import_model(model).graph, [x])
    assert len(np.unique(expected)) == max(2**bits - 1, 2)
    assert signal_to_noise(expected, net.predict(x)) > 25
    if not options:
        assert max(it.weight_bits for it in net.graph.layers if it.op == "conv") <= 4


def test_training_is_refused():
    pytest.importorskip("tensorflow")
    _, model, x = one_layer()
    with pytest.raises(CnnaError, match=r"quantized already\. Train its float original"):
        cnna.train.prepare(model, x)


def test_the_command_says_whose_scales_they_are(cli, tmp_path):
    (tmp_path / "model.onnx").write_bytes(one_layer()[1].SerializeToString())
    printed = cli("export", tmp_path / "model.onnx", "-o", tmp_path / "net.cnna").out
    assert "quantized already" in printed and "against the quantized model" in printed
    assert "q2.6" in printed and "synthetic samples" in printed
