"""Exported networks against their source framework."""

import numpy as np
import pytest

import cnna
from cnna.graph import floats
from cnna.importers.sources import import_model
from cnna.ops import Conv, Gather, Host
from cnna.quantize.quality import signal_to_noise
from tests.onnx_models import Model, random_model, source_outputs

REQUIRED_DB = 45


def worst_db(expected, found):
    found = found if isinstance(found, list) else [found]
    assert [y.shape for y in found] == [y.shape for y in expected]
    return min(map(signal_to_noise, expected, found))


def unseen_db(m, y, format="q2.14"):
    """On other samples than those of the calibration."""
    model, unseen = m.finish(y), m.samples(16)
    net = cnna.export(model, m.samples(), format)
    return worst_db(source_outputs(model, unseen), net.predict(unseen))


@pytest.mark.parametrize("host", [False, True])
@pytest.mark.parametrize("seed", range(60))
def test_random_models(seed, host):
    model, samples = random_model(seed, host)
    expected = source_outputs(model, samples)
    assert worst_db(expected, floats.predict(import_model(model).graph, samples)) > 90
    net = cnna.export(model, samples)
    assert worst_db(expected, net.predict(samples)) > REQUIRED_DB
    assert host or not any(isinstance(layer, Host) for layer in net.graph.layers)


@pytest.mark.parametrize("between", ["nothing", "pool", "depthwise", "concat", "residual"])
def test_channels_of_very_different_size(between):
    m, sizes = Model(), np.logspace(-4, 4, 8).reshape(8, 1, 1)
    first = m.input(3, 8, 8)
    x = m.Relu(m.Mul(m.conv(first, 3, 8), sizes))
    if between == "pool":
        x = m.AveragePool(m.MaxPool(x, kernel_shape=[2, 2]), kernel_shape=[2, 2])
    elif between == "depthwise":
        x = m.Relu(m.Conv(x, m.weights(8, 1, 3, 3), group=8))
    elif between == "concat":
        x = m.Concat(x, m.Mul(m.conv(first, 3, 2), 1e-5), axis=1)
        sizes = np.concatenate([sizes, np.full((2, 1, 1), 1e-5)])
    elif between == "residual":
        x = m.Relu(m.Add(x, m.Mul(m.conv(first, 3, 8), sizes)))
    assert unseen_db(m, m.Conv(x, m.weights(4, len(sizes), 3, 3) / sizes)) > 55


def test_a_huge_channel_that_nothing_reads_costs_nothing():
    m, sizes = Model(), np.array([1e6, 1, 1, 1]).reshape(4, 1, 1)
    x = m.Relu(m.Mul(m.conv(m.input(3, 8, 8), 3, 4), sizes))
    assert unseen_db(m, m.Conv(x, m.weights(4, 4, 3, 3) * (sizes == 1))) > 55


@pytest.mark.parametrize(("format", "required"), [("q2.14", 55), ("q2.6", 25)])
def test_dead_channels_and_extreme_biases(format, required):
    m = Model()
    weights = m.weights(6, 3, 3, 3) * np.reshape([1, 0, 0, 1e-30, 1, 1], (6, 1, 1, 1))
    x = m.Relu(m.Conv(m.input(3, 8, 8), weights, [0.1, 0, 1, 2, -1e9, 0]))
    assert unseen_db(m, m.conv(x, 6, 4), format) > required


def test_a_huge_constant_channel_leaves_the_others_their_bits():
    m = Model()
    x = m.Relu(m.Conv(m.input(3, 8, 8), m.weights(4, 3, 3, 3), [1e6, 0, 0, 0]))
    weights = m.weights(4, 4, 3, 3) * np.reshape([1e-6, 1, 1, 1], (4, 1, 1))
    assert unseen_db(m, m.Conv(x, weights)) > 55


def test_a_layer_that_is_all_dead():
    m = Model()
    first = m.input(3, 8, 8)
    dead = m.Relu(m.Conv(first, m.weights(3, 3, 1, 1), np.full(3, -100.0)))
    assert unseen_db(m, m.Add(m.conv(dead, 3, 3), first)) > 55


def test_tiny_batch_norm_variances():
    m, variance = Model(), np.array([1, 1e-6, 0, 1e-12])
    x = m.conv(m.input(3, 8, 8), 3, 4)
    x = m.BatchNormalization(x, np.ones(4), np.zeros(4), np.zeros(4), variance, epsilon=1e-9)
    assert unseen_db(m, m.conv(m.Relu(x), 4, 4)) > 55


