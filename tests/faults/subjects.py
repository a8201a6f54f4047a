"""The small networks and the two circuits of these tests, since each takes a minute to build."""

from functools import cache

from cnna.compiler import compile_graph
from cnna.faults.injector import build
from cnna.faults.tasks import Subject
from tests.builder import Builder, same
from tests.cores import CONFIGS, PROTECTED

CORES = {"none": CONFIGS["4x8"], "full": PROTECTED["4x8-full"]}


@cache
def built(protection):
    return build(CORES[protection])


def network(*, host_layer=False):
    """It keeps every unit busy: taps, a table, a residual, a pool and a dense layer."""
    b = Builder(0, (4, 6, 6), samples=3)
    first = b.conv(b.input, 8, same(3), table="gated")
    if host_layer:
        first = b.host("tanh", [first])
    mixed = b.conv(b.depthwise(first, same(3), relu=True), 8, residual=first)
    return b.finish(b.dense(b.max_pool(mixed), 10))


def subject(protection, **options):
    net, x = network(**options)
    return Subject(compile_graph(net.graph, CORES[protection]), net.encode(x), seed=1)


def flags(protection):
    return [f"--set={key}={value}" for key, value in vars(CORES[protection]).items()]
