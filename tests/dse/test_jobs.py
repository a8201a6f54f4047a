import pickle
from concurrent.futures import Future
from functools import partial

import numpy as np
import pytest

from cnna.dse import jobs, measure
from cnna.dse.excerpt import excerpt
from cnna.dse.jobs import Job
from cnna.dse.measurements import Failure
from cnna.dse.workload import Net, load_nets
from cnna.graph import Format, Tensor, reference
from cnna.graph.validate import validate
from cnna.report.estimate import estimate_report
from cnna.workers import process
from cnna.workers.edition import cnna_edition
from tests.builder import Builder, same
from tests.cores import CONFIGS
from tests.random_networks import random_network

SMALL = CONFIGS["4x8"]


@pytest.mark.parametrize("seed", range(20))
def test_an_excerpt_is_a_valid_network(seed):
    graph = random_network(seed, Format(2, 6 if seed % 2 else 14), varied=True)[0].graph
    small = excerpt(graph, SMALL)
    validate(small)
    assert {layer.name for layer in small.layers} <= {layer.name for layer in graph.layers}


def test_an_excerpt_keeps_zero_points_wide_results_and_narrow_weights():
    b = Builder(0, (3, 9, 9), Format(2, 6), samples=1)
    b.tensors[b.input] = Tensor.fixed((3, 9, 9), b.fmt, 1.0, [-128, 0, 5])
    b.dense(b.dense(b.conv(b.input, 8, same(3), weight_bits=4), 50), 3)
    small = excerpt(b.finish(b.widened())[0].graph, SMALL)
    logits, _, conv = small.layers
    assert small.tensors[logits.output].format.bits == 16
    assert small.tensors[conv.inputs[0]].zero_points.tolist() == [-128, 0, 5]
    assert conv.weight_bits == 4


def test_an_excerpt_is_small_whatever_the_network():
    b = Builder(0, (200, 40, 40), samples=1)
    graph = b.finish(b.dense(b.max_pool(b.conv(b.input, 64, same(3))), 50))[0].graph
    small = excerpt(graph, SMALL)
    assert [layer.op for layer in small.layers] == ["conv", "dense", "maxpool"]
    assert estimate_report(small, SMALL).cycles < 10_000


def test_an_estimate_needs_no_weights():
    b = Builder(0, (512, 2, 2), samples=1)
    net = Net("", "", b.finish(b.dense(b.input, 512))[0].graph)
    hollow = net.pickled(weights=False)
    assert len(hollow) < len(net.pickled(weights=True)) / 50
    assert estimate_report(pickle.loads(hollow), SMALL) == estimate_report(net.graph, SMALL)


def test_a_crash_fails_only_its_jobs():
    future = Future()
    future.set_exception(process.Crash("its process ended by signal 9."))
    assert measure._results(future, 2) == [Failure("its process ended by signal 9.")] * 2


def test_an_error_fails_only_its_job(net):
    (loaded,) = load_nets([str(net)])
    batch = pickle.dumps(partial(jobs.perform_all, [Job("estimate", None), Job("estimate", SMALL)]))
    broken, good = process.run_apart(batch, loaded.pickled(weights=False), cnna_edition())
    assert broken.error.startswith("AttributeError")
    assert good.cycles > 0


@pytest.mark.slow
def test_a_wrong_answer_fails_the_point(net, monkeypatch):
    graph, evaluate = load_nets([str(net)])[0].graph, reference.evaluate
    assert jobs.perform(Job("rtl", SMALL), graph).cycles > 0
    monkeypatch.setattr(
        reference,
        "evaluate",
        lambda *a, **k: {n: np.invert(v) for n, v in evaluate(*a, **k).items()},
    )
    assert "differs from the reference" in jobs.perform(Job("rtl", SMALL), graph).error
