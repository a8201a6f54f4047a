"""Writes the training folder of the version that is its argument.

Run it as a script, with its commit first on the path: 162455f for version1, d05ccdd for version2.
make_samples.py writes that of the second release.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import keras
import numpy as np
import onnx

import cnna
from cnna.train.checkpoint import Checkpoint
from tests.onnx_models import Model


def first_source():
    """Every kind of layer, and a batch norm that has seen no data."""
    m = Model()
    ones, zeros = np.ones(4), np.zeros(4)
    x = m.Relu(m.BatchNormalization(m.conv(m.input(1, 6, 6), 1, 4), ones, zeros, zeros, ones))
    x = m.LeakyRelu(m.Add(m.conv(x, 4, 4), x))
    small = m.Tanh(m.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2]))
    x = m.Concat(x, m.Resize(small, "", np.float32([1, 1, 2, 2])), axis=1)
    x = m.Flatten(m.AveragePool(x, kernel_shape=[3, 3], strides=[3, 3]))
    return m.finish(m.Softmax(m.Gemm(x, m.weights(3, 32), transB=1)))


def second_source():
    """Channels of unlike sizes, a clamp, a smooth activation and a gate."""
    m = Model()
    spread = np.float32([8, 1, 0.1, 2]).reshape(4, 1, 1, 1)
    x = m.Conv(m.input(1, 6, 6), m.weights(4, 1, 3, 3) * spread, pads=[1] * 4)
    x = m.Clip(x, 0.0, 6.0)
    y = m.Conv(x, m.weights(4, 4, 1, 1) * spread[::-1] / 4)
    y = m.Mul(y, m.Sigmoid(y))
    y = m.Mul(y, m.Sigmoid(m.conv(m.GlobalAveragePool(y), 4, 4)))
    x = m.Flatten(m.AveragePool(m.Concat(x, y, axis=1), kernel_shape=[3, 3], strides=[3, 3]))
    return m.finish(m.Softmax(m.Gemm(x, m.weights(3, 32), transB=1)))


def main(version):
    os.chdir(Path(__file__).parent / version / "training")
    onnx.save(first_source() if version == "version1" else second_source(), "source.onnx")
    y = np.arange(48) % 3
    x = np.random.default_rng(0).integers(4, size=(48, 1, 6, 6)).astype(np.float32) / 4
    x[np.arange(48), 0, 2 * y] += 1
    np.savez_compressed("data.npz", x=x, y=y)

    model = cnna.train.prepare("source.onnx", x, "q2.6", freeze="conv0", labels=["a", "b", "c"])
    model.compile(keras.optimizers.Adam(0.02), "sparse_categorical_crossentropy")
    model.fit(x, y, batch_size=8, verbose=0)
    model.save("trained.keras")

    save = Checkpoint.save
    Checkpoint.save = lambda state, path: (save(state, path), shutil.copy(path, "."))
    with tempfile.TemporaryDirectory() as folder:
        options = {"epochs": 1, "batch_size": 4, "learning_rate": 0.02, "validation": 0.25}
        net = cnna.train.fit("source.onnx", "data.npz", f"{folder}/net.cnna", "q2.6", **options)
    assert net.provenance["training"]["best_epoch"] == 1
    np.savez_compressed("answers.npz", trained=model(x), checkpoint=net.predict(x))


if __name__ == "__main__":
    main(sys.argv[1])
