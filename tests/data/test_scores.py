import numpy as np
import pytest

import cnna
from cnna.data.scores import Scoring
from tests.quantized_models import Quantized

PETS = ("cat", "dog")


@pytest.mark.parametrize(
    ("threshold", "output", "labels", "best"),
    [
        (0.5, 0.75, PETS, (1, "dog", 0.75)),
        (0.5, 0.125, PETS, (0, "cat", 0.875)),
        (0.0, -3.0, PETS, (0, "cat", 3.0)),
        (0.5, 0.75, None, (1, "output", 0.75)),
        (0.0, -3.0, ("depth",), (0, "depth", -3.0)),
    ],
)
def test_a_single_score_is_given_as_that_of_the_class_named(threshold, output, labels, best):
    assert Scoring(2, threshold).best(np.float32([output]), labels) == [best]


@pytest.mark.parametrize("format", ["q2.6", "q2.14"])
@pytest.mark.parametrize("sigmoid", [True, False])
def test_a_quantized_models_single_score_parts_the_classes_where_its_logit_does(format, sigmoid):
    m = Quantized()
    weights = m.DequantizeLinear(np.int8([[64, -64]]), np.array(1 / 64, np.float32))
    y = m.pair(m.Gemm(m.pair(m.input(2), 1 / 16), weights, transB=1), 1 / 16)
    if sigmoid:
        y = m.pair(m.Sigmoid(y), 1 / 256, -128)
    net = cnna.export(m.finish(y), format=format)
    scoring = Scoring.of(net.graph, "")
    scores = scoring.scores(net.predict(np.float32([[0, 1], [1, 0]])))
    assert scores.argmax(axis=1).tolist() == [0, 1] and bool(scoring.notes) is not sigmoid
