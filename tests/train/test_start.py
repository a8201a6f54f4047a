"""Training starts from what export gives, and keeps its zero points, wide results and widths."""

import numpy as np
import pytest

import cnna
from cnna.graph import reference
from cnna.quantize.quality import signal_to_noise
from tests import onnx_models
from tests.keras_models import keras
from tests.train import toys
from tests.train.test_model import X, Y, steps_apart, trained


def lopsided():
    """Maps that lie to one side of zero, through every twin that pads, clamps or weaves."""
    m = onnx_models.Model()
    spread = np.float32([4, 1, 0.2, 2]).reshape(4, 1, 1, 1)
    x = m.Conv(m.input(2, 6, 6), m.weights(4, 2, 3, 3) * spread, [2.0, -3, 0.5, 0], pads=[1] * 4)
    capped = m.Clip(m.conv(x, 4, 4), 0.0, 6.0)
    pooled = m.AveragePool(x, kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1)
    y = m.Add(m.conv(m.Mul(capped, pooled), 4, 4), x)
    y = m.Concat(m.MaxPool(y, kernel_shape=[3, 3], pads=[1] * 4), capped, axis=1)
    y = m.Pad(m.DepthToSpace(y, blocksize=2), [0, 0, 1, 0, 0, 0, 0, 2])
    y = m.Resize(y, "", np.float32([1, 1, 2, 2]), mode="linear")
    return m.finish(m.conv(y, 2, 3)), m.samples(16)[0] + 1


@pytest.mark.parametrize("first_core", [False, True])
def test_both_passes_agree_on_zero_points_and_wide_results(first_core):
    source, x = lopsided()
    model = cnna.train.prepare(source, x, "q2.6", first_core=first_core)
    graph = model.to_network().graph
    assert all(layer.is_integer for layer in graph.layers)
    assert graph.tensors[graph.outputs[0].tensor].format.bits == (8 if first_core else 16)
    shifted = [tensor.zero_points.any() for tensor in graph.tensors.values()]
    assert sum(shifted) == (0 if first_core else len(shifted) - 1)
    for inputs in (x, x * 3 - 2):  # the second saturates at both ends
        assert max(apart.mean() for apart in steps_apart(model, inputs)) < 0.05


@pytest.mark.filterwarnings("ignore::cnna.quantize.ExportWarning")
@pytest.mark.parametrize(
    ("fmt", "options"),
    [("q2.6", {}), ("q2.6", {"weight_bits": 4}), ("q2.14", {"weight_bits": 8, "dense_bits": 2})],
)
def test_the_untrained_network_is_the_exported_one(fmt, options):
    for source, x in (lopsided(), (toys.model(), X)):
        ours = cnna.train.prepare(source, x, fmt, **options).to_network()
        exported = cnna.export(source, x, fmt, **options)
        pairs = zip(ours.graph.weighted_layers, exported.graph.weighted_layers, strict=True)
        for layer, wanted in pairs:
            assert layer.weight_bits == wanted.weight_bits
            np.testing.assert_array_equal(layer.weights, wanted.weights)
        assert signal_to_noise(exported.predict(x), ours.predict(x)) > 45


def test_scales_with_zero_points_follow_their_values_within_their_clamps():
    source, x = lopsided()
    model = cnna.train.prepare(source, x, "q2.6")
    before = model.to_network().graph
    first, capped = model.convolutions[:2]
    first.kernel.assign(first.kernel * 3)
    first.bias.assign(first.bias * 3)
    for _ in range(40):
        model(x, training=True)
    after = model.to_network().graph
    for name, tensor in after.tensors.items():
        np.testing.assert_array_equal(tensor.zero_points, before.tensors[name].zero_points)
    growth = after.tensors[first.form.output].scale / before.tensors[first.form.output].scale
    assert 1.25 < growth < 3  # it moves a twentieth of the way in a step
    tensor = after.tensors[capped.form.output]
    assert ((127 - tensor.zero_points) * tensor.steps).max() == pytest.approx(6, rel=0.01)
    assert max(apart.mean() for apart in steps_apart(model, x)) < 0.05


def test_narrow_weights_learn_and_survive_a_keras_file(tmp_path):
    model = cnna.train.prepare(toys.model(), X, "q2.6", weight_bits=4, dense_bits=2)
    net = trained(model, epochs=4).to_network()
    assert np.mean(net.predict(X).argmax(axis=1) == Y) > 0.9
    assert model.get_layer("head").growth.numpy().all()
    *convolutions, dense = net.graph.weighted_layers
    assert set(np.unique(dense.weights)) == {-2, -1, 0, 1}
    assert min(layer.weights.min() for layer in convolutions) == -8
    assert max(layer.weights.max() for layer in convolutions) == 7
    assert max(apart.mean() for apart in steps_apart(model, X)) < 0.02

    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    wanted = reference.evaluate(net.graph, net.encode(X), keep_all=True)
    np.testing.assert_equal(loaded.integers(X), wanted)
    np.testing.assert_array_equal(*(trained(one, epochs=1)(X) for one in (model, loaded)))


def test_a_weight_that_strays_leaves_the_others_their_levels():
    model = cnna.train.prepare(toys.model(), X, dense_bits=4)
    kernel, before = model.get_layer("head").kernel, model.to_network().graph.layers[-1].weights
    push = np.zeros(kernel.shape, np.float32)
    push[0, 0, 0] = -100
    keras.optimizers.SGD(1.0).apply([push], [kernel])
    after = model.to_network().graph.layers[-1].weights
    before[:, 0, 0, 0] = 7
    np.testing.assert_array_equal(after, before)
