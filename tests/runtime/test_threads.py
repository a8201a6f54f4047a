"""Threads that share one Accelerator."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cnna
from tests.builder import Builder, same
from tests.runtime.test_accelerator import SMALL

PATIENCE_S = 120


def network(seed):
    b = Builder(seed, (4, 5, 5), samples=4)
    return b.finish(b.dense(b.host("tanh", [b.conv(b.input, 8, same(3))]), 6))


@pytest.fixture(params=["ref", "csim", "rtl"])
def accelerator(request):
    with cnna.Accelerator(backend=request.param, overrides=SMALL) as accelerator:
        yield accelerator


def together(*jobs):
    with ThreadPoolExecutor(len(jobs)) as threads:
        return [future.result(PATIENCE_S) for future in list(map(threads.submit, jobs))]


def test_each_gets_its_own_answer_beside_a_benchmark(accelerator):
    net, x = network(0)
    accelerator.load(net, batch=2)

    def asking(samples):
        def ask():
            for _ in range(5):
                np.testing.assert_array_equal(accelerator.predict(samples), net.predict(samples))

        return ask

    *_, result = together(
        *(asking(x[first:]) for first in range(4)), lambda: accelerator.benchmark(x, seconds=0.02)
    )
    assert result.samples >= 2


@pytest.mark.filterwarnings("ignore::cnna.RunWarning")
def test_each_gets_its_own_report(accelerator):
    net, x = network(0)
    accelerator.load(net)
    both_ran = threading.Barrier(2, timeout=PATIENCE_S)

    def clipped(samples):
        accelerator.predict(samples)
        both_ran.wait()
        return accelerator.report.input_saturated

    assert together(lambda: clipped(x * 0), lambda: clipped(x * 0 + 1e6)) == [0, 1]
    assert accelerator.report.input_saturated in (0, 1)  # for a thread that has run nothing


def test_load_and_close_wait_their_turn_and_get_it(accelerator):
    (first, x), (second, _) = network(0), network(1)
    possible = [net.predict(x[0]).tolist() for net in (first, second)]
    accelerator.load(first)
    answered = threading.Semaphore(0)

    def ask():
        with pytest.raises(cnna.CnnaError, match="no network is loaded"):
            while True:
                assert accelerator.predict(x[0]).tolist() in possible
                answered.release()

    def meddle():
        try:
            for net in (second, first) * 3:
                assert answered.acquire(timeout=PATIENCE_S)
                accelerator.load(net)
        finally:
            accelerator.close()

    together(ask, ask, ask, meddle)
