"""Zero points, wide results, narrow weights, and rounding against the data."""

import numpy as np
import pytest

import cnna
from cnna.errors import CnnaError
from cnna.graph import Format, Weighted
from cnna.importers.sources import import_model
from cnna.network import Network
from cnna.quantize.calibrate import calibrate
from cnna.quantize.lowering import lower
from cnna.quantize.quality import signal_to_noise
from cnna.quantize.widths import narrowed
from tests.onnx_models import Model, random_model, source_outputs
from tests.quantize.test_accuracy import worst_db
from tests.shared_data import shared_case

Q2_6 = Format(2, 6)


def classifier(m):
    x = m.Relu(m.conv(m.input(3, 12, 12), 3, 16, pads=[1] * 4))
    x = m.Relu(m.Add(m.conv(x, 16, 16, pads=[1] * 4), x))
    return m.finish(
        m.Gemm(m.Flatten(m.MaxPool(x, kernel_shape=[3, 3], strides=[3, 3])), m.weights(256, 10))
    )


def smooth_samples(m, count):
    """Neighbours go together, as in pictures."""
    (x,) = m.samples(count)
    return np.cumsum(np.cumsum(x - x.mean(), axis=2), axis=3) / 8


def weighted(net):
    return [layer for layer in net.graph.layers if isinstance(layer, Weighted)]


@pytest.mark.parametrize("seed", range(40))
def test_random_models_keep_their_answers(seed):
    """A zero point that any operator forgot would leave nothing of them."""
    model, samples = random_model(seed, host=seed % 2 == 1)
    net = cnna.export(model, samples, "q2.6")
    assert worst_db(source_outputs(model, samples), net.predict(samples)) > 18


