"""Keras files as they really come: old, renamed, cut, foreign, or holding code."""

import json
import zipfile

import h5py
import numpy as np
import pytest

import cnna
from cnna.errors import CheckError, CnnaError
from cnna.graph import floats
from cnna.importers.from_keras.layers import LAYERS
from cnna.importers.sources import import_model
from tests.keras_models import keras, layers, ops, randomized, samples_for

X = np.random.default_rng(0).normal(size=(4, 6, 6, 2))


@pytest.fixture(scope="module")
def model():
    steps = [layers.Conv2D(3, 3), layers.ReLU(6.0), layers.Flatten(), layers.Dense(2)]
    return randomized(keras.Sequential([keras.Input((6, 6, 2)), *steps]))


def saved(model, path, change=None):
    """`change` edits the config in place."""
    model.save(path)
    if change and path.suffix == ".h5":
        with h5py.File(path, "r+") as file:
            change(config := json.loads(file.attrs["model_config"]))
            file.attrs["model_config"] = json.dumps(config)
    elif change:
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        change(config := json.loads(members["config.json"]))
        with zipfile.ZipFile(path, "w") as archive:
            for name, data in {**members, "config.json": json.dumps(config)}.items():
                archive.writestr(name, data)
    return path


def refusal(source, *args):
    with pytest.raises(CnnaError) as caught:
        cnna.export(source, *args)
    return str(caught.value)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("h5", "NET.HDF5"),
        ("h5", "old.keras"),
        ("h5", "best.weights.h5"),
        ("h5", "checkpoint"),
        ("keras", "NET.KERAS"),
        ("keras", "misnamed.h5"),
    ],
)
def test_the_content_decides_the_kind(model, kind, name, tmp_path):
    net = cnna.export(saved(model, tmp_path / f"m.{kind}").rename(tmp_path / name), X)
    assert net.provenance["check"]
    np.testing.assert_array_equal(net.predict(X), cnna.export(model, X).predict(X))


def test_a_sequential_model_of_keras_2_2(model, tmp_path):
    def as_of_old(config):
        _, *config["config"] = config["config"]["layers"]
        for layer in config["config"]:
            del layer["config"]["dtype"]
        config["config"][0]["config"]["batch_input_shape"] = [None, 6, 6, 2]
        config["config"][1]["config"]["max_value"] = {"type": "ndarray", "value": 6.0}

    path = saved(model, tmp_path / "m.h5", as_of_old)
    with h5py.File(path, "r+") as file:
        file.attrs["keras_version"] = np.bytes_("2.2.0")
    net = cnna.export(path, X)
    assert net.provenance["check"]
    np.testing.assert_array_equal(net.predict(X), cnna.export(model, X).predict(X))


def test_graph_nodes_of_tensorflow_2_0(tmp_path):
    given = keras.Input((6, 6, 2), name="x")
    model = keras.Model(given, layers.Identity(name="y")(given))

    def as_a_node(config):
        node = {"name": "y", "node_def": {"op": "Sub"}, "constants": {"0": [1.0, 2.0]}}
        config["config"]["layers"][1].update(
            class_name="TensorFlowOpLayer", config=node, inbound_nodes=[[["x", 0, 0, {}]]]
        )

    path = saved(model, tmp_path / "m.h5", as_a_node)
    with h5py.File(path, "r+") as file:
        file.attrs["keras_version"] = "2.2.4-tf"
    (y,) = floats.predict(import_model(path).graph, [X])
    np.testing.assert_allclose(y, [1, 2] - X, atol=1e-6)


