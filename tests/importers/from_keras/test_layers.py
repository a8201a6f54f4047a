"""Keras models against Keras's own answers."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import cnna
from cnna.data import read_data_for
from cnna.errors import CnnaError
from cnna.graph import floats
from cnna.importers.from_keras.activations import ACTIVATIONS
from cnna.importers.from_keras.layers import TRAINING_ONLY
from cnna.importers.sources import import_model
from cnna.ops import Host
from tests.keras_models import (
    keras,
    layers,
    ops,
    random_model,
    randomized,
    samples_for,
    source_outputs,
)
from tests.quantize.test_accuracy import REQUIRED_DB, worst_db

FLOAT_DB = 90
KERAS_2 = Path(__file__).parent / "keras2"


def float_db(source, samples, expected):
    return worst_db(expected, floats.predict(import_model(source).graph, samples))


def host_ops(net):
    return {layer.op for layer in net.graph.layers if isinstance(layer, Host)}


@pytest.mark.parametrize("host", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_random_models(seed, host, tmp_path):
    model, samples = random_model(seed, host)
    expected = source_outputs(model, samples)
    path = tmp_path / ("model.keras" if seed % 2 == host else "model.h5")
    model.save(path)
    assert float_db(model, samples, expected) > FLOAT_DB
    net = cnna.export(path, samples)
    assert net.provenance["check"]["snr_db"] > FLOAT_DB
    assert worst_db(expected, net.predict(samples)) > REQUIRED_DB
    assert host or not host_ops(net)


def both(merge):
    return lambda x: merge([x, layers.Conv2D(4, 1)(x)])


STEPS = {
    **{name: layers.Activation(name) for name in ACTIVATIONS if name != "glu"},
    **{f"ops.{name}": getattr(ops, name) for name in ACTIVATIONS if hasattr(ops, name)},
    **{
        f"ops.{name}": lambda x, name=name: getattr(ops, name)(ops.abs(x) + 0.5)
        for name in ("exp", "log", "sqrt", "rsqrt", "reciprocal", "erf", "square", "negative")
    },
    **{
        f"ops.{name}": lambda x, name=name: getattr(ops, name)(x, axis=(1, -1), keepdims=True)
        for name in ("mean", "sum", "max", "min", "amax", "amin")
    },
    "function as activation": layers.Activation(ops.gelu),
    "layer as activation": layers.Conv2D(2, 1, activation=layers.LeakyReLU(0.3)),
    "threshold": layers.ReLU(1.0, 0.2, 0.3),
    "full PReLU": layers.PReLU(),
    "ELU": layers.ELU(0.5),
    "softmax over a map": layers.Softmax((1, 2)),
    "dense on a map": layers.Dense(3),
    "norm on rows": layers.BatchNormalization(axis=1),
    "LayerNormalization": layers.LayerNormalization(axis=(2, 3)),
    "GroupNormalization": layers.GroupNormalization(2),
    "UnitNormalization": layers.UnitNormalization(),
    "adapted": layers.Normalization(),
    "given": layers.Normalization(mean=[1, 2, 3, 4.0], variance=[4, 3, 2, 1.0], invert=True),
    "scalar": layers.Normalization(axis=None, mean=2.0, variance=3.0),
    "Rescaling": layers.Rescaling([1.0, 2.0, 3.0, 4.0], [0.0, 1.0, 0.0, -1.0]),
    "adaptive mean": layers.AdaptiveAveragePooling2D((3, 2)),
    "adaptive maximum": layers.AdaptiveMaxPooling2D(2),
    "CenterCrop": layers.CenterCrop(3, 5),
    "antialias": lambda x: ops.image.resize(x, (4, 3), antialias=True),
    "output padding": layers.Conv2DTranspose(2, 3, 2, "same", output_padding=1),
    "dilated transpose": layers.Conv2DTranspose(2, 3, dilation_rate=2),
    "TimeDistributed": layers.TimeDistributed(layers.Conv1D(2, 3)),
    "RepeatVector": lambda x: layers.RepeatVector(2)(layers.Flatten()(x)),
    "Minimum": both(layers.Minimum()),
    "gate of lower rank": lambda x: layers.Multiply()([x, layers.GlobalMaxPooling2D()(x)]),
    "Dot": lambda x: layers.Dot((1, 2), normalize=True)([x[:, 0, :4], x[:, 1]]),
    "where": lambda x: ops.where(x > 0.2, x, 1.0 / (2 + x**2)),
    "maximum": lambda x: ops.minimum(ops.maximum(0.1, x), np.float32([1, 2, 0.5, 3])),
    "matmul": lambda x: ops.matmul(x, np.arange(8, dtype=np.float32).reshape(4, 2)),
    "pools": lambda x: ops.average_pool(ops.max_pool(x, 2), (2, 3), 1, "same"),
    "slice": lambda x: ops.slice(x, (0, 1, 2, 0), (2, 3, 4, 2)),
    "normalize": ops.normalize,
    "stack": lambda x: ops.stack(ops.unstack(x, axis=-1)[::-1], axis=1),
    "axes": lambda x: ops.squeeze(ops.moveaxis(ops.expand_dims(ops.swapaxes(x, 1, 2), 1), 1, 3), 3),
    "reshape": lambda x: ops.reshape(ops.transpose(x, (0, 3, 1, 2)), (-1, 4, 48)),
    "repeats": lambda x: ops.tile(ops.repeat(x, 2, axis=1), (1, 1, 2, 1)),
    "roll": lambda x: ops.flip(ops.roll(x, 2, axis=1), axis=2),
    "pad": lambda x: ops.pad(x, [(0, 0), (1, 0), (0, 2), (0, 0)], constant_values=0.5),
    "cast": lambda x: ops.stop_gradient(ops.cast(x, "float32")),
}


@pytest.mark.parametrize("name", STEPS)
def test_each_spelling(name, tmp_path):
    given = keras.Input((6, 8, 4))
    model = randomized(keras.Model(given, STEPS[name](layers.Conv2D(4, 1)(given))))
    samples = samples_for(model, 2)
    expected = source_outputs(model, samples)
    model.save(tmp_path / "model.keras")
    imported = import_model(tmp_path / "model.keras")
    assert worst_db(expected, floats.predict(imported.graph, samples)) > FLOAT_DB
    assert worst_db(expected, imported.run_source(samples)) > FLOAT_DB


@pytest.mark.parametrize("kind", [kind for kind in TRAINING_ONLY if hasattr(layers, kind)])
def test_training_layers_do_nothing(kind):
    needs_rate = "Dropout" in kind or kind == "GaussianNoise"
    factors = {"RandomTranslation": 2, "RandomPosterization": 0, "RandomColorJitter": 0}
    arguments = [0.5] * factors.get(kind, needs_rate or kind.startswith("Random"))
    arguments = {"RandomFlip": [], "RandomPosterization": [4]}.get(kind, arguments)
    shape = (8, 3) if kind.endswith("1D") else (8, 8, 3)
    model = keras.Sequential([keras.Input(shape), getattr(layers, kind)(*arguments)])
    samples = [100 * samples_for(model, 2)[0]]
    assert float_db(model, samples, source_outputs(model, samples)) > FLOAT_DB


@pytest.mark.parametrize("policy", ["mixed_float16", "float16", "bfloat16"])
@pytest.mark.parametrize("suffix", ["", ".keras"])
def test_sixteen_bit_policies(policy, suffix, tmp_path):
    steps = [layers.Conv2D(4, 3, dtype=policy), layers.Dense(3, dtype=policy)]
    model = source = randomized(keras.Sequential([keras.Input((6, 6, 2)), *steps]))
    if suffix:
        model.save(source := tmp_path / f"model{suffix}")
    samples = samples_for(model)
    net = cnna.export(source, samples)
    assert net.provenance["check"]["snr_db"] > (FLOAT_DB if suffix else 30)
    assert worst_db(source_outputs(model, samples), net.predict(samples)) > 30


@pytest.mark.parametrize("suffix", ["", ".keras", ".h5"])
def test_named_ports_open_sizes_and_a_layer_shared_between_models(suffix, tmp_path):
    shared = layers.Conv2D(2, 3, padding="same")
    left, right = keras.Input((None, None, 2), name="l"), keras.Input((None, None, 2), name="r")
    inner = keras.Sequential([layers.Conv2D(2, 1), shared])
    outputs = {"sum": inner(left) + right, "alone": shared(right)}
    model = source = randomized(keras.Model({"right": right, "left": left}, outputs))
    if suffix:
        model.save(source := tmp_path / f"model{suffix}")
    rng = np.random.default_rng(0)
    x = {key: rng.normal(size=(4, 5, 7, 2)) for key in ("left", "right")}
    net = cnna.export(source, x)
    assert net.provenance["check"] or suffix == ".keras"  # which Keras itself cannot load again
    assert [port.name for port in net.graph.outputs] == ["alone", "sum"]
    assert worst_db([np.asarray(model(x)[key]) for key in ("alone", "sum")], net.predict(x)) > 60


@pytest.mark.parametrize("thawed", ["nothing", "a layer", "all but a layer"])
def test_a_frozen_base_in_an_hdf5_file(thawed, tmp_path):
    steps = [layers.Conv2D(2, 1), layers.BatchNormalization(), layers.Conv2D(2, 1)]
    base = keras.Sequential([keras.Input((4, 4, 2)), *steps])
    base.trainable = thawed == "all but a layer"
    steps[0 if base.trainable else 2].trainable = thawed == "a layer"
    model = randomized(keras.Sequential([keras.Input((4, 4, 2)), base, layers.Dense(2)]))
    model.save(tmp_path / "model.h5")
    samples = samples_for(model)
    assert float_db(tmp_path / "model.h5", samples, source_outputs(model, samples)) > FLOAT_DB
    assert cnna.export(tmp_path / "model.h5", samples).provenance["check"]


def test_a_fixed_batch_in_a_reshape():
    given = keras.Input((4, 2), batch_size=3)
    model = keras.Model(given, layers.Dense(2)(ops.reshape(given, (3, 8))))
    assert cnna.export(model, samples_for(model)).provenance["check"]["snr_db"] > FLOAT_DB


@pytest.mark.parametrize(
    "name", sorted(path.name for path in KERAS_2.iterdir() if path.suffix in (".h5", ".keras"))
)
def test_keras_2_files(name):
    with np.load((KERAS_2 / name).with_suffix(".npz")) as arrays:
        samples, expected = ([arrays[k] for k in arrays.files if k[0] == kind] for kind in "xy")
    assert float_db(KERAS_2 / name, samples, expected) > FLOAT_DB
    if name != "operators.h5":  # which needs tf_keras
        assert worst_db(expected, import_model(KERAS_2 / name).run_source(samples)) > FLOAT_DB


@pytest.mark.parametrize("suffix", ["", ".keras", ".h5"])
def test_the_layers_that_keras_applications_define_for_themselves(suffix, tmp_path):
    from keras.src.applications import convnext, inception_resnet_v2

    given = keras.Input((6, 6, 4))
    x = convnext.ConvNeXtBlock(4, drop_path_rate=0.1, name="block")(given)
    x = inception_resnet_v2.CustomScaleLayer(0.17)([x, layers.Conv2D(4, 1)(x)])
    model = source = randomized(keras.Model(given, x))
    model.get_layer("block_layer_scale").set_weights([np.float32([0.5, -1, 2, 1e-6])])
    if suffix:
        model.save(source := tmp_path / f"model{suffix}")
    samples = samples_for(model)
    net = cnna.export(source, samples)
    assert net.provenance["check"]["snr_db"] > FLOAT_DB
    assert worst_db(source_outputs(model, samples), net.predict(samples)) > REQUIRED_DB
    assert host_ops(net) == {"normalize"}


@pytest.mark.parametrize("suffix", ["", ".keras", ".h5"])
def test_a_users_own_layer_of_such_a_name_is_refused(suffix, tmp_path):
    class StochasticDepth(layers.Layer):
        def call(self, x):
            return 0.9 * x

    source = keras.Sequential([keras.Input((4, 2)), StochasticDepth()])
    if suffix:
        source.save(path := tmp_path / f"model{suffix}")
        source = path
    with pytest.raises(CnnaError, match="custom code"):
        import_model(source)


@pytest.mark.parametrize("suffix", ["", ".keras"])
def test_a_model_that_rescales_bytes_gets_them_unscaled(suffix, tmp_path):
    augment = keras.Sequential([layers.RandomFlip()])
    steps = [keras.Input((6, 6, 3)), augment, layers.Rescaling(1 / 255), layers.Conv2D(2, 3)]
    model = source = keras.Sequential(steps)
    if suffix:
        model.save(source := tmp_path / f"model{suffix}")
    pixels = np.random.default_rng(0).integers(256, size=(1, 6, 6, 3), dtype=np.uint8)
    Image.fromarray(pixels[0]).save(image := tmp_path / "image.png")
    net = cnna.export(source, image)
    found = net.predict(read_data_for(net, image).array())
    assert worst_db(source_outputs(model, [pixels.astype(np.float32)]), found) > REQUIRED_DB
    assert cnna.export(source, image, preprocessing="unit").preprocessing.scale == 1 / 255


@pytest.mark.parametrize(
    ("shape", "scale"), [((6, 6, 3), 2), ((6, 6, 2), 1 / 255), ((6,), 1 / 255)]
)
def test_other_rescalings_say_nothing_of_pixels(shape, scale):
    model = keras.Sequential([keras.Input(shape), layers.Rescaling(scale)])
    assert import_model(model).preprocessing is None


def test_an_adaptive_pool_with_uneven_windows_is_refused():
    with pytest.raises(CnnaError, match="does not divide"):
        import_model(keras.Sequential([keras.Input((7, 2)), layers.AdaptiveMaxPooling1D(3)]))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["MobileNetV2", "MobileNetV3Small"])
def test_keras_applications(name):
    make = getattr(keras.applications, name)
    model = randomized(make(input_shape=(32, 32, 3), weights=None, classifier_activation=None))
    net = cnna.export(model, [100 * samples_for(model, 4)[0]])
    assert net.provenance["check"]["snr_db"] > FLOAT_DB
    assert net.provenance["quality"]["snr_db"] > REQUIRED_DB
    assert host_ops(net) <= {"hard_swish", "multiply"}


def test_scaling_pixels_twice_gets_a_warning():
    model = keras.Sequential(
        [keras.Input((6, 6, 3)), layers.Rescaling(1 / 255), layers.Conv2D(2, 3)]
    )
    pixels = np.random.default_rng(0).integers(256, size=(4, 6, 6, 3), dtype=np.uint8)
    with pytest.warns(cnna.ExportWarning, match="scales them twice"):
        cnna.export(model, pixels, preprocessing="unit")
    assert not cnna.export(model, pixels).provenance["warnings"]
