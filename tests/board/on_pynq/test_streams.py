"""Streams and several networks, where the CPU's view of memory and the core's differ."""

import numpy as np
import pytest

import cnna
from tests.board.memory import Pool
from tests.board.on_pynq.test_failures import KIB, assert_works, ctrl_c, in_the_next_run


def test_a_second_network_runs_in_the_loop_over_a_paged_one(board, accelerator, small, heavy):
    board.pool = Pool([size * KIB for size in (60, 44, 36, 28, 20, 12, 8, 8)])
    second = accelerator.add(small[0])
    accelerator.load(heavy[0])
    for frame, y in zip(heavy[1], accelerator.stream(heavy[1]), strict=True):
        np.testing.assert_array_equal(y, heavy[0].predict(frame))
        assert_works(second, small)
    assert accelerator.report.paging.copy_s > 0 and second.report.paging is None
    taken = set(board.pool.blocks)
    with pytest.raises(cnna.CnnaError, match="networks beside it hold"):
        accelerator.add(heavy[0])
    assert set(board.pool.blocks) == taken
    assert_works(accelerator, heavy)
    accelerator.close()
    assert not board.pool.blocks


@pytest.mark.parametrize("like_hls", [False, True])
def test_a_stream_that_ends_early_leaves_the_core_idle(board, bitstream, small, like_hls):
    board.like_hls = like_hls
    with cnna.Accelerator(bitstream) as accelerator:
        accelerator.load(small[0])
        for _ in accelerator.stream(small[1]):
            assert not board.idle
            break
        assert board.idle
        with pytest.raises(KeyboardInterrupt):
            for _ in accelerator.stream(small[1]):
                in_the_next_run(board, "sleep", ctrl_c)
        assert board.idle
        kept = accelerator.stream(small[1])
        np.testing.assert_array_equal(next(kept), small[0].predict(small[1][0]))
    assert board.idle and not board.pool.blocks and board.downloads == 1