@pytest.mark.parametrize(
    ("attribute", "value", "fault"),
    [("keras_version", "1.2.2", "Keras 1.2.2"), ("backend", "theano", "Theano")],
)
def test_files_with_other_conventions_are_refused(model, attribute, value, fault, tmp_path):
    with h5py.File(path := saved(model, tmp_path / "m.h5"), "r+") as file:
        file.attrs[attribute] = value
    assert fault in refusal(path, X)


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_cut_files_are_refused(model, name, tmp_path):
    path = saved(model, tmp_path / name)
    data = path.read_bytes()
    for length in (1, 8, 100, len(data) // 2, len(data) - 10):
        path.write_bytes(data[:length])
        assert "damaged" in refusal(path, X)
    path.write_bytes(b"")
    assert "empty" in refusal(path, X)


@pytest.mark.slow
def test_a_file_that_hangs_the_library_is_refused(model, tmp_path):
    """In the heap of its strings, free space of no length is read again and again."""
    path = saved(model, tmp_path / "m.h5")
    data = bytearray(path.read_bytes())
    first_object = data.index(b"GCOL") + 16
    data[first_object : first_object + 16] = bytes(16)
    path.write_bytes(data)
    assert "damaged" in refusal(path, X)


def test_lora_is_refused_in_hdf5_and_the_mend_works(tmp_path):
    tuned = keras.Sequential([keras.Input((6, 6, 2)), layers.Conv2D(3, 3, lora_rank=2)])
    path = saved(randomized(tuned), tmp_path / "m.h5")
    assert "LoRA" in refusal(path, X)
    net = cnna.export(saved(keras.saving.load_model(path), tmp_path / "m.keras"), X)
    np.testing.assert_allclose(net.predict(X), tuned.predict(X, verbose=0), atol=5e-3)


def test_foreign_files_are_refused(tmp_path, cli):
    (tmp_path / "page.h5").write_text("<html>Not found</html>")
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file["x"] = X
    with zipfile.ZipFile(tmp_path / "other.keras", "w") as archive:
        archive.writestr("data.pkl", "")
    for path in list(tmp_path.iterdir()):
        assert "not a Keras model" in cli("export", path, "-o", tmp_path / "n.cnna").refusal
    (tmp_path / "saved_model.pb").touch()
    assert "SavedModel" in refusal(tmp_path)


def test_weights_alone_are_refused(model, tmp_path):
    model.save_weights(tmp_path / "m.weights.h5")
    assert "weights, but no model" in refusal(tmp_path / "m.weights.h5")


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_any_missing_or_wrong_part_of_a_config_gives_a_message_or_the_right_answer(name, tmp_path):
    given = keras.Input((6, 6, 2))
    model = randomized(keras.Model(given, layers.Conv2D(2, 3, activation="relu")(given) * 2))
    for value in (None, [], "?", -1, {"class_name": 1}):
        for place in range(3):
            for key in ("class_name", "config", "inbound_nodes"):

                def spoil(config, place=place, key=key, value=value):
                    config["config"]["layers"][place][key] = value

                try:
                    net = cnna.export(saved(model, tmp_path / name, spoil), X)
                except CnnaError:
                    continue
                np.testing.assert_allclose(net.predict(X), model(X), atol=0.01)


class Doubling(layers.Layer):
    def call(self, x):
        return 2 * x


def cubed(x):
    return x**3


@pytest.mark.parametrize("name", [None, "m.keras", "m.h5"])
def test_one_message_lists_all_that_runs_nowhere(name, tmp_path):
    given = keras.Input((6, 6, 2))
    x = layers.Dropout(0.5, name="always")(given, training=True)
    x = keras.Sequential([layers.Lambda(lambda x: x + 1, name="plus")])(x)
    x = layers.Conv2D(2, 1, activation=cubed, name="odd")(Doubling(name="twice")(x))
    x = layers.UpSampling2D(interpolation="bicubic", name="up")(ops.cumsum(x, axis=1))
    model = keras.Model(given, layers.LSTM(2, name="memory")(layers.Reshape((-1, 2))(x)))
    message = refusal(saved(model, tmp_path / name) if name else model, X)
    assert "7 layers" in message
    for part in ("'always'", "'plus' (Lambda)", "'twice' (Doubling)", "'cubed'", "cumsum"):
        assert part in message
    assert "bicubic" in message and "'memory' (LSTM)" in message


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_modules_that_a_file_names_are_never_imported(model, name, tmp_path, monkeypatch):
    marker = tmp_path / "imported"
    (tmp_path / "users_module.py").write_text(f"open({str(marker)!r}, 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    theirs = {"module": "users_module", "class_name": "Thing", "config": {}}

    def name_it(config):
        config["compile_config"] = {"optimizer": theirs}
        config["config"]["layers"][1]["config"].update(kernel_initializer=theirs, dtype=theirs)

    assert cnna.export(saved(model, tmp_path / name, name_it), X).provenance["check"]
    assert not marker.exists()


def test_a_subclass_of_a_layer_is_not_taken_for_that_layer():
    class Dense(layers.Dense):
        def call(self, x):
            return super().call(x) + 1

    assert "custom code" in refusal(keras.Sequential([keras.Input((3,)), Dense(2)]))


def test_models_without_a_graph_are_refused():
    class Network(keras.Model):
        def call(self, x):
            return x

    assert "subclass" in refusal(Network())
    assert "not built" in refusal(keras.Sequential([layers.Dense(2)]))


def test_mixing_samples_is_refused():
    given = keras.Input((3,))
    assert "mixes the samples" in refusal(keras.Model(given, given - ops.mean(given, axis=0)))


def test_sizes_past_the_limit_are_refused(model, tmp_path):
    def enlarge(config):
        config["config"]["layers"][0]["config"]["batch_shape"] = [None, 10**6, 10**6, 2]

    assert "past the limit" in refusal(saved(model, tmp_path / "m.keras", enlarge))


@pytest.mark.parametrize("name", [None, "m.keras", "m.h5"])
def test_a_wrong_import_stops_the_export(model, name, tmp_path, monkeypatch):
    monkeypatch.setitem(LAYERS, "ReLU", lambda layer, x: x)
    with pytest.raises(CheckError, match="differs from Keras"):
        cnna.export(saved(model, tmp_path / name) if name else model, samples_for(model))


def with_setting(model, path, layer, **settings):
    return saved(model, path, lambda it: it["config"]["layers"][layer]["config"].update(settings))


def test_a_data_format_is_read_as_keras_reads_it(model, tmp_path):
    net = cnna.export(with_setting(model, tmp_path / "m.keras", 3, data_format="CHANNELS_FIRST"), X)
    assert net.provenance["check"]["against"] == "Keras"
    path = with_setting(model, tmp_path / "m.keras", 3, data_format="first")
    assert "its data_format is 'first'" in refusal(path, X)


def test_an_input_of_infinite_size(model, tmp_path):
    path = with_setting(model, tmp_path / "m.keras", 0, batch_shape=[None, np.inf, 6, 2])
    assert "is damaged" in refusal(path, X)


def test_a_member_that_cannot_be_unpacked(tmp_path):
    path = tmp_path / "m.keras"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_LZMA) as archive:
        archive.writestr("config.json", json.dumps(list(range(200))))
    whole = path.read_bytes()
    path.write_bytes(whole[:50] + b"\xff" * 16 + whole[66:])
    assert "is damaged" in refusal(path)


def test_settings_that_are_missing_mean_what_they_do_in_keras(tmp_path):
    model = keras.Sequential([keras.Input((6, 6, 2)), layers.UpSampling2D(), layers.Softmax()])
    path = saved(
        model, tmp_path / "m.keras", lambda it: it["config"]["layers"][1]["config"].pop("size")
    )
    assert cnna.export(path, X).predict(X).shape == (4, 12, 12, 2)
    assert "it has no axis" in refusal(with_setting(model, path, 2, axis=None), X)
