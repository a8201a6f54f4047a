import pytest

import cnna
from tests.board.overlays import write_overlay
from tests.board.simulated import simulated_board
from tests.builder import Builder, same
from tests.cores import CONFIGS


@pytest.fixture
def board(tmp_path):
    with simulated_board(tmp_path / "root") as board:
        yield board


@pytest.fixture
def bitstream(board, tmp_path):
    return write_overlay(tmp_path / "my overlay", "ultra96v2", CONFIGS["4x8"])


@pytest.fixture
def accelerator(bitstream):
    with cnna.Accelerator(bitstream) as accelerator:
        yield accelerator


@pytest.fixture(scope="session")
def small():
    b = Builder(0, (4, 6, 6), samples=3)
    first = b.conv(b.input, 8, same(3), relu=True)
    return b.finish(b.dense(b.max_pool(b.conv(first, 8, same(3), residual=first)), 10))


@pytest.fixture(scope="session")
def heavy():
    """316 KiB of dense weights. The host's tanh shares a buffer with a result of the core's."""
    b = Builder(1, (4, 8, 8), samples=3)
    features = b.conv(b.input, 8, same(3), relu=True)
    hidden, side = b.dense(features, 248, relu=True), b.dense(features, 8)
    return b.finish(b.dense(b.gather([hidden, b.host("tanh", [side])]), 120))
