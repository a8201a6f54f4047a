from itertools import product

import numpy as np
import pytest

from cnna.compiler.layout import Fold, write_map
from cnna.compiler.program import Transfer
from cnna.graph import Window
from cnna.integers import ceil_div
from cnna.runtime.uploads import lay_out
from tests.folding import folded_values


@pytest.mark.parametrize(
    "window",
    [
        Window((7, 7), (2, 2), pads=(3, 3, 3, 3)),
        Window((3, 5), (1, 3), (2, 1), (0, 4, 5, 0)),
        Window((4, 2), (4, 2), (1, 3), (1, 0, 0, 2)),
    ],
)
@pytest.mark.parametrize(("channels", "kind"), [(3, np.int16), (2, np.int16), (1, np.int8)])
def test_every_fold_lands_as_the_compiler_defines_it(window, channels, kind):
    tensor = np.random.default_rng(0).integers(1, 99, (2, channels, 17, 14), np.int16)
    for factors in product(*(Fold.possible_factors(window, axis) for axis in (0, 1))):
        fold = Fold(window, factors, window.output_size(17, 14), (-128, 0, 127)[:channels])
        folded = folded_values(fold, tensor)
        ours, defined = np.zeros((2, ceil_div(folded.shape[1], 4), 2, *fold.folded_size, 4), kind)
        write_map(defined, folded)
        lay_out(Transfer("x", None, fold), tensor, ours)
        np.testing.assert_array_equal(ours, defined)
