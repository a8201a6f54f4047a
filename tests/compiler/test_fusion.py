"""What stays on chip, and that no read can overtake its STORE."""

from dataclasses import replace

import pytest

from cnna.compiler import Compilation, paging
from cnna.compiler.estimate import estimate_layers
from cnna.compiler.layout import new_map
from cnna.compiler.scratchpad import Tenancy, packed
from cnna.graph import Window
from cnna.hardware import isa
from cnna.hardware.instructions import Compute
from tests.builder import Builder, same
from tests.cores import CONFIGS, format_for
from tests.races import instructions, races
from tests.random_chains import eager_chains, random_chain
from tests.random_networks import random_network

DEFAULT = CONFIGS["default"]


def inverted_block(side, blocks=1):
    b = Builder(0, (16, side, side), samples=1)
    t = b.input
    for _ in range(blocks):
        t = b.conv(b.depthwise(b.conv(t, 96, relu=True), same(3), relu=True), 16, residual=t)
    return b.finish(t)[0].graph


def totals(compilation):
    layers = estimate_layers(compilation).values()
    return sum(layer.cycles for layer in layers), sum(layer.dram_bytes for layer in layers)


@pytest.mark.parametrize("name", ["4x8-second", "8x24-8bit", "default"])
def test_the_random_chains_do_run_in_bands_and_are_cut_by_paging(name):
    config = CONFIGS[name]
    nets = [random_chain(seed, format_for(config))[0] for seed in range(15)]
    page = 16 * config.in_lanes * config.out_lanes * 2
    with eager_chains(rows=2):
        fusions = [Compilation(net.graph, config).fusion for net in nets]
        paged = [paging.Pager(Compilation(net.graph, config), page).program(0) for net in nets]
    longest = [max((len(it.chain.links) for it in each.chains), default=0) for each in fusions]
    assert min(longest) >= 2 and max(longest) >= 6
    codes = [[instructions(program, run) for run in program.runs] for program in paged]
    on_chip = [any(it.get("on_chip") for code in runs for it in code) for runs in codes if runs[1:]]
    assert sum(on_chip) >= 8


@pytest.mark.parametrize("kib", [1, 4, 13, 40])
@pytest.mark.parametrize("seed", range(15))
def test_no_read_can_overtake_its_store(seed, kib):
    config = replace(CONFIGS["4x8-second"], activation_kib=kib)
    for net, _ in (random_chain(seed + kib), random_network(seed + kib)):
        compilation = Compilation(net.graph, config, batch=1 + seed % 2, keep_all=seed % 5 == 0)
        paged = paging.Pager(compilation, 2048).program(0)
        for program in (compilation.program, paged)[: 1 + seed % 3]:
            for run in program.runs:
                assert not races(instructions(program, run), config)


@pytest.mark.parametrize("config", [DEFAULT, replace(DEFAULT, fusion=0)], ids=["waits", "fences"])
def test_no_wait_or_fence_can_be_left_out(config):
    program = Compilation(inverted_block(24, blocks=2), replace(config, activation_kib=96)).program
    code = instructions(program, program.runs[0])
    assert not races(code, program.config)
    waits = [n for n, it in enumerate(code[:-1]) if it.get("after") or it.get("log")]
    assert len(waits) >= 5
    for n in waits:
        without = [code[n] | {"after": 0}] * ("after" in code[n])
        assert races([*code[:n], *without, *code[n + 1 :]], program.config), code[n]


def test_a_store_too_far_back_to_name_is_still_waited_for():
    b = Builder(0, (4, 40, 30), samples=1)
    early, late = b.conv(b.input, 4), b.conv(b.input, 64)
    graph = b.finish(b.conv(early, 4), late)[0].graph
    program = Compilation(graph, CONFIGS["4x8-second"], fused=False).program
    code = instructions(program, program.runs[0])
    assert [it["after"] for it in code if it.get("after")] == [isa.FURTHEST_WAIT]
    assert not races(code, program.config)


def test_a_chain_moves_little_but_its_input_and_output():
    compilation = Compilation(inverted_block(56), DEFAULT)
    (bands,) = compilation.fusion.chains
    assert len(bands.chain.links) == 3 and bands.in_sample > 1
    cycles, traffic = totals(compilation)
    ends = 3 * 16 * 56 * 56 * 2  # the input is the residual too
    assert ends < traffic < 2 * ends
    assert cycles < 0.7 * totals(replace(compilation, fused=False))[0]


