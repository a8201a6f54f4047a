import numpy as np
import pytest

import cnna
from cnna.data import Accuracy, measure_accuracy, read_data_for
from cnna.errors import CnnaError
from tests.builder import Builder
from tests.onnx_models import Model


def echo(shape):
    b = Builder(0, shape)
    return b.finish(b.gather([b.input]))[0]


def dataset(tmp_path, net, x, y):
    np.savez(tmp_path / "d.npz", x=np.reshape(x, (len(y), *net.graph.inputs[0].shape)), y=y)
    return read_data_for(net, tmp_path / "d.npz")


def test_ranks_are_counted_across_batches(tmp_path):
    net, done = echo((10, 1, 1)), []
    data = dataset(tmp_path, net, np.tile(np.arange(10) / 10, 300), np.arange(300) % 10)
    assert measure_accuracy(net, data, progress=done.append) == Accuracy(300, 0.1, 0.5)
    assert done == [256, 300]


def test_equal_scores_are_not_all_right(tmp_path):
    net = echo((10, 1, 1))
    data = dataset(tmp_path, net, np.eye(10)[[0, 4, 5, 9]], [0, 4, 5, 9])
    assert measure_accuracy(net, data) == Accuracy(4, 1, 1)
    assert measure_accuracy(net, data, np.zeros_like) == Accuracy(4, 0.25, 0.5)


@pytest.mark.parametrize("sigmoid", [False, True])
def test_a_single_score_tells_two_classes_apart(tmp_path, sigmoid):
    m = Model()
    score = m.Gemm(m.input(1), [[1.0]])
    x = np.float32([[-2], [-0.25], [0], [0.25], [2]])
    net = cnna.export(m.finish(m.Sigmoid(score) if sigmoid else score), x, labels=["dog"])
    data = dataset(tmp_path, net, x, ["cat", "cat", "cat", "dog", "cat"])
    assert measure_accuracy(net, data) == Accuracy(5, 0.8, 1)
    assert any("logit" in note for note in data.notes) != sigmoid


def test_only_classifiers_have_an_accuracy(tmp_path):
    net = echo(shape := (3, 2, 2))
    with pytest.raises(CnnaError, match="one score for each"):
        measure_accuracy(net, dataset(tmp_path, net, np.zeros(shape), [0]))
