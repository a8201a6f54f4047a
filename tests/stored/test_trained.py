"""What earlier trainers stored opens, answers as it did, and trains on."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import cnna
from cnna.train import QuantizedModel
from tests.keras_models import keras

KINDS = {"version1": 6, "version2": 5, "second_release": 5}  # of layer, in each one's model


@pytest.fixture(params=KINDS)
def version(request, tmp_path, monkeypatch):
    stored = Path(__file__).parent / request.param / "training"
    monkeypatch.chdir(shutil.copytree(stored, tmp_path / "stored"))
    return request.param


def assert_answers(net, name):
    """The last layer is a softmax in float, which another processor may round otherwise."""
    with np.load("data.npz") as data, np.load("answers.npz") as answers:
        np.testing.assert_allclose(net.predict(data["x"]), answers[name], rtol=1e-5)


def test_a_trained_keras_file(version):
    model = keras.saving.load_model("trained.keras")
    assert isinstance(model, QuantizedModel) and not model.get_layer("conv0").trainable
    net = model.to_network()
    assert net.labels == ("a", "b", "c")
    assert len({layer.kind for layer in net.graph.layers}) == KINDS[version]
    assert_answers(net, "trained")
    assert model.optimizer.iterations == 6
    with np.load("data.npz") as data:
        model.train_on_batch(data["x"], data["y"])
        assert not np.array_equal(model(data["x"]), net.predict(data["x"]))


@pytest.mark.parametrize("epochs", [1, 2])
def test_a_checkpoint(cli, version, epochs):
    line = "train source.onnx --data data.npz -o net.cnna --format q2.6 --validation 0.25 --json"
    assert "differs in its --dense-bits" in cli(*line.split(), "--dense-bits", 4).refusal
    done = cli(*line.split(), "--epochs", epochs)
    assert "resuming after epoch 1" in done.err and "epoch 1 of" not in done.err
    assert [row["epoch"] for row in done.json["history"]] == list(range(epochs + 1))
    if epochs == 1:
        assert_answers(cnna.load("net.cnna"), "checkpoint")