def test_each_row_is_made_once():
    compilation = Compilation(inverted_block(56, blocks=2), DEFAULT, batch=2)
    (start,) = compilation.tiled_starts
    for tiled in start.jobs:
        turns = [turn for turn in start.turns if turn.tiled is tiled]
        rows = [(turn.sample, row) for turn in turns for row in turn.rows]
        assert len(turns) > 2 and rows == [divmod(n, 56) for n in range(2 * 56)]


def test_more_memory_gives_less_traffic():
    graph = inverted_block(56, blocks=2)
    sizes = (8, 64, 384, 4096)
    traffic = [totals(Compilation(graph, replace(DEFAULT, activation_kib=n)))[1] for n in sizes]
    assert traffic == sorted(set(traffic), reverse=True)


def test_small_maps_stay_whole_and_a_sum_overwrites_its_residual():
    b = Builder(0, (16, 14, 14), samples=1)
    first = t = b.conv(b.input, 512)
    for _ in range(2):
        t = b.conv(b.conv(t, 64), 512, residual=t)
    fusion = Compilation(b.finish(b.conv(t, 16))[0].graph, DEFAULT).fusion
    rings = {symbol.name: ring for symbol, ring in fusion.rings.items()}
    assert not fusion.chains and len(rings) == 5
    assert (
        2 * 32 * rings[t].words > DEFAULT.scratchpad_words and rings[t].first == rings[first].first
    )


def test_what_the_host_or_another_start_reads_goes_to_dram():
    b = Builder(0, (16, 6, 6), samples=1)
    inner = b.conv(b.input, 16)
    skip = b.conv(inner, 16)
    output = b.conv(b.host("tanh", [b.conv(skip, 16)]), 16, residual=skip)
    fusion = Compilation(b.finish(output, b.conv(output, 16))[0].graph, DEFAULT).fusion
    assert [symbol.name for symbol in fusion.rings] == [inner]


def test_keeping_all_leaves_the_schedule_alone():
    usual = Compilation(inverted_block(56), DEFAULT)
    kept = replace(usual, keep_all=True).routines[0].commands
    twins = [it for it in kept if getattr(it, "keep", False)]
    assert len(kept) - len(twins) == len(usual.routines[0].commands) and twins


def test_paging_keeps_a_chain_whose_weights_fit_a_page():
    compilation = Compilation(inverted_block(56, blocks=2), DEFAULT)
    for page, longest in ((4096, 0), (16384, 3)):
        chains = replace(compilation, page_bytes=page).fusion.chains
        assert max((len(bands.chain.links) for bands in chains), default=0) == longest


def test_maps_that_fit_only_in_sum_are_not_packed():
    def tenancy(words, first, stop):
        return Tenancy((new_map("map", (1, 1, words), DEFAULT, 1, 16),), words, range(first, stop))

    apart = [tenancy(6, 0, 2), tenancy(4, 1, 3), tenancy(6, 2, 4)]
    assert sorted(ring.first for ring in packed(apart, 10).values()) == [0, 0, 6]
    assert packed(apart, 9) is None


@pytest.mark.parametrize(
    ("window", "blocks", "taps"),
    [
        (same(3), 1, 3),
        (same(5), 1, 5),
        (same(3, 2), 2, 2),
        (same(7), 2, 4),
        (Window((3, 3), dilation=(2, 2)), 1, 5),
        (Window((3, 3), dilation=(6, 6)), 3, 1),
        (Window((3, 1)), 1, 1),
    ],
)
def test_the_blocks_of_a_depthwise_kernel_row(window, blocks, taps):
    b = Builder(0, (16, 28, 28), samples=1)
    (routine,) = Compilation(b.finish(b.depthwise(b.input, window))[0].graph, DEFAULT).routines
    computes = [it for it in routine.commands if isinstance(it, Compute)]
    assert {(it.kernel_columns, it.taps) for it in computes} == {(blocks, taps)}


def test_a_global_pool_keeps_up_with_its_loads():
    b = Builder(0, (256, 14, 14), samples=1)
    compilation = Compilation(b.finish(b.average_pool(b.input))[0].graph, DEFAULT)
    assert totals(compilation)[0] < 1.3 * 256 * 14 * 14 * 2 / DEFAULT.dram_bytes_per_cycle
