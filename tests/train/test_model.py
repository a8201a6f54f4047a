import numpy as np
import pytest

import cnna
from cnna.graph import floats, reference
from cnna.ops import Conv
from cnna.quantize.quality import signal_to_noise
from tests import cores, keras_models, onnx_models
from tests.keras_models import keras, layers
from tests.train import toys

X, Y = toys.samples()


def trained(model, epochs=2, **options):
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.01), loss, metrics=["accuracy"])
    model.fit(X, Y, batch_size=16, epochs=epochs, shuffle=False, verbose=0, **options)
    return model


def steps_apart(model, x):
    """For each fixed-point tensor, how far the training pass lies from the evaluation pass."""
    graph, tensors = model.to_network().graph, model.training_pass(x, learning=False)

    def in_steps(name):
        tensor, shape = graph.tensors[name], (-1, *[1] * (tensors[name].ndim - 2))
        counts = tensors[name].numpy() / tensor.steps.reshape(shape)
        return counts + tensor.zero_points.reshape(shape)

    def apart(name, integers):
        """A wide result magnifies what it inherits, so it counts in steps of the narrow format."""
        finer = 1 << graph.tensors[name].format.bits - graph.format.bits
        return np.abs(in_steps(name) - integers) / finer

    return [apart(name, integers) for name, integers in model.integers(x).items()]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fmt", "norm", "core"), [("q2.14", True, "default"), ("q2.6", False, "8x24-8bit")]
)
def test_what_was_trained_is_what_runs(fmt, norm, core, tmp_path):
    model = cnna.train.prepare(toys.model(norm), X, fmt, dense_bits=4)
    before = model.integers(X)
    trained(model, epochs=3).to_network().save(tmp_path / "net.cnna")
    net = cnna.load(tmp_path / "net.cnna")
    exported = reference.evaluate(net.graph, net.encode(X), keep_all=True)
    ours = model.integers(X)
    assert ours.keys() == exported.keys()
    for name, integers in ours.items():
        np.testing.assert_array_equal(integers, exported[name])
        assert name == "image" or not np.array_equal(integers, before[name])
    assert max(apart.mean() for apart in steps_apart(model, X)) < 0.5

    answers = model.predict(X, verbose=0)
    assert np.mean(answers.argmax(axis=1) == Y) > 0.9
    np.testing.assert_array_equal(answers, net.predict(X))
    with cores.driver_for(cores.CONFIGS[core]) as driver:
        cores.assert_exact(driver, net, X[:8])


@pytest.mark.parametrize("seed", range(9))
@pytest.mark.parametrize("family", [onnx_models, keras_models])
def test_the_training_pass_follows_the_reference_on_random_models(family, seed):
    import tensorflow as tf

    source, x = family.random_model(seed, host=seed % 2 == 0)
    fmt = ("q2.14", "q2.6", "q2.2")[seed % 3]
    bits = {3: 4, 6: 8, 7: 3}.get(seed)
    model = cnna.train.prepare(source, x, fmt, auto_scale=seed % 5 != 4, weight_bits=bits)
    # Float32 and a 16-bit multiplier settle some near ties differently, and later layers inherit.
    assert max(apart.mean() for apart in steps_apart(model, x)) < (2 if fmt == "q2.14" else 0.25)

    exact = keras.tree.flatten(model(x))
    with tf.GradientTape() as tape:
        outputs = keras.tree.flatten(model(x, training=True))
        loss = sum(tf.reduce_sum(y**2) for y in outputs)
    for y, wanted in zip(outputs, exact, strict=True):
        assert y.shape == wanted.shape
        assert signal_to_noise(wanted.numpy(), y.numpy()) > (55 if fmt == "q2.14" else 15)
    for gradient in tape.gradient(loss, model.trainable_weights):
        assert np.isfinite(gradient).all()


@pytest.mark.parametrize("auto_scale", [True, False])
def test_both_passes_round_and_saturate_alike_at_four_bits(auto_scale):
    model = cnna.train.prepare(toys.model(), X, "q2.2", auto_scale=auto_scale)
    loud = X * 6 - 3
    assert {-8, 7} <= set(model.integers(loud)["image"].ravel())
    assert max(np.mean(apart > 0.01) for apart in steps_apart(model, loud)) < 0.01