@pytest.mark.parametrize("border", ["conv", "depthwise", "average", "pad"])
def test_padding_holds_each_channels_zero_point(border):
    m = Model()
    x = m.Add(m.input(4, 3, 3), np.float32([-2, 0, 1, 3]).reshape(4, 1, 1))
    x = m.Mul(x, m.Sigmoid(m.input(4, 3, 3)))
    if border == "average":
        y = m.AveragePool(x, kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1)
    elif border == "pad":
        y = m.Sigmoid(m.Pad(x, np.int64([0, 0, 1, 1, 0, 0, 1, 1])))
    else:
        groups = 4 if border == "depthwise" else 1
        y = m.Conv(x, m.weights(4, 4 // groups, 3, 3), pads=[2] * 4, group=groups)
    model, samples = m.finish(m.conv(y, 4, 4, 1)), m.samples(64)
    net = cnna.export(model, samples, "q2.6")
    product = next(layer.output for layer in net.graph.layers if layer.kind == "product")
    assert len(set(net.graph.tensors[product].zero_points)) > 2
    assert worst_db(source_outputs(model, samples), net.predict(samples)) > 28


def test_a_relu_uses_all_the_integers():
    m = Model()
    graph = cnna.export(classifier(m), m.samples(), "q2.6").graph
    assert graph.tensors[graph.layers[0].output].quantization.zero_points == (-128,)


def test_a_relu_meets_any_zero_points():
    m = Model()
    model, (x,) = m.finish(m.Relu(m.conv(m.input(3, 4, 4), 3, 3, 1))), m.samples()
    graph = import_model(model).graph
    scales = dict.fromkeys(graph.tensors, 3.0)
    net = Network(lower(graph, Q2_6, scales, {graph.layers[0].output: np.array([-90, 0, 20])}))
    assert net.predict(x).min() == 0
    assert worst_db(source_outputs(model, [x]), net.predict(x)) > 25


def test_channels_that_are_woven_after_a_concatenation_are_all_covered():
    m = Model()
    x = m.input(2, 6, 6)
    joined = m.Concat(m.Relu(m.conv(x, 2, 2, 1)), m.Sub(m.conv(x, 2, 2, 1), np.float32(3)), axis=1)
    model = m.finish(m.conv(m.DepthToSpace(joined, blocksize=2), 1, 2))
    samples = m.samples(16)
    net = cnna.export(model, samples, "q2.6")
    assert any(layer.kind == "remap" for layer in net.graph.layers)
    assert worst_db(source_outputs(model, samples), net.predict(samples)) > 28


def test_results_have_16_bits_and_outlast_a_file(tmp_path):
    m = Model()
    model, (x,) = classifier(m), m.samples(32)
    cnna.export(model, x, "q2.6", dense_bits=4).save(tmp_path / "net.cnna")
    net = cnna.load(tmp_path / "net.cnna")
    formats = [str(net.graph.tensors[layer.output].format) for layer in net.graph.layers]
    assert formats == ["q2.6"] * 3 + ["q2.14"]
    assert [layer.weight_bits for layer in weighted(net)] == [None, None, 4]
    assert np.array_equal(net.predict(x), cnna.export(model, x, "q2.6", dense_bits=4).predict(x))


@pytest.mark.parametrize(("format", "first_core"), [("q2.6", True), ("q2.14", False)])
def test_what_the_first_core_runs_has_no_zero_points_and_one_format(format, first_core):
    m = Model()
    graph = cnna.export(classifier(m), m.samples(), format, first_core=first_core).graph
    kinds = {(str(one.format), *one.quantization.zero_points) for one in graph.tensors.values()}
    assert kinds == {(format, 0)}


@pytest.mark.parametrize(
    ("widths", "least"),
    [({"weight_bits": 8}, [-128] * 3), ({"weight_bits": 6, "dense_bits": 2}, [-32, -32, -2])],
)
def test_narrow_weights_use_their_whole_range(widths, least):
    m = Model()
    net = cnna.export(classifier(m), m.samples(), **widths)
    assert [(one.weights.min(), one.weights.max()) for one in weighted(net)] == [
        (low, -low - 1) for low in least
    ]


@pytest.mark.parametrize("widths", [{"weight_bits": 1}, {"dense_bits": 9}, {"weight_bits": 4.5}])
def test_impossible_widths_are_refused(widths):
    with pytest.raises(CnnaError, match=r"-bits is .* can have 2 to 8 bits"):
        cnna.export(classifier(Model()), format="q2.6", **widths)


@pytest.mark.parametrize(("fmt", "bits"), [(Format(2, 14), 4), (Format(2, 14), 8), (Q2_6, 5)])
def test_rounding_against_the_data_helps_on_other_samples(fmt, bits):
    m = Model()
    model, seen, unseen = classifier(m), smooth_samples(m, 400), smooth_samples(m, 50)
    calibrated = calibrate(narrowed(import_model(model).graph, bits, None), [seen], fmt)
    (expected,) = source_outputs(model, [unseen])
    nearest, fitted = (
        signal_to_noise(expected, Network(calibrated.quantized(fitted)).predict(unseen))
        for fitted in (False, True)
    )
    assert fitted > nearest + 4


def test_fitted_weights_lie_on_the_steps_that_lowering_finds():
    m = Model()
    model, x = classifier(m), smooth_samples(m, 32)
    calibrated = calibrate(narrowed(import_model(model).graph, 4, None), [x], Q2_6)
    graph, fitted = calibrated.quantized(), calibrated.corrected()
    for real, whole in zip(fitted.layers, graph.layers, strict=True):
        if isinstance(real, Weighted):
            steps = real.spread(graph.tensors[real.inputs[0]].channel_steps)
            for row, integers in zip(real.weights * steps, whole.weights, strict=True):
                step = np.abs(row).max() / np.abs(integers).max()
                np.testing.assert_allclose(row / step, integers, atol=1e-3)


def test_ranges_leave_room_where_the_samples_differ():
    m = Model()
    model = m.finish(m.conv(m.Relu(m.conv(m.input(8, 24, 24), 8, 16, 1)), 16, 4, 1))
    (x,) = m.samples(80)
    x *= m.rng.uniform(0.3, 1.5, (80, 8, 1, 1)).astype(np.float32)
    net = cnna.export(model, x[:8], "q2.6")
    assert worst_db(source_outputs(model, [x[8:]]), net.predict(x[8:])) > 33


def test_a_channel_that_fires_rarely_is_ready_for_it():
    m = Model()
    model = m.finish(
        m.conv(m.Relu(m.Mul(m.input(64, 1, 1), m.rng.uniform(0.8, 1.2, (64, 1, 1)))), 64, 8, 1)
    )
    x = np.abs(m.rng.normal(size=(400, 64, 1, 1))) * np.where(
        m.rng.random((400, 64, 1, 1)) < 0.02, 20, 1
    )
    net = cnna.export(model, np.float32(x[:40]), "q2.6")
    assert worst_db(source_outputs(model, [np.float32(x[40:])]), net.predict(x[40:])) > 20


@pytest.mark.parametrize(
    ("mean", "deviation", "levels"),
    [(0, 1, 256), (0, 255, 200), (0, 1, 2), ([124, 116, 104], [58.4, 57.1, 57.4], 256)],
)
def test_pixels_stay_exact_however_they_are_normalised(mean, deviation, levels):
    m = Model()
    model = m.finish(m.conv(m.input(3, 32, 32), 3, 4))
    pixels = m.rng.integers(levels, size=(8, 3, 32, 32))
    x = np.float32((pixels - np.reshape(mean, (-1, 1, 1))) / np.reshape(deviation, (-1, 1, 1)))
    tensor = cnna.export(model, x, "q2.6").graph.tensors["x0"]
    np.testing.assert_allclose(tensor.real(tensor.stored(x)), x, atol=1e-5)


@pytest.mark.parametrize(
    "levels", [[-0.42, 2.82], [-0.4, 0.6], [-0.3, 0.7, 1.7], [-7, -5], [900, 901]]
)
def test_an_input_of_a_few_levels_holds_them_all(levels):
    m = Model()
    model = m.finish(m.conv(m.input(3, 32, 32), 3, 4))
    x = np.float32(m.rng.choice(levels, size=(8, 3, 32, 32)))
    tensor = cnna.export(model, x, "q2.6").graph.tensors["x0"]
    assert np.abs(tensor.real(tensor.stored(x)) - x).max() < np.abs(x).max() / 100


@pytest.mark.parametrize("size", [0, 1e-30, 1e-38, 1e-42])
def test_a_filter_that_has_decayed_to_nothing(size):
    m = Model()
    weights = m.weights(8, 3, 3, 3) * np.float32([size] + [1] * 7).reshape(8, 1, 1, 1)
    model = m.finish(m.conv(m.Relu(m.Conv(m.input(3, 12, 12), weights)), 8, 4))
    samples = m.samples(20)
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        net = cnna.export(model, samples, "q2.6")
    assert worst_db(source_outputs(model, samples), net.predict(samples)) > 33


def test_pixels_about_a_half_do_not_all_become_ties():
    m = Model()
    model = m.finish(m.conv(m.input(3, 32, 32), 3, 4))
    x = np.float32(m.rng.integers(256, size=(8, 3, 32, 32)) / 127.5 - 1)
    tensor = cnna.export(model, x, "q2.6").graph.tensors["x0"]
    assert signal_to_noise(x, tensor.real(tensor.stored(x))) > 47


def test_channels_of_a_silu_that_lie_far_apart():
    model, x, answers = shared_case("hard", "silu_channel_spread")
    assert worst_db(answers, cnna.export(model, x, "q2.6").predict(x)) > 22
