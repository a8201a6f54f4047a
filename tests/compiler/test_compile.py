"""What the compiler promises beyond right answers, which tests/rtl checks."""

from dataclasses import replace

import numpy as np
import pytest

from cnna.compiler import Compilation, allocate, compile_graph, layout
from cnna.compiler.layout import Fold
from cnna.errors import CnnaError
from cnna.graph import Format, Tensor, Window
from cnna.graph.patches import Patches
from cnna.hardware import isa
from cnna.hardware.instructions import Compute, Load, Store
from cnna.ops.conv import exact
from tests.builder import Builder, same
from tests.cores import CONFIGS
from tests.folding import folded_values
from tests.random_networks import random_network

DEFAULT = CONFIGS["default"]


def steps(net):
    return [step for run in compile_graph(net.graph, DEFAULT).runs for step in run.steps]


def code(graph):
    return [run.code.tobytes() for run in compile_graph(graph, DEFAULT).runs]


def issued(net, kind, config):
    (routine,) = Compilation(net.graph, config).routines
    return [command for command in routine.commands if isinstance(command, kind)]


@pytest.mark.parametrize(
    ("fmt", "weight_bits", "stored_bits"),
    [("q2.14", None, 16), ("q2.14", 9, 16), ("q2.14", 5, 8), ("q2.14", 3, 4), ("q2.6", None, 8)],
)
@pytest.mark.parametrize("core", ["default", "4x8-second"])
def test_weights_take_the_fewest_bits_in_dram(core, fmt, weight_bits, stored_bits):
    b, config = Builder(0, (64, 1, 1), Format.parse(fmt)), CONFIGS[core]
    net, _ = b.finish(b.dense(b.input, 96, weight_bits=weight_bits))
    beats = sum(compute.weight_beats for compute in issued(net, Compute, config))
    assert beats * config.strip_bits == 64 * 96 * stored_bits


