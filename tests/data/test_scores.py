import numpy as np
import pytest

from cnna.data.scores import Scoring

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
