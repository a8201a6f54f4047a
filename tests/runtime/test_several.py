"""`add`: several networks on one core, and in one pool."""

import numpy as np
import pytest

import cnna
from cnna.graph import Format
from cnna.report.display import MIB
from tests.builder import Builder, same
from tests.runtime.test_streams import accelerator, core_of, on_a_core  # noqa: F401
from tests.runtime.test_threads import network

# ruff: noqa: F811


def heavy(seed):
    """256 KiB of weights."""
    b = Builder(seed, (4, 8, 8), samples=3)
    return b.finish(b.dense(b.conv(b.input, 8, same(3), relu=True), 256))


def assert_works(loaded, case):
    net, x = case
    np.testing.assert_equal(loaded.predict(x), net.predict(x))


def mapped(accelerator):
    return sum(-(-len(a) // 4096) * 4096 for a in core_of(accelerator)._mapped.values())


def test_each_has_its_own_answers_report_and_life(accelerator):
    cases = [network(0), heavy(1), network(2)]
    second = accelerator.add(cases[1][0], batch=2)
    with pytest.raises(cnna.CnnaError, match="no network is loaded"):
        accelerator.predict(cases[1][1])
    for case in cases[0], cases[2]:
        accelerator.load(case[0])
        assert_works(accelerator, case)
        assert_works(second, cases[1])
        assert accelerator.report.macs == case[0].graph.total_macs != second.report.macs
    with accelerator.add(cases[0][0]) as third:
        assert third.benchmark(seconds=0.01).report.macs == cases[0][0].graph.total_macs
    third.close()
    with pytest.raises(cnna.CnnaError, match="no longer loaded"):
        third.predict(cases[0][1])
    assert_works(accelerator, cases[2])
    assert_works(second, cases[1])
    accelerator.close()
    with pytest.raises(cnna.CnnaError, match="no longer loaded"):
        second.stream([])


def test_networks_come_run_and_go_within_the_loop_over_a_stream(accelerator):
    (net, x), other = heavy(0), network(1)
    accelerator.load(net, pool_mib=0.15)
    for frame, y in zip(x, accelerator.stream(x), strict=True):
        np.testing.assert_equal(y, net.predict(frame))
        with accelerator.add(other[0]) as second:
            assert_works(second, other)
    second = accelerator.add(other[0])
    for frame, y in zip(other[1], second.stream(other[1]), strict=True):
        np.testing.assert_equal(y, other[0].predict(frame))
        accelerator.load(net)


@on_a_core
def test_the_pool_is_shared(accelerator):
    first, other, pool = heavy(0), heavy(1), 0.45
    accelerator.load(first[0], pool_mib=pool)
    alone = mapped(accelerator)
    second = accelerator.add(other[0], pool_mib=pool)
    both = mapped(accelerator)
    assert alone < both <= pool * MIB < 2 * alone
    with pytest.raises(cnna.CnnaError, match=r"no such room free.* beside it hold 0\.4\d MiB"):
        accelerator.add(other[0], pool_mib=pool)
    assert mapped(accelerator) == both
    assert_works(accelerator, first)
    assert_works(second, other)
    assert accelerator.report.paging is None and second.report.paging.used_bytes == both - alone
    second.close()
    assert mapped(accelerator) == alone


def test_a_simulated_core_is_shared_if_its_words_are_wide_enough():
    b = Builder(0, (4, 5, 5), Format(2, 6), samples=2)
    narrow, wide = b.finish(b.conv(b.input, 8)), network(0)
    with cnna.Accelerator(backend="csim") as accelerator:
        accelerator.load(wide[0])
        with accelerator.add(narrow[0]) as second:
            assert_works(second, narrow)
            assert second.report.config.word_bits == 16
        accelerator.load(narrow[0])
        with pytest.warns(cnna.RunWarning, match="core of its own") as caught:
            second = accelerator.add(wide[0])
        assert caught[0].filename == __file__
        assert_works(second, wide)
        assert_works(accelerator, narrow)
