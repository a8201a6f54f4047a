from dataclasses import replace

import numpy as np
import pytest

from cnna.errors import CnnaError
from cnna.graph import Format, Graph, Port, Tensor
from cnna.network import Network, Preprocessing
from cnna.ops import Host, Upsample
from tests.builder import Builder

Q2_14 = Format(2, 14)


def channels_last():
    """Doubles the rows of a (4, 5, 3) image."""
    graph = Graph(
        Q2_14,
        {"a": Tensor.fixed((3, 4, 5), Q2_14, 1.0), "b": Tensor.fixed((3, 8, 5), Q2_14, 1.0)},
        (Upsample("up", "upsample", ("a",), "b", (2, 1)),),
        (Port("image", "a", (4, 5, 3), (2, 0, 1)),),
        (Port("tall", "b", (8, 5, 3), (2, 0, 1)),),
    )
    return Network(graph)


def two_inputs():
    ports = {name: Port(name, name, (2,), (0,)) for name in "abc"}
    tensors = {"a": Tensor.fixed((2,), Q2_14, 4.0), "b": Tensor((2,)), "c": Tensor((2,))}
    divide = Host("c", "divide", ("a", "b"), "c")
    return Network(
        Graph(Q2_14, tensors, (divide,), (ports["a"], ports["b"]), (ports["c"], ports["a"]))
    )


X = np.arange(120).reshape(2, 4, 5, 3) / 64


@pytest.mark.parametrize("x", [X, X.tolist(), [X], {"image": X}, X.astype(">f2"), X.copy("F")])
def test_answers_come_in_the_source_layout(x):
    y = channels_last().predict(x)
    assert y.dtype == np.float32
    np.testing.assert_array_equal(y, X.repeat(2, axis=1))


def test_one_sample_may_leave_out_its_axis():
    np.testing.assert_array_equal(channels_last().predict(X[1]), X[1:].repeat(2, axis=1))


def test_inputs_round_and_saturate():
    x = np.zeros((4, 5, 3))
    x[0, :, 0] = [1e30, -1e30, 2**-15, -(2**-15), 1]
    assert channels_last().encode(x)["a"][0, 0, 0].tolist() == [32767, -32768, 1, 0, 16384]


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.zeros((2, 3, 4, 5)), r"\(2, 3, 4, 5\).*\(N, 4, 5, 3\).*channels-first"),
        (np.zeros((2, 5, 3, 4)), "channels-last"),
        (np.zeros((2, 1, 4, 5, 3)), r"reshape\(-1, 4, 5, 3\)"),
        (np.zeros((2, 60)), "own size and layout"),
        (1.0, r"shape \(\)"),
        (np.zeros((0, 4, 5, 3)), "empty"),
        (np.where(X > 1.5, np.nan, X), "NaN or infinity, first in sample 1"),
        (np.where(X == 0, -np.inf, X), "NaN or infinity, first in sample 0"),
        (X.astype(complex), "real numbers"),
        ("cat.jpg", "real numbers"),
        ({"x": X}, "the network's are"),
    ],
)
def test_bad_samples_are_named(x, message):
    with pytest.raises(CnnaError, match=message):
        channels_last().predict(x)


def test_several_inputs_and_outputs():
    net, a, b = two_inputs(), np.array([[6, 3]]), np.array([[2, 4]])
    for x in ([a, b], {"b": b, "a": a}):
        assert [y.tolist() for y in net.predict(x)] == [[[3, 0.75]], [[6, 3]]]
    with pytest.raises(CnnaError, match="has 2 inputs"):
        net.predict(a)
    with pytest.raises(CnnaError, match=r"\[1, 2\] samples"):
        net.predict([a, b.repeat(2, axis=0)])


def test_a_host_result_that_is_no_number_is_stored_as_zero():
    net = two_inputs()
    graph = replace(net.graph, tensors=net.graph.tensors | {"c": Tensor.fixed((2,), Q2_14, 1.0)})
    y, _ = Network(graph).predict([np.array([0, -1]), np.zeros(2)])
    assert y.tolist() == [[0, -2]]


def test_labels_and_preprocessing_must_fit():
    b = Builder(0, (3, 4, 5))
    net, _ = b.finish(b.dense(b.input, 2))
    assert repr(net) == "<Network q2.14: (3, 4, 5) -> (2, 1, 1), 1 layer, 120 MACs>"
    assert replace(net, labels=["cat", "dog"]).labels == ("cat", "dog")
    for labels in (["cat"], ["cat", "dog", "hen"]):
        with pytest.raises(CnnaError, match="one label for each score"):
            replace(net, labels=labels)
    with pytest.raises(CnnaError, match=r"shape \(4, 5, 3\), but the network takes \(3, 4, 5\)"):
        replace(net, preprocessing=Preprocessing((4, 5)))