def test_wide_results_are_summed_once():
    b, config = Builder(0, (9, 5, 6), Format(2, 6)), CONFIGS["4x8-paired"]
    narrow, _ = b.finish(b.conv(b.input, 21, same(3)))
    wide, _ = b.finish(b.widened())
    beats = [sum(it.weight_beats for it in issued(net, Compute, config)) for net in (narrow, wide)]
    assert beats[0] == beats[1]
    stores = issued(wide, Store, config)
    assert [store.upper for store in stores] == [True, False] * (len(stores) // 2)


@pytest.mark.parametrize(("zero_points", "words"), [(-128, False), ([1, 2, 3, 4, 5], True)])
def test_pad_words_are_loaded_only_at_the_edges_and_if_channels_differ(zero_points, words):
    b = Builder(0, (5, 30, 30), Format(2, 6), samples=1)
    b.tensors[b.input] = Tensor.fixed((5, 30, 30), b.fmt, 1.0, zero_points)
    net, _ = b.finish(b.conv(b.input, 4, same(3)))
    loads = issued(net, Load, CONFIGS["4x8-paired"])
    assert {load.pad_words for load in loads} == {False, words}


def test_one_start_runs_a_whole_network():
    b = Builder(0, (3, 12, 12))
    first = b.conv(b.input, 16, same(3))
    net, _ = b.finish(b.dense(b.average_pool(b.conv(first, 16, residual=first)), 4))
    (run,) = compile_graph(net.graph, DEFAULT).stages
    assert (len(run.uploads), len(run.downloads), len(run.steps)) == (1, 1, 4)


@pytest.mark.parametrize(("channels", "free"), [(16, True), (32, True), (17, False)])
def test_an_aligned_concatenation_is_free(channels, free):
    b = Builder(0, (16, 4, 4))
    net, _ = b.finish(b.gather([b.conv(b.input, channels), b.conv(b.input, 5)]))
    assert (steps(net)[-1].instructions == 0) == free


def test_a_pool_is_not_fused_when_its_input_is_needed_too():
    b = Builder(0, (16, 4, 4))
    conv = b.conv(b.input, 16)
    pool = b.max_pool(conv)
    assert steps(b.finish(pool)[0])[-1].fused_into is not None
    assert steps(b.finish(pool, conv)[0])[-1].fused_into is None


def test_names_of_layers_change_no_instruction():
    b = Builder(0, (16, 4, 4))
    joined = b.gather([b.max_pool(b.conv(b.input, 16)), b.max_pool(b.input)])
    graph = b.finish(b.conv(joined, 4))[0].graph
    alike = tuple(replace(layer, name="layer") for layer in graph.layers)
    assert code(replace(graph, layers=alike)) == code(graph)


def test_a_row_of_layers_needs_room_in_dram_for_two_maps():
    b = Builder(0, (16, 16, 16))
    tensor = b.input
    for _ in range(8):
        tensor = b.conv(tensor, 16)
    program = Compilation(b.finish(tensor)[0].graph, DEFAULT, fused=False).program
    one_map = 16 * 16 * DEFAULT.word_bytes
    maps = [s.size for s in program.segments if not s.constants and s.size >= one_map]
    assert sorted(maps) == [one_map, one_map, 2 * one_map]


def test_weights_are_cut_into_segments_and_the_program_stays_small(monkeypatch):
    monkeypatch.setattr(allocate, "SEGMENT_BYTES", 5 << 20)
    b = Builder(0, (4096, 1, 1), samples=1)
    program = compile_graph(b.finish(b.dense(b.input, 2048))[0].graph, DEFAULT)
    sizes = [segment.size for segment in program.segments]
    assert max(sizes) <= 5 << 20 < 16 << 20 < sum(sizes)
    assert program.runs[0].code.nbytes < sum(sizes) / 200


def test_linking_changes_addresses_alone():
    (run, *_) = compile_graph(random_network(0)[0].graph, DEFAULT).runs
    base = 0x8_0000_0000
    flags = {"residual": "add_residual", "segments": "load_table", "padding": "pad_words"}
    on_chip = {"source": "on_chip", "target": "on_chip", "residual": "residual_on_chip"}
    before, after = (run.linked([b] * 100).reshape(-1, isa.INSTRUCTION_BYTES) for b in (0, base))
    for old, new in zip(before, after, strict=True):
        instruction = isa.INSTRUCTIONS[old[0]]
        old, new = (instruction.unpack(code.tobytes()) for code in (old, new))
        for field in instruction.fields:
            flag = flags.get(field.name)
            used = (flag is None or old[flag]) and not old.get(on_chip.get(field.name))
            moved = base if field.kind is isa.Kind.ADDRESS and used else 0
            assert new[field.name] - old[field.name] == moved


@pytest.mark.parametrize("seed", range(20))
def test_folding_keeps_every_sum(seed):
    rng = np.random.default_rng(seed)
    pick = lambda low, high, n=2: tuple(rng.integers(low, high, n).tolist())  # noqa: E731
    window = Window(pick(1, 6), pick(1, 4), pick(1, 3), pick(0, 4, 4))
    x = rng.integers(-99, 99, (2, 3, 13, 11)).astype(np.int16)
    weights = rng.integers(-99, 99, (4, 3, *window.kernel)).astype(np.int16)

    def sums(x, weights, window):
        return np.concatenate(
            [part for _, part in exact.sums(Patches(x, window, 0), weights, 1)], 1
        )

    for down in Fold.possible_factors(window, 0):
        for across in Fold.possible_factors(window, 1):
            fold = Fold(window, (down, across), window.output_size(13, 11))
            folded = sums(folded_values(fold, x), fold.weights(weights), fold.folded_window)
            np.testing.assert_array_equal(folded, sums(x, weights, window))


def test_a_network_wider_than_the_core_is_refused():
    with pytest.raises(CnnaError, match="q2.14, but the core's words have 8 bits"):
        compile_graph(random_network(0)[0].graph, CONFIGS["8x24-8bit"])


def test_a_map_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(layout, "MAX_MAP_BYTES", 1000)
    with pytest.raises(CnnaError, match="past the limit"):
        compile_graph(random_network(0)[0].graph, DEFAULT, batch=64)