def test_weights_are_symmetric_and_scaled_only_when_asked():
    source = toys.model()
    source.get_layer("first").kernel.assign(source.get_layer("first").kernel * -100)
    plain, scaled = (
        cnna.train.prepare(source, X, "q2.6", auto_scale=auto) for auto in (False, True)
    )
    plain(X * 5, training=True)
    graph = plain.to_network().graph
    assert {tensor.scale for tensor in graph.tensors.values()} == {1.0}
    assert (graph.layers[0].weights.min(), graph.layers[0].weights.max()) == (-127, 127)
    assert (np.abs(scaled.to_network().graph.layers[0].weights).max(axis=(1, 2, 3)) == 127).all()


@pytest.mark.parametrize("fmt", ["q2.14", "q2.6"])
def test_scales_follow_growing_values_unless_frozen(fmt):
    model = cnna.train.prepare(toys.model(), X, fmt)
    before = model.scales.by_tensor()
    model.get_layer("head").kernel.assign(model.get_layer("head").kernel * 4)
    model.scales.trainable = False
    model(X, training=True)
    np.testing.assert_equal(model.scales.by_tensor(), before)
    model.scales.trainable = True
    for _ in range(15):
        model(X, training=True)
    after = model.scales.by_tensor()
    assert (after["image"] == before["image"]).all()
    assert 1.5 < after["head"].max() / before["head"].max() < 5


def test_fresh_batch_norms_learn_and_trained_ones_are_folded():
    keras.utils.set_random_seed(0)
    stack = [keras.Input(toys.SHAPE)]
    for _ in range(3):  # without its norms, this would pass on next to nothing
        tiny = keras.initializers.RandomNormal(stddev=1e-3)
        stack += [layers.Conv2D(4, 3, padding="same", kernel_initializer=tiny)]
        stack += [layers.BatchNormalization(), layers.ReLU()]
    source = keras.Sequential([*stack, layers.Flatten(), layers.Dense(3)])
    model = cnna.train.prepare(source, X)
    assert [part.norm is not None for part in model.convolutions] == [True] * 3 + [False]
    assert signal_to_noise(model(X).numpy(), model(X, training=True).numpy()) > 40
    net = trained(model, epochs=4).to_network()
    assert [type(layer) for layer in net.graph.layers] == [Conv] * 4
    assert np.mean(net.predict(X).argmax(axis=1) == Y) > 0.9

    seasoned = keras_models.randomized(toys.model(norm=True))
    model = cnna.train.prepare(seasoned, X)
    assert not any(part.norm for part in model.convolutions)
    assert signal_to_noise(seasoned(X).numpy(), floats.predict(model.float_graph(), [X])[0]) > 90


def test_a_new_head_trains_on_frozen_layers_and_survives_a_keras_file(tmp_path):
    import tensorflow as tf

    source = toys.model(norm=True, scores=7, activation="softmax")
    model = cnna.train.prepare(source, X, "q2.6", classes=3, freeze="*", labels=toys.CLASSES)
    before = [layer.weights for layer in model.float_graph().layers if hasattr(layer, "weights")]
    model.compile(keras.optimizers.SGD(0.1), "sparse_categorical_crossentropy")
    saver = keras.callbacks.ModelCheckpoint(tmp_path / "model.keras")
    data = tf.data.Dataset.from_tensor_slices((X, Y)).batch(20)
    options = {"validation_data": data, "callbacks": [saver], "shuffle": False, "verbose": 0}
    history = model.fit(data, epochs=2, **options).history
    assert history["val_loss"][1] < history["val_loss"][0]
    after = [layer.weights for layer in model.float_graph().layers if hasattr(layer, "weights")]
    assert list(map(np.array_equal, before, after)) == [True, True, False]

    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert isinstance(loaded, cnna.train.QuantizedModel)
    assert not loaded.get_layer("first").trainable
    assert loaded.to_network().labels == toys.CLASSES
    np.testing.assert_array_equal(loaded.to_network().predict(X), model(X))


