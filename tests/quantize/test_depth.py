"""An export's work grows no faster than the model's depth. Calls are counted, since time varies."""

import cProfile
import pstats

import pytest

import cnna
from tests.quantized_models import Quantized

pytestmark = pytest.mark.filterwarnings("ignore::cnna.ExportWarning")


def calls(blocks, is_quantized):
    m = Quantized()

    def rounded(x):
        return m.pair(x, 1 / 32) if is_quantized else x

    x = rounded(m.input(2, 2, 2))
    for _ in range(blocks):
        y = rounded(m.Conv(x, rounded(m.weights(2, 2, 1, 1) / 4)))
        x = rounded(m.Add(x, rounded(m.Mul(x, y))))
    profile = cProfile.Profile()
    profile.runcall(cnna.export, m.finish(x), m.samples(1)[0] / 100, "q2.6")
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize("is_quantized", [False, True])
def test_four_times_the_layers_take_four_times_the_calls(is_quantized):
    calls(1, is_quantized)  # imports make calls too
    assert calls(32, is_quantized) < 4.2 * calls(8, is_quantized)
