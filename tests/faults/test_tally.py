import pytest

from cnna.faults.tally import interval


@pytest.mark.parametrize(
    ("hits", "tries", "expected"),
    [
        # Newcombe, Statistics in Medicine 17 (1998), table II, the score method.
        (81, 263, (0.2553, 0.3662)),
        (15, 148, (0.0624, 0.1605)),
        (0, 20, (0, 0.1611)),
        (1, 29, (0.0061, 0.1718)),
        (20, 20, (0.8389, 1)),
        (0, 0, (0, 1)),
    ],
)
def test_wilsons_interval(hits, tries, expected):
    assert interval(hits, tries) == pytest.approx(expected, abs=1e-4)