@pytest.mark.parametrize("ratio", [1e-7, 1e-3, 1, 1e3, 1e7])
@pytest.mark.parametrize(("format", "required"), [("q2.14", 55), ("q2.6", 25)])
def test_residuals_of_any_relative_size(ratio, format, required):
    m = Model()
    x = m.Relu(m.conv(m.input(3, 8, 8), 3, 4))
    assert unseen_db(m, m.Add(x, m.Mul(m.conv(x, 4, 4), float(ratio))), format) > required


@pytest.mark.parametrize("size", [1e-12, 1e12])
def test_the_unit_of_the_data_does_not_matter(size):
    m = Model()
    x = m.Relu(m.Conv(m.input(3, 8, 8), m.weights(4, 3, 3, 3) * size))
    assert unseen_db(m, m.Conv(x, m.weights(4, 4, 3, 3))) > 55


def test_a_sum_too_long_for_the_accumulator_gets_coarser_weights():
    m = Model()
    model = m.finish(m.Gemm(m.input(300_000), np.ones((300_000, 1))))
    x = m.rng.uniform(0.9, 1, (2, 300_000)).astype(np.float32)
    assert worst_db([x.sum(axis=1, keepdims=True)], cnna.export(model, x).predict(x)) > 55


def test_sixteen_bits_leave_headroom():
    m = Model()
    model, (x,) = m.finish(m.Conv(m.input(3, 16, 16), m.weights(4, 3, 3, 3))), m.samples()
    assert worst_db(source_outputs(model, [x * 1.5]), cnna.export(model, x).predict(x * 1.5)) > 60


def test_narrow_formats_clip_a_rare_outlier():
    m = Model()
    model, (x,) = m.finish(m.conv(m.input(4, 64, 64), 4, 4)), m.samples(32)
    x[0, 0, 0, 0] = 20
    graph = cnna.export(model, x, "q2.2").graph
    assert graph.tensors["x0"].scale * 2 < 5


def test_rounded_weights_do_not_shift_the_mean():
    m = Model()
    weights = np.concatenate([[[1.0]], np.full((99, 1), 0.0035)])  # all but one round to zero
    model, x = m.finish(m.MatMul(m.input(100), weights)), m.rng.uniform(0.5, 1, (64, 100))
    errors = cnna.export(model, x, "q2.6").predict(x) - x @ weights
    assert abs(errors.mean()) < 0.01


def test_whole_number_inputs_are_exact():
    m = Model()
    x = m.rng.integers(256, size=(8, 3, 8, 8))
    net = cnna.export(m.finish(m.conv(m.input(3, 8, 8), 3, 4)), x)
    assert net.provenance["quality"]["layers"][0]["snr_db"] == 200


def test_branches_keep_their_scales_so_that_their_concatenation_is_free():
    m = Model()
    x = m.input(3, 8, 8)
    y = m.Concat(m.conv(x, 3, 4), m.Mul(m.conv(x, 3, 5), 3.0), axis=1)
    graph = cnna.export(m.finish(y), m.samples()).graph
    assert [type(layer) for layer in graph.layers] == [Conv, Conv, Gather]
    first, second, joined = (graph.tensors[layer.output].channel_steps for layer in graph.layers)
    assert joined.tolist() == [*first, *second] and second.max() > 2 * first.max()
    rescale = graph.layers[-1].rescale
    assert (rescale.multiplier == 1 << rescale.shift).all()


def test_a_chain_of_concatenations_does_not_coarsen_its_first_branch():
    m = Model()
    x = first = m.conv(m.input(3, 8, 8), 3, 2)
    for power in range(1, 5):
        x = m.Concat(x, m.Mul(m.conv(first, 2, 2), 5.0**power), axis=1)
    model, samples = m.finish(first, x), m.samples()
    assert (
        worst_db(source_outputs(model, samples), cnna.export(model, samples).predict(samples)) > 55
    )


@pytest.mark.parametrize("spread", [1, 8])
def test_input_channels_in_very_different_units(spread):
    m, units = Model(), np.logspace(0, spread, 4, dtype=np.float32).reshape(4, 1)
    model = m.finish(m.Conv(m.Div(m.input(4, 50), units), m.weights(3, 4, 5)))
    net, unseen = cnna.export(model, m.samples()[0] * units), m.samples()[0] * units
    assert worst_db(source_outputs(model, [unseen]), net.predict(unseen)) > 50
    assert not any(isinstance(layer, Host) for layer in net.graph.layers)