def test_a_built_in_model_gets_a_head_for_the_users_classes():
    from cnna.importers.sources import import_model
    from cnna.quantize.inputs import size_hints
    from cnna.train.untrained import with_new_head

    source = import_model("zoo:vgg16", random_weights=True, hints=size_hints("32x32x3", None)).graph
    graph, _ = with_new_head(source, 10, seed=0)
    assert graph.layers[:-2] == source.layers[:-2]
    (scores,) = floats.predict(graph, [np.ones((1, 32, 32, 3))])
    assert scores.shape == (1, 10)
    assert scores.sum() == pytest.approx(1)


def test_refusals():
    source = toys.model()
    with pytest.raises(cnna.CnnaError, match="cannot freeze 'frist'.*'first', 'second', 'head'"):
        cnna.train.prepare(source, X, freeze=["frist"])
    with pytest.raises(cnna.CnnaError, match="cannot get a new head"):
        cnna.train.prepare(keras.Model(source.input, source.layers[1].output), X, classes=2)
    model = cnna.train.prepare(source, X)
    with pytest.raises(cnna.CnnaError, match="to_network"):
        cnna.export(model, X)
    model.get_layer("head").bias.assign(np.full(3, np.nan))
    with pytest.raises(cnna.CnnaError, match="NaN.*Lower the learning rate"):
        model.to_network()


@pytest.mark.slow
@pytest.mark.parametrize(("fmt", "core"), [("q2.14", "4x8"), ("q2.6", "8x24-8bit")])
def test_gates_curves_and_moves_are_trained_as_they_run(fmt, core):
    keras.utils.set_random_seed(0)
    image = keras.Input(toys.SHAPE)
    fine = layers.Conv2D(8, 3, padding="same", activation="silu")(image)
    y = layers.Conv2D(8, 3, 2, "same", activation="hard_silu")(fine)
    gate = layers.GlobalAveragePooling2D(keepdims=True)(y)
    y = y * layers.Conv2D(8, 1, activation="sigmoid")(gate)
    doubled = [layers.Conv2DTranspose(4, 2, 2), layers.UpSampling2D(interpolation="bilinear")]
    y = layers.Concatenate()([fine, *(layer(y) for layer in doubled)])
    y = layers.Conv2D(4, 3, 2, activation="tanh")(layers.Activation("gelu")(y))
    source = keras.Model(image, layers.Dense(3)(layers.Flatten()(y)))

    model = trained(cnna.train.prepare(source, X, fmt), epochs=4)
    net, ours = model.to_network(), model.integers(X)
    np.testing.assert_equal(ours, reference.evaluate(net.graph, net.encode(X), keep_all=True))
    # The tanh has no headroom, so its fine steps magnify the near ties that it inherits.
    assert max(apart.mean() for apart in steps_apart(model, X)) < (5 if fmt == "q2.14" else 0.75)
    answers = model.predict(X, verbose=0)
    assert np.mean(answers.argmax(axis=1) == Y) > 0.9
    np.testing.assert_array_equal(answers, net.predict(X))
    with cores.driver_for(cores.CONFIGS[core]) as driver:
        cores.assert_exact(driver, net, X[:2], keep_all=False)
        assert driver.program.starts == 1


def test_a_curve_whose_own_steps_overflow_has_finite_gradients():
    import tensorflow as tf

    m = onnx_models.Model()
    y = m.Conv(m.input(3, 4, 4), m.weights(4, 3, 1, 1) * 100)
    source, (x,) = m.finish(m.conv(m.Div(y, m.Add(m.Exp(m.Neg(y)), 1.0)), 4, 2)), m.samples()
    model = cnna.train.prepare(source, x)
    with tf.GradientTape() as tape:
        outputs = model(x, training=True)
    assert signal_to_noise(model(x).numpy(), outputs.numpy()) > 55
    assert all(np.isfinite(g).all() for g in tape.gradient(outputs, model.trainable_weights))
